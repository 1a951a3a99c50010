"""How long a pause between reports is usual, from the history and from the stream itself."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.health.rounds import MARGIN, Columns

ONE_IN = 500  # A gap that is rarer than this in the history was an outage.
SHORTEST_SILENCE_S = 5
# Until a reporter's habits are known, only a very long pause is a silence.
STRANGERS_SILENCE_S, STRANGERS_SILENCE_TICKS = 3600, 60


def usual_gap(gaps: Floats) -> Floats:
    """[reporter], from [time, reporter] with 0 where no gap ends. It is 0 where there are too few to tell."""
    count = np.count_nonzero(gaps, axis=0)
    rank = np.maximum(2, count // ONE_IN).clip(max=len(gaps))
    return np.where(count > 2, np.sort(gaps, axis=0)[-rank, np.arange(len(count))], 0).astype(np.float32)


@dataclass
class Gaps:
    """Each reporter's two longest gaps, which fade as it reports. One outage thus teaches nothing, and a habit does."""

    longest: Floats  # [reporter]
    second: Floats  # [reporter]
    reports: Ints  # [reporter]
    least: Floats  # [reporter], the lowest that its limit can go
    strangers: Floats  # [reporter], the same until it is known

    @staticmethod
    def of(usual: Floats, least_ticks: int, tick_s: Fraction) -> Gaps:
        least = np.maximum(MARGIN * usual.astype(float), max(least_ticks, float(SHORTEST_SILENCE_S / tick_s)))
        strangers = np.where(usual > 0, least, max(STRANGERS_SILENCE_TICKS, float(STRANGERS_SILENCE_S / tick_s)))
        return Gaps(np.zeros(len(usual)), np.zeros(len(usual)), np.zeros(len(usual), np.int64), least, strangers)

    @property
    def columns(self) -> Columns:
        return self.longest, self.second, self.reports, self.least, self.strangers
