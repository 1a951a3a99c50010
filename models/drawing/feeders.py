"""Lays out a grid that has no coordinates: as a one-line diagram, unless its loops would make a tangle of that."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from nodewake.models.arrays import Bools, Complexes, Ints
from nodewake.models.drawing.one_line import ROW_HEIGHTS, Forest, one_line
from nodewake.models.drawing.stress import stress_layout

MESHED = 0.2  # ties for each place, beyond which a grid is no tree
MAX_TIES = 20  # in one connected part; more would strike its diagram through
TANGLED = 0.1  # crossings for each place, beyond which straight rows are not worth them
ASIDE = 0.4  # rows
TRIED_PLACES = 3000  # over all the diagrams that are tried
CLEARANCE = 0.15  # between a tie and a place that it passes, in columns


def lay_out_feeders(graph: sparse.csr_array, part: Ints, supplied: Bools) -> Complexes:
    """[place]. The tree takes the shortest ways in `graph` from a supply, or else from a loose end."""
    order = np.lexsort((np.diff(graph.indptr), ~supplied))
    roots = order[np.unique(part[order], return_index=True)[1]]
    parent = dijkstra(graph, indices=roots, return_predecessors=True, min_only=True)[1]
    ends = np.column_stack(sparse.triu(graph).nonzero())
    ties = ends[(parent[ends] != ends[:, ::-1]).all(axis=1)]
    if len(ties) > MESHED * len(part) or np.bincount(part[ties[:, 0]]).max(initial=0) > MAX_TIES:
        return stress_layout(graph.sign(), part)
    forest = Forest.of(parent)
    if not len(ties) or len(part) > TRIED_PLACES / 2:
        return _diagram(forest, ties, set())

    def clutter(flipped: set[int]) -> tuple[int, float]:
        point = _diagram(forest, ties, flipped)
        return _crossings(point, part, ties, ends), float(np.abs(np.diff(point[ties])).sum())

    # Sending a lateral to the other side of its run can bring the ends of a tie together.
    movable, flipped, random = forest.heads_above(ties.ravel().tolist()), set[int](), np.random.default_rng(0)
    least = clutter(flipped)
    for _ in range(min(TRIED_PLACES // (len(part) + len(ties)), 2 ** len(movable) - 1)):
        trial = flipped ^ set(random.choice(movable, random.integers(1, 3)).tolist())
        if (found := clutter(trial)) < least:
            least, flipped = found, trial
    return stress_layout(graph.sign(), part) if least[0] > TANGLED * len(part) else _diagram(forest, ties, flipped)


def _diagram(forest: Forest, ties: Ints, flipped: set[int]) -> Complexes:
    """A tie between two places of one row would hide behind it, so they step aside."""
    point = one_line(forest, flipped)
    row = point.imag[ties]
    point[ties[row[:, 0] == row[:, 1]]] -= 1j * ASIDE * np.diff(np.unique(point.imag)).min(initial=ROW_HEIGHTS[1])
    return point


def _crossings(point: Complexes, part: Ints, ties: Ints, ends: Ints) -> int:
    """How many links the ties cross, and how many places they seem to touch."""
    total = 0
    for start, end in ties:
        along = point[end] - point[start]
        seen = (point - point[start]) * abs(along) / along  # with the tie along the real axis
        own = part == part[start]
        total += np.sum(own & (np.abs(seen - seen.real.clip(0, abs(along))) < CLEARANCE)) - 2
        one, other = seen[ends[own[ends[:, 0]]]].T
        astride = one.imag * other.imag < -1e-6
        one, other = one[astride], other[astride]
        meeting = one.real + (other.real - one.real) * one.imag / (one.imag - other.imag)
        total += np.sum((meeting > 0) & (meeting < abs(along)))
    return int(total)
