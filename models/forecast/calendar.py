"""Where a tick falls in the local day and week."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np

from nodewake.models.arrays import Ints
from nodewake.models.stream.ticks import US, time_of

DAY_S = 86_400
MAX_SLOTS = 288
OFFSET_STEP_S = 900  # Clocks change only on a quarter of an hour.
MIN_DAYS = 2


@dataclass(frozen=True)
class Calendar:
    tick_s: Fraction
    timezone: str
    slots: int  # in a day; 1 when daily patterns are unknown
    kinds: int  # of day; 2 tells weekends from weekdays

    @staticmethod
    def fit(tick: Ints, tick_s: Fraction, timezone: str) -> Calendar:
        """The finest calendar that a history at these ticks can teach anything about."""
        if int(tick[-1] - tick[0]) * tick_s < MIN_DAYS * DAY_S:
            return Calendar(tick_s, timezone, slots=1, kinds=1)
        slots = max(1, min(MAX_SLOTS, int(DAY_S / tick_s)))
        finest = Calendar(tick_s, timezone, slots, kinds=2)
        day, _ = finest.locate(tick)
        return Calendar(tick_s, timezone, slots, kinds=len(np.unique(finest.kind_of(day))))

    def locate(self, tick: Ints) -> tuple[Ints, Ints]:
        """The local day, counted from the epoch, and the slot in it."""
        utc_s = time_of(tick, self.tick_s) // US
        steps, step_of = np.unique(utc_s // OFFSET_STEP_S, return_inverse=True)
        zone = ZoneInfo(self.timezone)
        offsets = [datetime.fromtimestamp(step * OFFSET_STEP_S, zone).utcoffset() for step in steps.tolist()]
        offset_s = np.array([offset.total_seconds() if offset else 0 for offset in offsets], np.int64)
        day, second = np.divmod(utc_s + offset_s[step_of], DAY_S)
        return day, second * self.slots // DAY_S

    def kind_of(self, day: Ints) -> Ints:
        """1 for a Saturday or a Sunday, where those are told apart, and otherwise 0."""
        weekday = (day + 3) % 7  # The epoch was a Thursday.
        kind: Ints = (weekday >= 5) * (self.kinds - 1)
        return kind
