"""Which sensors are neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats, Ints

FAINTEST = 1e-6


@dataclass(frozen=True)
class Graph:
    """Directed edges between sensors, which are numbered as in their layout."""

    source: Ints  # [edge]
    target: Ints  # [edge]
    weight: Floats  # [edge], positive; only the ratios among one sensor's edges matter

    @staticmethod
    def from_distances(source: Ints, target: Ints, distance: Floats) -> Graph:
        """Weights from a Gaussian kernel as wide as the mean distance, so the unit of distance does not matter."""
        weight = np.exp(-np.square(distance / (distance.mean() or 1)))
        return Graph(source, target, np.maximum(weight, FAINTEST))

    @staticmethod
    def union(graphs: Sequence[Graph]) -> Graph:
        """All their edges. Each graph's weights are scaled to a mean of 1, since their units differ."""
        return Graph(
            np.concatenate([graph.source for graph in graphs]),
            np.concatenate([graph.target for graph in graphs]),
            np.concatenate([graph.weight * len(graph.weight) / graph.weight.sum() for graph in graphs]),
        )

    def reversed(self) -> Graph:
        return Graph(self.target, self.source, self.weight)


@dataclass(frozen=True)
class Graphs:
    given: Graph | None
    learned: Graph

    def relations(self) -> tuple[Graph, Graph]:
        """Along the given edges and against them, each with the learned ones."""
        if self.given is None:
            learned = Graph.union([self.learned])
            return learned, learned
        return Graph.union([self.given, self.learned]), Graph.union([self.given.reversed(), self.learned])
