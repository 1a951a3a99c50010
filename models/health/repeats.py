"""Which channels are stuck: they repeat one value for far longer than they ever did, while other sensors move."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints

STUCK_REPEATS = 20  # or as few as half that, for a sensor that skips ticks
MARGIN = 3
NEAR_SCALES, FAR_SCALES = 0.1, 0.5
FROZEN_SENSORS = 4
TOGETHER_TICKS = 4
RESTING_SHARE = 0.25  # of those repeats
MIN_CHANGES, MIN_SHARE_OF_CHANGES = 20, 0.1  # A channel that moves less is a setting, and cannot be told from stuck.


@dataclass(frozen=True)
class RepeatNorms:
    """Many sensors rest at certain values, such as zero by night or the top of their range, and nowhere else."""

    resting: Floats  # [2, sensor, channel], the lowest and the highest value that it has rested at
    limit: Floats  # [2, sensor, channel], the most repeats of a value outside that range, and within it

    @staticmethod
    def fit(value: Floats, scale: Floats) -> RepeatNorms:
        """From [time, sensor, channel], NaN where there is no fresh reading, and how much each sensor varies."""
        fresh, row = ~np.isnan(value), np.arange(len(value), dtype=np.int32)[:, None, None]
        repeated = np.zeros_like(fresh)
        repeated[1:] = value[1:] == np.take_along_axis(value, np.maximum.accumulate(fresh * row)[:-1], axis=0)
        changed, total = fresh & ~repeated, np.cumsum(repeated, axis=0, dtype=np.int32)
        repeats = total - np.maximum.accumulate(total * changed)

        enough = STUCK_REPEATS * fresh.mean(axis=0).clip(min=0.5)
        rests = repeated & (repeats >= RESTING_SHARE * enough)
        lowest, highest = value.min(0, where=rests, initial=np.inf), value.max(0, where=rests, initial=-np.inf)
        # One that rests at values far apart, as a coarse sensor does, may rest at any.
        reach = np.where(highest > lowest + FAR_SCALES * scale, np.inf, NEAR_SCALES * scale)
        resting = np.stack([lowest - reach, highest + reach])
        longest = repeats.max(axis=0)
        limit = enough + np.stack([0 * longest, MARGIN * longest])
        moves = changed.sum(0) >= np.maximum(MIN_CHANGES, MIN_SHARE_OF_CHANGES * fresh.sum(0))
        return RepeatNorms(resting, np.where(moves, limit, np.inf).astype(np.float32))


@dataclass
class Repeats:
    value: Floats  # [sensor, channel], the latest reading
    since_tick: Ints  # [sensor, channel], when it was first read
    count: Floats  # [sensor, channel]
    stuck: Bools  # [sensor, channel]

    @staticmethod
    def of(shape: tuple[int, ...]) -> Repeats:
        blank = np.full(shape, np.nan, np.float32)
        return Repeats(blank, np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, bool))

    def hear(self, tick: int, value: Floats, norms: RepeatNorms) -> bool:
        """`value` is [sensor, channel], NaN where there is no fresh reading. True if it only repeats the whole feed."""
        fresh, repeated = ~np.isnan(value), value == self.value
        changed = fresh & ~repeated
        self.value[changed], self.since_tick[changed], self.count[changed] = value[changed], tick, 0
        at_rest = (norms.resting[0] <= self.value) & (self.value <= norms.resting[1])
        others = fresh & ~self.stuck & np.isfinite(norms.limit[0])
        if not changed.any() and (others & ~at_rest & (value != 0)).any(axis=1).sum() >= FROZEN_SENSORS:
            return True
        # A repeat counts for the share of the other sensors that moved, and in full when there are none.
        self.count += repeated * (1 + (changed & others).sum(axis=0)) / np.maximum(others.sum(axis=0), 1)
        self.count[self._out_together()] = 0
        self.stuck = self.count >= np.where(at_rest, norms.limit[1], norms.limit[0])
        return False

    def _out_together(self) -> Bools:
        """[sensor, channel]. Sensors that fell to zero at about one time tell of an outage or a closure."""
        together: Bools = self.value == 0
        for channel in np.flatnonzero(together.any(axis=0)):
            since = self.since_tick[together[:, channel], channel]
            first, last = np.searchsorted(np.sort(since), [since - TOGETHER_TICKS, since + TOGETHER_TICKS + 1])
            together[together[:, channel], channel] = last - first > 1
        return together
