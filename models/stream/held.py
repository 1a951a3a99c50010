"""The latest reading of every sensor and channel, held from tick to tick."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.compiled import compiled_exactly
from nodewake.models.stream.readings import Readings
from nodewake.models.stream.snapshots import Layout, Snapshots
from nodewake.models.stream.ticks import NEVER, US, span_us, time_of, tolerance_us
from nodewake.models.stream.timing import Timing


@dataclass
class Held:
    """The last few snapshots: the newest to go on from, the others to know a duplicate by."""

    tick: Ints  # [time]
    stamp_us: Ints  # [time, sensor, channel]
    value: Floats  # [time, sensor, channel]
    measured_tick: int = NEVER  # the last tick with a reading that was not a switch's
    restart_us: int = NEVER

    @staticmethod
    def of(layout: Layout) -> Held:
        shape = (1, *layout.shape)
        return Held(np.full(1, NEVER), np.full(shape, NEVER), np.full(shape, np.nan, np.float32))

    def advance(self, readings: Readings, tick: Ints, bounds: Ints, layout: Layout, timing: Timing) -> Snapshots:
        """The snapshots at these ticks. The readings are sorted by time, and each tick's lie between two bounds."""
        shape, time_us = (len(tick), *layout.shape), time_of(tick, timing.tick_s)
        stamp_us, value = np.empty(shape, np.int64), np.empty(shape, np.float32)
        fresh, measured = np.zeros(shape, bool), np.zeros(len(tick), bool)
        news, before = (readings.time_us, readings.sensor, readings.value), (self.stamp_us[-1], self.value[-1])
        _carry_forward(*news, bounds, layout.is_state, *before, stamp_us, value, fresh, measured)

        restart, restart_us = np.zeros(len(tick), bool), np.empty(len(tick), np.int64)
        restart[0] = self.tick[-1] == NEVER
        self.measured_tick, self.restart_us = _find_restarts(
            tick, time_us, measured, timing.max_gap_ticks, self.measured_tick, self.restart_us, restart, restart_us
        )

        keep = timing.lateness_ticks + 2
        self.tick = np.concatenate([self.tick, tick[-keep:]])[-keep:]
        self.stamp_us = np.concatenate([self.stamp_us, stamp_us[-keep:]])[-keep:]
        self.value = np.concatenate([self.value, value[-keep:]])[-keep:]

        age_s, reach_us = np.empty(shape, np.float32), span_us(3, timing.tick_s) // 2
        _age(time_us, restart_us, reach_us, tolerance_us(timing.tick_s), layout.is_state, stamp_us, value, age_s)
        return Snapshots(layout, timing.tick_s, tick, restart, value, fresh, age_s)

    def judge(self, readings: Readings, tick: Ints) -> tuple[Bools, Bools]:
        """Which readings of closed ticks are late, and which conflict. The rest would have changed nothing."""
        row = np.searchsorted(self.tick, tick).clip(max=len(self.tick) - 1)
        remembered = (self.tick[row] == tick)[:, None]
        held_us = np.where(remembered, self.stamp_us[row, readings.sensor], NEVER)
        given, time_us = ~np.isnan(readings.value), readings.time_us[:, None]
        differs = readings.value != self.value[row, readings.sensor]
        conflict = (given & (time_us == held_us) & differs).any(axis=1)
        return (given & (time_us > held_us)).any(axis=1) & ~conflict, conflict

    def catch_up(self, late: Readings, layout: Layout) -> Bools:
        """Holds the newest states among late readings, since a switch does not repeat itself.

        Returns which readings have nothing but states that are now held.
        """
        stamp_us, value, given = self.stamp_us[-1], self.value[-1], ~np.isnan(late.value)
        state, by_time = given & layout.is_state[late.sensor], np.argsort(late.time_us, kind="stable")
        taken = np.zeros_like(given)
        for rank, channel in np.argwhere(state[by_time]).tolist():
            reading = by_time[rank]
            cell, news = (late.sensor[reading], channel), (late.time_us[reading], late.value[reading, channel])
            if late.time_us[reading] > stamp_us[cell]:
                stamp_us[cell], value[cell] = news
            taken[reading, channel] = (stamp_us[cell], value[cell]) == news
        return np.asarray((taken == given).all(axis=1))


@compiled_exactly
def _carry_forward(
    time_us: Ints,
    sensor: Ints,
    given: Floats,
    bounds: Ints,
    is_state: Bools,
    held_us: Ints,
    held: Floats,
    stamp_us: Ints,  # [time, sensor, channel], to be filled like the next two
    value: Floats,
    fresh: Bools,
    measured: Bools,  # [time], set where a reading is not a switch's
) -> None:
    rows, sensors, channels = value.shape
    for row in range(rows):
        for own in range(sensors):
            for channel in range(channels):
                stamp_us[row, own, channel] = stamp_us[row - 1, own, channel] if row else held_us[own, channel]
                value[row, own, channel] = value[row - 1, own, channel] if row else held[own, channel]
        for reading in range(bounds[row], bounds[row + 1]):
            for channel in range(channels):
                if not np.isnan(given[reading, channel]):
                    cell = row, sensor[reading], channel
                    stamp_us[cell], value[cell], fresh[cell] = time_us[reading], given[reading, channel], True
                    measured[row] |= not is_state[sensor[reading], channel]


@compiled_exactly
def _find_restarts(
    tick: Ints, time_us: Ints, measured: Bools, gap: int, last_tick: int, last_us: int, restart: Bools, restart_us: Ints
) -> tuple[int, int]:
    """Returns the last tick that was measured, and the time of the last restart."""
    for row in range(len(tick)):
        if measured[row]:  # A switch that reports on its own does not end a silence.
            restart[row] |= tick[row] - last_tick >= gap
            last_tick = tick[row]
        restart_us[row] = last_us = time_us[row] if restart[row] else last_us
    return last_tick, last_us


@compiled_exactly
def _age(
    time_us: Ints,
    restart_us: Ints,
    reach_us: int,
    on_tick_us: int,
    is_state: Bools,
    stamp_us: Ints,
    value: Floats,
    age_s: Floats,
) -> None:
    """Fills in the ages, and blanks the values that are older than the last restart, other than states."""
    rows, sensors, channels = value.shape
    for row in range(rows):
        for sensor in range(sensors):
            for channel in range(channels):
                cell = row, sensor, channel
                if stamp_us[cell] > (NEVER if is_state[sensor, channel] else restart_us[row] - reach_us):
                    age_us = time_us[row] - stamp_us[cell]
                    age_s[cell] = age_us / US if age_us > on_tick_us else 0.0
                else:
                    value[cell], age_s[cell] = np.nan, np.inf
