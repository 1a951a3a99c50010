"""Which sensors have stopped reporting, and whether the feed as a whole has.

A sensor's gaps are measured in rounds: one round passes while the network delivers a reading for each sensor. So
a sensor is silent only while its neighbours talk, and a feed that loses readings everywhere blames no one.
The feed's gaps are measured in ticks, from the last one since which at least half of the sensors have been heard.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.health.gaps import Gaps, usual_gap
from nodewake.models.health.rounds import QUIET_TICKS, follow, is_long
from nodewake.models.stream.ticks import NEVER

SILENT_ROUNDS = 12
DELAY_MARGIN = 2


def fit_gaps(tick: Ints, heard: Bools) -> tuple[Floats, Floats]:
    """From [time, sensor], the usual gap of each sensor in rounds, [sensor], and of the feed in ticks, [1]."""
    ever = np.asarray(heard.any(axis=0))
    if len(tick) < 2 or not ever.any():
        return np.zeros(len(ever), np.float32), np.zeros(1, np.float32)
    rounds = np.cumsum(heard.sum(axis=1)) / ever.sum()
    last_row = np.maximum.accumulate(heard * np.arange(len(tick))[:, None])
    feed_tick = tick[_median(last_row[:, ever])]
    feed_gaps = (tick[1:] - feed_tick[:-1]) * (np.diff(feed_tick) > 0)
    return usual_gap((rounds[1:, None] - rounds[last_row[:-1]]) * heard[1:]), usual_gap(1.0 * feed_gaps[:, None])


def _median(values: Ints) -> Ints:
    """The upper one, along the last axis."""
    middle = values.shape[-1] // 2
    return np.partition(values, middle)[..., middle]


@dataclass
class Silence:
    gaps: Gaps
    feed_gaps: Gaps
    heard_tick: Ints  # [sensor]
    heard_round: Floats  # [sensor]
    overdue: Bools  # [sensor]
    silent: Bools  # [sensor], overdue while the feed was not, and so to be reported on its own
    feed_tick: int
    quiet: bool = False  # the feed
    round: float = 0.0
    returned_round: float = 0.0  # when the feed last came back
    awaited_tick: int = NEVER  # how far the wall clock has run ahead of the readings
    delay_ticks: float = 0.0  # how far it lately did so when they were only held up

    @staticmethod
    def of(gap_rounds: Floats, feed_gap_ticks: Floats, first_tick: int, tick_s: Fraction) -> Silence:
        gaps, feed_gaps = Gaps.of(gap_rounds, SILENT_ROUNDS, tick_s), Gaps.of(feed_gap_ticks, QUIET_TICKS, tick_s)
        count, before = len(gap_rounds), first_tick - 1
        overdue, silent = np.zeros((2, count), bool)
        return Silence(gaps, feed_gaps, np.full(count, before), np.zeros(count), overdue, silent, before)

    def skip_to(self, tick: int) -> None:
        """The next snapshot is at this tick."""
        gap_ticks = tick - self.feed_tick
        self.quiet |= gap_ticks > QUIET_TICKS and is_long(self.feed_gaps.columns, gap_ticks)

    def wait_for(self, tick: int) -> None:
        """By the wall clock, the next snapshot is at this tick or later, unless the feed sends in batches."""
        self.awaited_tick = tick
        self.skip_to(tick - round(DELAY_MARGIN * self.delay_ticks))

    def hear(self, tick: Ints, heard: Bools, overdue: Bools) -> tuple[int, bool]:
        """Takes snapshots from the one that it has skipped to, until there is news, and fills in their `overdue`.

        Both arrays are [time, sensor]. Returns how many it took, and whether the last one changed `silent`.
        """
        sensors = self.heard_tick, self.heard_round, self.overdue, self.silent
        feed = self.feed_tick, self.quiet, self.round, self.returned_round, float(self.delay_ticks), self.awaited_tick
        rows, changed, feed = follow(tick, heard, self.gaps.columns, self.feed_gaps.columns, sensors, feed, overdue)
        self.feed_tick, self.quiet, self.round, self.returned_round, self.delay_ticks, self.awaited_tick = feed
        return rows, changed
