"""The sensors that an incident can pass between."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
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

    def around(self, chosen: Bools) -> Bools:
        """[sensor], true for the chosen ones and their neighbours."""
        return np.logical_or.reduceat(chosen[self.pairs[1]], self._starts[:-1])

    def mean(self, cells: Floats) -> Floats:
        """[sensor, channel], over each sensor's neighbours."""
        total = np.add.reduceat(cells.take(self.pairs[1], axis=0), self._starts[:-1])
        mean: Floats = total / np.diff(self._starts)[:, None].astype(cells.dtype)
        return mean

    @cached_property
    def _starts(self) -> Ints:
        starts: Ints = np.r_[0, np.bincount(self.pairs[0]).cumsum()]
        return starts
