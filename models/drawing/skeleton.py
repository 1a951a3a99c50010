"""The few edges of a dense graph that show its shape: each road as a chain, and the large loops."""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import minimum_spanning_tree

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.drawing.plane import adjacency
from nodewake.models.forecast.graph import Graph

SPARSE = 2  # edges for each sensor that has any, as in a lattice of streets
LOOP_HOPS = 8  # between the ends of an edge, up to which the loop that it closes is too small to show
CROWD = 100  # links within those hops, among which one more would show nothing
MAX_DEGREE = 3
SKETCH = 32  # random directions in which neighbourhoods are compared


def given_skeleton(count: int, graph: Graph) -> tuple[Ints, Floats]:
    """The ends [link, 2] and weights [link] of edges that keep it connected. A sparse graph stays whole."""
    ends, weight = _strongest_first(count, graph)
    if len(ends) <= SPARSE * len(np.unique(ends)):
        return ends, weight
    rank = 1.0 + np.arange(len(ends))
    in_tree = np.isin(rank, minimum_spanning_tree(adjacency(count, ends, rank)).data)
    kept = in_tree | _closing(count, ends, in_tree)
    return ends[kept], weight[kept]


def learned_skeleton(count: int, graph: Graph) -> Ints:
    """[link, 2], trees of the strongest edges. A whole town may move with one sensor, which still gets only a few."""
    ends = _strongest_first(count, graph)[0]
    joined, degree, kept = DisjointSet(range(count)), [0] * count, []
    for edge, (start, end) in enumerate(zip(*ends.T.tolist(), strict=True)):
        if max(degree[start], degree[end]) < MAX_DEGREE and joined.merge(start, end):
            degree[start], degree[end] = degree[start] + 1, degree[end] + 1
            kept.append(edge)
    return ends[kept]


def _strongest_first(count: int, graph: Graph) -> tuple[Ints, Floats]:
    """One edge for each pair. If all weigh the same, those whose ends share the most neighbours come first."""
    ends = np.column_stack([graph.source, graph.target]).astype(int)
    order = np.argsort(-graph.weight, kind="stable")
    ranked = sparse.triu(adjacency(count, ends[order], 1.0 + np.arange(len(order))))
    order = order[np.sort(ranked.data).astype(int) - 1]
    if len(np.unique(graph.weight)) == 1:
        signature = np.random.default_rng(0).standard_normal((count, SKETCH))
        signature += adjacency(count, ends) @ signature
        start, end = ends[order].T
        order = order[np.argsort(sum((axis[start] - axis[end]) ** 2 for axis in signature.T), kind="stable")]
    return ends[order], graph.weight[order]


def _closing(count: int, ends: Ints, in_tree: Bools) -> Bools:
    """[edge], those that close a large loop, and have no sensor between their ends: none nearer to both of them."""
    nearer, drawn = [set[int]() for _ in range(count)], [set[int]() for _ in range(count)]

    def draw(start: int, end: int) -> None:
        drawn[start].add(end)
        drawn[end].add(start)

    for start, end in ends[in_tree].tolist():
        draw(start, end)
    closing = np.zeros(len(ends), bool)
    for edge, (start, end, spare) in enumerate(zip(*ends.T.tolist(), (~in_tree).tolist(), strict=True)):
        if spare and nearer[start].isdisjoint(nearer[end]) and _far_apart(drawn, start, end):
            closing[edge] = True
            draw(start, end)
        nearer[start].add(end)
        nearer[end].add(start)
    return closing


def _far_apart(drawn: list[set[int]], start: int, end: int) -> bool:
    """It gives up in a crowd, so that a hub costs no more than a junction."""
    reached, fringe, links = {start}, {start}, 0
    for _ in range(LOOP_HOPS):
        links += sum(len(drawn[sensor]) for sensor in fringe)
        if links > CROWD:
            return False
        fringe = set().union(*(drawn[sensor] for sensor in fringe)) - reached
        if end in fringe:
            return False
        reached |= fringe
    return True
