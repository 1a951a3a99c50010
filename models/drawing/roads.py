"""Draws a road network, or any other whose sensors are forecast."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from nodewake.models.arrays import Complexes, Ints
from nodewake.models.drawing.drawing import Drawing, Link
from nodewake.models.drawing.plane import Coordinates, adjacency, framed
from nodewake.models.drawing.stress import stress_layout
from nodewake.models.drawing.survey import arrange
from nodewake.models.forecast.graph import Graphs


def draw_roads(sensors: Sequence[str], graphs: Graphs, coordinates: Coordinates | None = None) -> Drawing:
    graph = graphs.given or graphs.learned
    ends = np.column_stack([graph.source, graph.target]).astype(int)[np.argsort(-graph.weight, kind="stable")]
    ranked = adjacency(len(sensors), ends, 1.0 + np.arange(len(ends)))
    if not graphs.given or ranked.nnz > 4 * len(sensors):
        ranked = minimum_spanning_tree(ranked)
    ends = np.column_stack(sparse.triu(ranked + ranked.T).nonzero())
    roads = adjacency(len(sensors), ends)

    def lay_out(own: Ints, part: Ints) -> Complexes:
        return stress_layout(roads[own][:, own], part)

    point, surveyed = arrange(sensors, coordinates or {}, roads, lay_out)
    links = tuple(Link(start, end, kind="road") for start, end in ends.tolist())
    return Drawing(tuple(sensors), *framed(point), links, {}, (), surveyed)
