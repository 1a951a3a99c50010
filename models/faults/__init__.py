"""Detecting and locating faults on a power grid, from voltage phasors and Kirchhoff's law."""
