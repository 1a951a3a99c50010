"""The coordinates in a grid model, which does not say whether they are degrees."""

from dataclasses import replace

import numpy as np

from nodewake.models.drawing.plane import Coordinates, project
from nodewake.models.faults.physics.grid import Grid

STRAIGHTNESS = (0.1, 3.0)  # the distance between a line's ends over its length, if they are on a map


def with_coordinates(grid: Grid, coordinates: Coordinates) -> Grid:
    """They are degrees if that makes the lines about as long as they are. A sketch's unit would be 111 km."""
    buses = set(grid.buses)
    points = {bus: point for bus, point in coordinates.items() if bus in buses and np.isfinite(point).all()}
    if points and (np.abs(list(points.values())) <= (360, 90)).all() and _fits_lines(grid, km := project(points)):
        points = km
    return replace(grid, coordinates=points)


def _fits_lines(grid: Grid, km: Coordinates) -> bool:
    straightness = []
    for line in (branch for branch in grid.branches if branch.length_m > 0):
        ends = [km.get(grid.buses[bus]) for bus in grid.buses_of(line)]
        if ends[0] and ends[-1] and ends[0] != ends[-1]:
            straightness.append(1000 * abs(complex(*ends[0]) - complex(*ends[-1])) / line.length_m)
    return bool(straightness and STRAIGHTNESS[0] < np.median(straightness) < STRAIGHTNESS[1])
