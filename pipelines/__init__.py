"""Beam transforms, the jobs built from them, and the command line."""
