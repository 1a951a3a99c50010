"""Lays a feeder out as a one-line diagram: the trunk runs east, and each lateral leaves it for a row of its own.

A lateral is drawn before the run that it leaves, and those far along a run before those near its start. Each is then
pushed towards the run until its outline meets what is there, so that no two links of the tree cross.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from nodewake.models.arrays import Complexes, Floats, Ints
from nodewake.models.drawing.plane import ASPECT

ROW_HEIGHTS = (0.25, 2.5)  # the least and the most, in columns


@dataclass(frozen=True)
class _Run:
    """A row of places with all that hangs from it. Side 0 faces the run that it leaves."""

    places: list[int]
    outline: Floats  # [side, column], how many rows it reaches out


def one_line(tree: sparse.csr_array, roots: Ints) -> Complexes:
    """[place]. Each tree of the forest starts at the origin, from its root."""
    count = tree.shape[0]
    order, children = _descend(tree, roots)
    sources = set(roots.tolist())
    heads = {*sources, *(child for own in children for child in own[1:])}
    runs: dict[int, _Run] = {}
    offset, parent = [0j] * count, list(range(count))  # of a run's head from that of the run that it leaves
    for head in filter(heads.__contains__, reversed(order)):
        places = [head]
        while children[places[-1]]:
            places.append(children[places[-1]][0])
        laterals = [[runs.pop(child) for child in children[place][1:]] for place in places]
        outline, hung = _hang(laterals, entered=head not in sources)
        runs[head] = _Run(places, outline)
        for place, at in [*zip(places[1:], range(1, len(places)), strict=True), *hung]:
            offset[place], parent[place] = complex(at), head

    point, outward = [0j] * count, [1.0] * count
    for place in order:
        rows = offset[place].imag * outward[parent[place]]
        point[place] = point[parent[place]] + complex(offset[place].real, rows)
        outward[place] = -1.0 if rows < 0 else 1.0
    drawn = np.array(point)
    row_height = np.clip(np.ptp(drawn.real) / ASPECT / (np.ptp(drawn.imag) or 1), *ROW_HEIGHTS)
    return np.asarray(drawn.real + 1j * row_height * drawn.imag)


def _descend(tree: sparse.csr_array, roots: Ints) -> tuple[list[int], list[list[int]]]:
    """The places, parents first, and the children of each, led by the one that feeds the most."""
    count, links = tree.shape[0], tree.tocoo()
    ends = np.append(links.row, np.full(len(roots), count)), np.append(links.col, roots)
    rooted = sparse.csr_array((np.ones(len(ends[0])), ends), (count + 1, count + 1))
    order, parent = (found.tolist() for found in breadth_first_order(rooted, count, directed=False))
    fed, children = [1] * (count + 1), [list[int]() for _ in order]
    for place in reversed(order[1:]):
        fed[parent[place]] += fed[place]
        children[parent[place]].append(place)
    return order[1:], [sorted(own, key=lambda child: (-fed[child], child)) for own in children[:count]]


def _hang(laterals: list[list[_Run]], entered: bool) -> tuple[Floats, list[tuple[int, complex]]]:
    """The outline of a run with these laterals at each of its places, and where their heads go."""
    reach = [column + 1 + run.outline.shape[1] for column, own in enumerate(laterals) for run in own]
    outline, hung = np.full((2, max([len(laterals), *reach])), -np.inf), []
    outline[:, : len(laterals)] = 0
    for column, own in reversed(list(enumerate(laterals))):
        # One lateral on each side can leave at a right angle, outside any others, which fan out to the next column.
        square = [1] if entered and column == 0 else [1, 0]
        for left, run in reversed(list(enumerate(reversed(own)))):
            sides, start = (square, column) if left < len(square) else ([1, 0], column + 1)
            span = slice(start, start + run.outline.shape[1])
            rows = np.maximum((outline[:, span] + run.outline[0]).max(axis=1), 0) + 1
            side = min(sides, key=rows.__getitem__)
            if start == column:
                square.remove(side)
            outline[side, span] = rows[side] + run.outline[1]
            outline[1 - side, span] = np.maximum(outline[1 - side, span], run.outline[0] - rows[side])
            hung.append((run.places[0], complex(start, rows[side] if side else -rows[side])))
    return outline[:, np.isfinite(outline[0])], hung
