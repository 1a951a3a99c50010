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
from nodewake.models.stream.ticks import NEVER

SILENT_ROUNDS = 12
QUIET_TICKS = 6
DELAY_MARGIN, DELAY_FADES_PER_SNAPSHOT = 2, 1 / 8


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
        self.quiet |= self._is_long(tick - self.feed_tick)

    def wait_for(self, tick: int) -> None:
        """By the wall clock, the next snapshot is at this tick or later, unless the feed sends in batches."""
        self.awaited_tick = tick
        self.skip_to(tick - round(DELAY_MARGIN * self.delay_ticks))

    def hear(self, tick: int, heard: Bools) -> None:
        """`heard` is [sensor], and true somewhere."""
        self.overdue &= ~heard
        self.silent &= ~heard
        self.round += np.count_nonzero(heard) / np.count_nonzero(~self.overdue)
        self.gaps.note(self.round - self.heard_round, heard)
        self.heard_tick[heard], self.heard_round[heard] = tick, self.round
        self._hear_feed(tick)

        limit = self.gaps.limit
        self.overdue |= self.round - self.heard_round > limit
        if self.overdue.any():
            # Those that went with the feed are part of its alert, and have their full time again once it is back.
            with_feed = self.quiet and self.heard_tick <= self.feed_tick + self.feed_gaps.limit
            self.silent |= self.overdue & np.logical_not(with_feed) & (self.round - self.returned_round > limit)

    def _hear_feed(self, tick: int) -> None:
        self.delay_ticks = max(self.delay_ticks - DELAY_FADES_PER_SNAPSHOT, self.awaited_tick - tick, 0)
        self.awaited_tick = NEVER
        reached = int(_median(self.heard_tick[~self.silent]))
        if reached > self.feed_tick and not self._is_long(tick - reached):
            self.feed_gaps.note(tick - self.feed_tick, True)
            if self.quiet:
                self.quiet, self.returned_round = False, self.round
            self.feed_tick = reached

    def _is_long(self, feed_gap_ticks: int) -> bool:
        return feed_gap_ticks > QUIET_TICKS and bool(feed_gap_ticks > self.feed_gaps.limit[0])
