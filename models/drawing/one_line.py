"""Lays a feeder out as a one-line diagram: the trunk runs east, and each lateral leaves it for a row of its own.

A lateral is drawn before the run that it leaves, and those far along a run before those near its start. Each is then
pushed towards the run until its outline meets what is there, so that no two links of the tree cross.
"""

from collections.abc import Iterable, Set
from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Complexes, Floats, Ints
from nodewake.models.drawing.plane import ASPECT

ROW_HEIGHTS = (0.1, 4.0)  # the least and the most, in columns


@dataclass(frozen=True)
class Forest:
    parent: list[int]  # [place], negative at a root
    children: list[list[int]]  # [place], led by the one that feeds the most, which continues the run
    order: list[int]  # parents first

    @staticmethod
    def of(parents: Ints) -> "Forest":
        parent, order = parents.tolist(), np.flatnonzero(parents < 0).tolist()
        children, fed = [list[int]() for _ in parent], [1] * len(parent)
        for place in np.flatnonzero(parents >= 0).tolist():
            children[parent[place]].append(place)
        for place in order:  # which grows
            order.extend(children[place])
        for place in reversed(order):
            fed[place] += sum(fed[child] for child in children[place])
            children[place].sort(key=lambda child: -fed[child])
        return Forest(parent, children, order)

    def is_head(self, place: int) -> bool:
        return self.parent[place] < 0 or self.children[self.parent[place]][0] != place

    def heads_above(self, places: Iterable[int]) -> list[int]:
        """The heads of the laterals that lead to these places."""
        passed = set()
        for place in places:
            while self.parent[place] >= 0 and place not in passed:
                passed.add(place)
                place = self.parent[place]
        return sorted(filter(self.is_head, passed))


@dataclass(frozen=True)
class _Run:
    """A row of places with all that hangs from it. Side 0 faces the run that it leaves."""

    places: list[int]
    outline: Floats  # [side, column], how many rows it reaches out


def one_line(forest: Forest, flipped: Set[int] = frozenset()) -> Complexes:
    """[place], with each root at the origin. A lateral takes the roomier side of its run, unless it is `flipped`."""
    order, children, count = forest.order, forest.children, len(forest.order)
    runs: dict[int, _Run] = {}
    offset, origin = [0j] * count, list(range(count))  # each place's, from the head of its run or of the run it leaves
    for head in filter(forest.is_head, reversed(order)):
        places = [head]
        while children[places[-1]]:
            places.append(children[places[-1]][0])
        laterals = [[runs.pop(child) for child in children[place][1:]] for place in places]
        outline, hung = _hang(laterals, flipped, entered=forest.parent[head] >= 0)
        runs[head] = _Run(places, outline)
        for place, at in [*zip(places[1:], range(1, len(places)), strict=True), *hung]:
            offset[place], origin[place] = complex(at), head

    point, outward = [0j] * count, [1.0] * count
    for place in order:
        rows = offset[place].imag * outward[origin[place]]
        point[place] = point[origin[place]] + complex(offset[place].real, rows)
        outward[place] = -1.0 if rows < 0 else 1.0
    drawn = np.array(point)
    row_height = np.clip(np.ptp(drawn.real) / ASPECT / (np.ptp(drawn.imag) or 1), *ROW_HEIGHTS)
    return np.asarray(drawn.real + 1j * row_height * drawn.imag)


def _hang(laterals: list[list[_Run]], flipped: Set[int], entered: bool) -> tuple[Floats, list[tuple[int, complex]]]:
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
            side = sorted(sides, key=rows.__getitem__)[-1 if run.places[0] in flipped else 0]
            if start == column:
                square.remove(side)
            outline[side, span] = rows[side] + run.outline[1]
            outline[1 - side, span] = np.maximum(outline[1 - side, span], run.outline[0] - rows[side])
            hung.append((run.places[0], complex(start, rows[side] if side else -rows[side])))
    return outline[:, np.isfinite(outline[0])], hung
