"""How each sensor moved at each time of the last few days. Unlike the profile, this follows the season."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.architecture import Architecture, Part
from nodewake.models.forecast.calendar import Calendar, is_weekend

# The rows of a table, and how far a new day moves each. A step is the change of level from the slot before.
LEVEL, STEP, WORKDAY_STEP, WEEKEND_STEP = ROWS = range(4)
RATES = np.array([0.4, 0.5, 0.25, 0.35], np.float32)
MAX_SPREAD_SLOTS = 12  # A change over a longer gap says little about each slot in it.


@dataclass
class RecentDays:
    """A slot is written once it is over, so until then it tells of earlier days alone."""

    table: Floats  # [row, slot, sensor, channel], NaN until heard
    slots: Ints  # [2], the last slot written and the one under way, counted from the epoch
    levels: Floats  # [2, sensor, channel], the latest in each

    @staticmethod
    def blank(slots: int, shape: tuple[int, ...]) -> RecentDays:
        table = np.full((len(ROWS), slots, *shape), np.nan, np.float32)
        return RecentDays(table, np.zeros(2, np.int64), np.full((2, *shape), np.nan, np.float32))

    def note(self, day: int, slot: int, level: Floats) -> None:
        now = day * self.table.shape[1] + slot
        if now != self.slots[1]:
            self._write()
            self.slots[0], self.levels[0] = self.slots[1], self.levels[1]
        self.slots[1], self.levels[1] = now, level

    def at(self, day: Ints, slot: Ints) -> Floats:
        """From [..., ahead] to [..., ahead, 3, sensor, channel]: level, step, and step on such days."""
        return self.table[_rows(day), slot[..., None]]

    def _write(self) -> None:
        span = int(self.slots[1] - self.slots[0])
        step = (self.levels[1] - self.levels[0]) / max(span, 1)
        if not 0 < span <= MAX_SPREAD_SLOTS:
            span, step = 1, step * np.nan
        back = np.arange(span)
        day, slot = np.divmod(self.slots[1] - back, self.table.shape[1])
        rows = _rows(day)
        new = np.stack([(self.levels[1] - each * np.nan_to_num(step), step, step) for each in back.tolist()])
        old = self.table[rows, slot[:, None]]
        blended = old + RATES[rows][..., None, None] * (new - old)
        self.table[rows, slot[:, None]] = np.where(np.isnan(blended), np.fmax(old, new), blended)


@dataclass(frozen=True)
class Following:
    """The recent days of several streams, one in each lane, which note their readings as they are consulted."""

    recents: Sequence[RecentDays]
    levels: Sequence[Floats]  # each [time, sensor, channel]; a lane that is shorter notes nothing more

    def at(self, day: Ints, slot: Ints) -> Floats:
        """Like `RecentDays.at`, as of the first of each `ahead`."""
        found = np.empty((*day.shape, 3, *self.recents[0].table.shape[2:]), np.float32)
        for time, lane in np.ndindex(day.shape[:2]):
            recent, level = self.recents[lane], self.levels[lane]
            if time < len(level):
                recent.note(day[time, lane, 0], slot[time, lane, 0], level[time])
            found[time, lane] = recent.at(day[time, lane], slot[time, lane])
        return found


@dataclass(frozen=True)
class Diary:
    """What `RecentDays` held on each day of the history. In training it stands in for them."""

    day: Ints  # [day]
    tables: Floats  # [day + 1, row, slot, sensor, channel], as each day began, and after the last
    latest: RecentDays

    @staticmethod
    def of(level: Floats, tick: Ints, calendar: Calendar, start: RecentDays) -> Diary:
        """`level` is [time, sensor, channel]."""
        recent, (day, slot) = deepcopy(start), calendar.locate(tick)
        days, firsts = np.unique(day, return_index=True)
        tables = np.empty((len(days) + 1, *recent.table.shape), np.float32)
        opens = dict(zip(firsts.tolist(), tables, strict=False))
        lasts = np.flatnonzero(np.diff(day * calendar.slots + slot, append=-1))  # Only a slot's last level is kept.
        for row in np.union1d(firsts, lasts).tolist():
            recent.note(day[row], slot[row], level[row])
            if row in opens:
                opens[row][:] = recent.table
        tables[-1] = recent.table
        return Diary(days, tables, recent)

    def at(self, day: Ints, slot: Ints) -> Floats:
        """Like `RecentDays.at`, as of the first of each `ahead`. By then, the slots before it had been written."""
        index = np.searchsorted(self.day, day[..., :1]) + (slot < slot[..., :1])
        return self.tables[index[..., None], _rows(day), slot[..., None]]


def remembers_days(architecture: Architecture, calendar: Calendar) -> bool:
    """A history too short for daily patterns cannot teach what to make of recent days either."""
    return bool(calendar.weekdays) and Part.RECENT not in architecture.without


def _rows(day: Ints) -> Ints:  # [..., 3]
    return np.where(is_weekend(day)[..., None], [LEVEL, STEP, WEEKEND_STEP], [LEVEL, STEP, WORKDAY_STEP])
