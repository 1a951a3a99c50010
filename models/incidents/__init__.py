"""Readings that leave their forecast and stay out."""
