"""Faults done to a running job on a real broker, after which its output must be a replay's."""
