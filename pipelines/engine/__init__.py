"""The embedded engine: Beam on one machine, streaming, with checkpoints."""
