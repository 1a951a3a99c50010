"""The sensors that an incident can pass between."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.compiled import compiled_exactly
from nodewake.models.forecast.graph import Graphs

STRONG = 0.5  # of the weight of the strongest learned edge into the same sensor


@dataclass(frozen=True)
class Neighbours:
    """Pairs go both ways and are sorted. Every sensor is its own neighbour."""

    pairs: Ints  # [2, pair]

    @staticmethod
    def of(graphs: Graphs, sensors: int) -> Neighbours:
        learned, strongest = graphs.learned, np.zeros(sensors)
        # Every sensor has learned edges, however little it has to do with any other.
        np.maximum.at(strongest, learned.target, learned.weight)
        strong = learned.weight >= STRONG * strongest[learned.target]
        given = [(graphs.given.source, graphs.given.target)] if graphs.given else []
        edges = np.hstack([(learned.source[strong], learned.target[strong]), *given, [np.arange(sensors)] * 2])
        return Neighbours(np.ascontiguousarray(np.unique(np.hstack([edges, edges[::-1]]), axis=1), np.int64))

    def of_sensor(self, sensor: int) -> Ints:
        return self.pairs[1, self._starts[sensor] : self._starts[sensor + 1]]

    def around(self, sensors: Iterable[int]) -> set[int]:
        """These and their neighbours."""
        return set().union(*[self._lists[sensor] for sensor in sensors])

    def mean(self, cells: Floats) -> Floats:
        """[sensor, channel], over each sensor's neighbours."""
        mean = np.empty(cells.shape, cells.dtype)
        _average(cells, self._starts, self.pairs[1], mean)
        return mean

    @cached_property
    def _lists(self) -> list[list[int]]:
        return [self.of_sensor(sensor).tolist() for sensor in range(len(self._starts) - 1)]

    @cached_property
    def _starts(self) -> Ints:
        starts: Ints = np.r_[0, np.bincount(self.pairs[0]).cumsum()]
        return starts


@compiled_exactly
def _average(cells: Floats, starts: Ints, neighbour: Ints, mean: Floats) -> None:
    for sensor in range(len(cells)):
        for channel in range(cells.shape[1]):
            total = 0.0
            for pair in range(starts[sensor], starts[sensor + 1]):
                total += cells[neighbour[pair], channel]
            mean[sensor, channel] = total / (starts[sensor + 1] - starts[sensor])
