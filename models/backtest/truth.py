"""What the sensors read, and so which forecasts can be judged."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.forecast.calendar import DAY_S, Calendar
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.timing import Timing


class Rows(Protocol):
    """An array of which only a few rows are looked at together, so that it may lie on disk."""

    def __getitem__(self, row: Ints, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Truth:
    """A recording's snapshots."""

    layout: Layout
    timing: Timing
    calendar: Calendar
    tick: Ints  # [row], rising
    latest: Rows  # [row, sensor, channel], NaN when there is no reading since the restart
    fresh: Rows  # [row, sensor, channel]

    @property
    def tick_s(self) -> Fraction:
        return self.timing.tick_s

    def find(self, tick: Ints) -> tuple[Ints, Bools]:
        """The last row at or before each tick, or else the first, and whether it is on that very tick."""
        row = (np.searchsorted(self.tick, tick, side="right") - 1).clip(0)
        return row, self.tick[row] == tick

    def readings(self, tick: Ints) -> Floats:
        """[..., sensor, channel], NaN where no reading is new at that very tick."""
        row, found = self.find(tick)
        return np.where(found[..., None, None] & self.fresh[row], self.latest[row], np.nan)

    def known(self, tick: Ints) -> Floats:
        """[..., sensor, channel], the latest reading as of each tick. NaN before the recording and in its silences."""
        row, _ = self.find(tick)
        since = tick - self.tick[row]
        return np.where(((since >= 0) & (since < self.timing.max_gap_ticks))[..., None, None], self.latest[row], np.nan)

    def outcomes(self, issued: Ints, horizon: int) -> Floats:
        """[time, ahead, sensor, channel], NaN for a forecast that is not judged.

        One is judged when a reading falls on its tick, and the sensor had a last value to compare it with.
        """
        row, found = self.find(issued)
        comparable = found[:, None, None] & ~np.isnan(self.latest[row])
        return np.where(comparable[:, None], self.readings(due(issued, horizon)), np.nan)

    def local_s(self, tick: Ints) -> Ints:
        """Whole seconds from the epoch by the network's own clocks."""
        day, second = replace(self.calendar, slots=DAY_S).locate(tick)
        return day * DAY_S + second


def due(issued: Ints, horizon: int) -> Ints:
    """[time, ahead], the ticks that forecasts are for."""
    return issued[:, None] + np.arange(1, horizon + 1)
