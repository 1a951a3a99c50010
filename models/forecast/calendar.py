"""Where a tick falls in the local day and week."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np

from nodewake.models.arrays import Bools, Ints
from nodewake.models.stream.ticks import US, time_of

DAY_S = 86_400
MAX_SLOTS = 288
OFFSET_STEP_S = 900  # Clocks change only on a quarter of an hour.
MIN_DAYS = 2
WEEK, SATURDAY = 7, 5


@dataclass(frozen=True)
class Calendar:
    tick_s: Fraction
    timezone: str
    slots: int  # in a day
    weekdays: tuple[int, ...]  # those that the history had, from 0 for Monday; none when it was too short for patterns

    @staticmethod
    def fit(tick: Ints, tick_s: Fraction, timezone: str) -> Calendar:
        """The finest calendar that a history at these ticks can teach anything about."""
        if int(tick[-1] - tick[0]) * tick_s < MIN_DAYS * DAY_S:
            return Calendar(tick_s, timezone, 1, ())
        finest = Calendar(tick_s, timezone, max(1, min(MAX_SLOTS, int(DAY_S / tick_s))), ())
        day, slot = finest.locate(tick)
        # In another zone than the network's, the last hours of a Friday spill into Saturday.
        slots_seen = np.bincount(np.unique(weekday_of(day) * finest.slots + slot) // finest.slots)
        return replace(finest, weekdays=tuple(np.flatnonzero(2 * slots_seen >= slots_seen.max()).tolist()))

    def locate(self, tick: Ints) -> tuple[Ints, Ints]:
        """The local day, counted from the epoch, and the slot in it."""
        utc_s = time_of(tick, self.tick_s) // US
        steps, step_of = np.unique(utc_s // OFFSET_STEP_S, return_inverse=True)
        zone = UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)  # which needs a database of zones
        offsets = [datetime.fromtimestamp(step * OFFSET_STEP_S, zone).utcoffset() for step in steps.tolist()]
        offset_s = np.array([offset.total_seconds() if offset else 0 for offset in offsets], np.int64)
        day, second = np.divmod(utc_s + offset_s[step_of], DAY_S)
        return day, second * self.slots // DAY_S

    def is_strange(self, day: Ints) -> Bools:
        """True for a weekend when the history had none, and for a working day when it had only weekends."""
        known = np.isin([False, True], np.array(self.weekdays) >= SATURDAY)
        strange: Bools = ~known[is_weekend(day).astype(int)] & known.any()
        return strange


def weekday_of(day: Ints) -> Ints:
    return (day + 3) % WEEK  # The epoch was a Thursday.


def is_weekend(day: Ints) -> Bools:
    return weekday_of(day) >= SATURDAY
