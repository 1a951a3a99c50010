"""Beam transforms. Each is a thin shell around a plain object, and none knows which engine runs it."""
