"""Draws a road network, or any other whose sensors are forecast."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from nodewake.models.arrays import Bools, Complexes, Floats, Ints
from nodewake.models.drawing.drawing import Drawing, Link
from nodewake.models.drawing.feeders import lay_out_feeders
from nodewake.models.drawing.plane import Coordinates, adjacency, framed
from nodewake.models.drawing.skeleton import given_skeleton, learned_skeleton
from nodewake.models.drawing.stress import stress_layout
from nodewake.models.drawing.survey import arrange
from nodewake.models.forecast.graph import Graphs

LENGTHS = (0.6, 2.0)  # of the median; sensors at one junction still stand apart, and no gap takes over the page
CELL, APART = 0.5, 0.8  # at least this share of the sensors needs a square of this many links to itself
NEARBY = 8  # sensors


def draw_roads(sensors: Sequence[str], graphs: Graphs, coordinates: Coordinates | None = None) -> Drawing:
    if graphs.given:
        ends, weight = given_skeleton(len(sensors), graphs.given)
        roads = adjacency(len(sensors), ends, _lengths(weight))
    else:
        ends = learned_skeleton(len(sensors), graphs.learned)
        roads = adjacency(len(sensors), ends)

    def lay_out(own: Ints, part: Ints) -> Complexes:
        return _lay_out(roads[own][:, own], part)

    point, surveyed = arrange(sensors, coordinates or {}, roads, lay_out)
    if surveyed and not graphs.given:
        ends = ends[_nearby(point, ends)]
    links = tuple(Link(start, end, kind="road") for start, end in sorted(ends.tolist()))
    return Drawing(tuple(sensors), *framed(point), links, {}, (), surveyed)


def _lay_out(roads: sparse.csr_array, part: Ints) -> Complexes:
    """A bushy tree has more sensors within a few links of each other than fit on a map, but they fit in rows."""
    point = stress_layout(roads, part)
    cells = np.unique(np.column_stack([part, point.real // CELL, point.imag // CELL]), axis=0)
    if roads.nnz < 2 * len(part) and len(cells) < APART * len(part):
        return lay_out_feeders(roads, part, np.zeros(len(part), bool))
    return point


def _lengths(weight: Floats) -> Floats:
    """Undoes the Gaussian kernel by which weights are usually made from distances."""
    length = np.sqrt(np.log(weight.max(initial=1)) - np.log(weight)) + 1e-3
    return np.asarray(np.clip(length / np.median(length), *LENGTHS) if len(length) else length)


def _nearby(point: Complexes, ends: Ints) -> Bools:
    """[link]. Sensors across town may move alike, but a line between them on a map would pass for a road."""
    spots = np.column_stack([point.real, point.imag])
    reach = KDTree(spots).query(spots, [NEARBY + 1])[0].ravel()
    return np.asarray(np.abs(point[ends[:, 0]] - point[ends[:, 1]]) <= reach[ends].max(axis=1))
