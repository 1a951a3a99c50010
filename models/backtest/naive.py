"""The forecasts that anyone could make. Each is [time, ahead, sensor, channel], from what was known when issued."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.backtest.truth import Truth, due
from nodewake.models.forecast.calendar import DAY_S, Calendar, weekday_of

LAST_VALUE, DAILY_PROFILE, YESTERDAY = NAIVE = "last value", "daily profile", "yesterday"


@dataclass(frozen=True)
class DailyProfile:
    calendar: Calendar
    usual: Callable[[Ints, Ints], Floats]  # of weekdays and slots: [..., sensor, channel], in the readings' units

    def forecast(self, issued: Ints, horizon: int) -> Floats:
        day, slot = self.calendar.locate(due(issued, horizon))
        return self.usual(weekday_of(day), slot)


def last_value(truth: Truth, issued: Ints, horizon: int) -> Floats:
    return truth.known(issued)[:, None].repeat(horizon, axis=1)


def yesterday(truth: Truth, issued: Ints, horizon: int) -> Floats:
    """The latest reading at the same time by the local clock, on the last day that has got that far. NaN for none."""
    tick, tick_s = due(issued, horizon), truth.tick_s
    back_s = DAY_S * np.array([-(-ahead * tick_s // DAY_S) for ahead in range(1, horizon + 1)])

    def ticks(seconds: Ints) -> Ints:
        return np.rint(seconds / float(tick_s)).astype(np.int64)

    then = tick - ticks(back_s)
    clock_change_s = truth.local_s(tick) - truth.local_s(then) - back_s
    # A day of 23 hours would otherwise reach past the time of issue.
    return truth.known(np.minimum(then + ticks(clock_change_s), issued[:, None]))
