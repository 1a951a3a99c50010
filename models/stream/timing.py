"""A network's tick, lateness and longest gap, each either set or inferred."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from nodewake.models.arrays import Ints
from nodewake.models.stream.periods import JITTER, nearest_usual
from nodewake.models.stream.readings import Readings
from nodewake.models.stream.ticks import US

ENDLESS_TICKS = 2**53  # longer than any gap, and within the integers of compiled code


@dataclass(frozen=True)
class Timing:
    tick_s: Fraction
    lateness_s: float
    max_gap_s: float

    @cached_property
    def lateness_us(self) -> int:
        return round(self.lateness_s * US)

    @cached_property
    def lateness_ticks(self) -> int:
        return int(self.lateness_s / self.tick_s)

    @cached_property
    def max_gap_ticks(self) -> int:
        return max(2, math.ceil(round(min(self.max_gap_s / self.tick_s, ENDLESS_TICKS), 6)))

    def __str__(self) -> str:
        return f"tick {self.tick_s} s, lateness {self.lateness_s:g} s, longest gap {self.max_gap_s:g} s"


@dataclass(frozen=True)
class TimingSettings:
    """What the user or a model has fixed. The rest follows from the tick."""

    tick_s: Fraction | None = None
    lateness_s: float | None = None
    max_gap_s: float | None = None

    def resolve(self, tick_s: Fraction) -> Timing:
        # Transport delays of seconds span several fast ticks; a slow feed cannot wait a whole one.
        lateness_s = max(0.1, min(float(3 * tick_s), 5), float(tick_s / 2))
        return Timing(
            tick_s,
            lateness_s if self.lateness_s is None else self.lateness_s,
            float(60 * tick_s) if self.max_gap_s is None else self.max_gap_s,
        )


def gaps_us(readings: Readings) -> Ints:
    """The times between each sensor's successive stamps."""
    order = np.lexsort((readings.time_us, readings.sensor))
    gaps = np.diff(readings.time_us[order])[np.diff(readings.sensor[order]) == 0]
    return gaps[gaps > 0]  # type: ignore[no-any-return]


def infer_tick(gaps_us: Ints) -> Fraction:
    """The commonest gap, which dropped readings do not change, or a round typical one when none is common."""
    gaps = np.sort(gaps_us)
    slack = np.maximum(1000, JITTER * gaps)  # many senders round their stamps to the millisecond
    start, stop = np.searchsorted(gaps, gaps - slack), np.searchsorted(gaps, gaps + slack, side="right")
    commonest = np.argmax(stop - start)
    alike = gaps[start[commonest] : stop[commonest]]
    if len(alike) < max(0.05 * len(gaps), min(3, len(gaps))):
        return nearest_usual(float(np.median(gaps)) / US)
    gap_s = float(alike.mean()) / US
    usual = nearest_usual(gap_s)
    return usual if abs(gap_s / usual - 1) <= JITTER else max(Fraction(f"{gap_s:.3g}"), Fraction(1, 1000))
