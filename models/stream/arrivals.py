"""What a batch of readings holds, and how it is ordered."""

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.compiled import compiled_exactly
from nodewake.models.stream.readings import Readings
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.ticks import NEVER


def uniform(readings: Readings) -> Readings:
    """A copy in one type and order, since numba compiles anew for any other, and even for a read-only array."""
    time_us, sensor, value, partition, offset = readings.columns
    return Readings(
        np.array(time_us, np.int64),
        np.array(sensor, np.int64),
        np.array(value, np.float32, order="C"),
        np.array(partition, np.int64),
        np.array(offset, np.int64),
    )


def contents(readings: Readings, layout: Layout) -> tuple[Bools, Bools]:
    """[reading], which have a value, and which have one that is not a switch's state."""
    given, measured = np.zeros(len(readings), bool), np.zeros(len(readings), bool)
    _find_contents(readings.sensor, readings.value, layout.is_state, given, measured)
    return given, measured


def are_settled(readings: Readings, layout: Layout) -> bool:
    """Whether they are sorted by time and no sensor repeats a stamp, as is usual."""
    return _are_settled(readings.time_us, readings.sensor, np.full(len(layout.sensors), NEVER))


def runs(tick: Ints) -> Ints:
    """Where each tick's readings start, and then where the last ones stop."""
    bounds = np.empty(len(tick) + 1, np.int64)
    return bounds[: _find_runs(tick, bounds)]


@compiled_exactly
def _find_contents(sensor: Ints, value: Floats, is_state: Bools, given: Bools, measured: Bools) -> None:
    for reading in range(len(sensor)):
        for channel in range(value.shape[1]):
            if not np.isnan(value[reading, channel]):
                given[reading] = True
                if not is_state[sensor[reading], channel]:
                    measured[reading] = True
                    break


@compiled_exactly
def _are_settled(time_us: Ints, sensor: Ints, last_us: Ints) -> bool:
    for reading in range(len(sensor)):
        if time_us[reading] == last_us[sensor[reading]] or (reading and time_us[reading] < time_us[reading - 1]):
            return False
        last_us[sensor[reading]] = time_us[reading]
    return True


@compiled_exactly
def _find_runs(tick: Ints, bounds: Ints) -> int:
    count = 0
    for reading in range(len(tick) + 1):
        if reading == 0 or reading == len(tick) or tick[reading] != tick[reading - 1]:
            bounds[count] = reading
            count += 1
    return count
