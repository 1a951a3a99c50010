"""Runs through the history as the stream would, to find the surprise at which alerts are as rare as they should be."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.calendar import DAY_S
from nodewake.models.incidents.habits import Habits
from nodewake.models.incidents.neighbours import Neighbours
from nodewake.models.incidents.recent import Recent, fresh_readings
from nodewake.models.incidents.surprise import judge
from nodewake.models.stream.snapshots import Snapshots

ALERTS_PER_SENSOR_DAY = 0.016
LEAST_SURPRISE = 3.0  # Noise seldom reaches it.
# What stands this far above a network's everyday surprises is an incident, however many there are.
BLATANT = 4.0
EVERYDAY_PER_SENSOR_DAY, EVERYDAY_IN_ANY_HISTORY = 0.2, 3
MARGIN = 0.3  # for each tenfold by which a history is too short to hold an alert
SAME_INCIDENT = 12  # snapshots to each side
STRETCHES = 8
MAX_CELLS = 2_000_000
MIN_ROWS, MAX_ROWS = 48, 1500  # of each stretch


def stretches(rows: int) -> list[slice]:
    ends = np.linspace(0, rows, min(STRETCHES, rows) + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def rehearse(
    history: Snapshots, part: Ints, rows: Sequence[slice], habits: Sequence[Habits], neighbours: Neighbours
) -> Floats:
    """The surprise [time, sensor, channel] in each stretch of rows, under that stretch's habits.

    The stretches run side by side, as if they were further channels. A large history is sampled.
    """
    sensors, channels = history.layout.shape
    lanes, shortest = np.arange(len(rows)), min(each.stop - each.start for each in rows)
    length = min(shortest, MAX_ROWS, max(MIN_ROWS, MAX_CELLS // (len(rows) * sensors * channels)))
    # Stretches may all begin at the same hour, so their samples do not.
    starts = np.array([each.start for each in rows]) + lanes * (shortest - length) // len(rows)
    ticks = np.where(history.restart, np.inf, np.diff(history.tick, prepend=history.tick[0])).astype(np.float32)
    unit, free = np.hstack([each.unit for each in habits]), np.dstack([each.free for each in habits])

    recent, surprise = Recent.blank(unit.shape), np.empty((length, *unit.shape), np.float32)
    for step in range(length):
        row = starts + step
        usual = np.hstack([each.usual[now] for each, now in zip(habits, part[row], strict=True)])
        swing = np.dstack([each.swing[now] for each, now in zip(habits, part[row], strict=True)])
        reading = fresh_readings(history, row).transpose(1, 0, 2).reshape(unit.shape)
        side_by_side = Habits(unit, usual, swing, free)
        recent = recent.after(reading, ticks[row].repeat(channels), side_by_side, neighbours)
        surprise[step] = judge(recent, side_by_side).surprise.max(0)
    return surprise.reshape(length, sensors, len(rows), channels).transpose(2, 0, 1, 3).reshape(-1, sensors, channels)


def thresholds(surprise: Floats, tick_s: Fraction, neighbours: Neighbours) -> Floats:
    """[channel]. The channels share the alerts equally, so that a wild one does not deafen the others."""
    rows, sensors, channels = surprise.shape
    sensor_days = float(rows * sensors * tick_s / DAY_S / channels)
    allowed = ALERTS_PER_SENSOR_DAY * sensor_days
    everyday = max(int(EVERYDAY_PER_SENSOR_DAY * sensor_days), EVERYDAY_IN_ANY_HISTORY)
    peaks = np.stack([_peaks(surprise[..., channel], everyday + 1, neighbours) for channel in range(channels)], axis=1)
    rare = peaks[int(allowed)] * (1 + MARGIN * max(-np.log10(allowed), 0))
    threshold: Floats = np.minimum(rare, BLATANT * peaks[everyday]).clip(LEAST_SURPRISE).astype(np.float32)
    return threshold


def _peaks(surprise: Floats, count: int, neighbours: Neighbours) -> Floats:
    """The largest surprises in [time, sensor] that have no larger one nearby, falling, and 0 where those run out."""
    rows, sensors = np.nonzero(surprise > LEAST_SURPRISE / BLATANT)
    order = np.argsort(-surprise[rows, sensors], kind="stable")
    peaks, found, overshadowed = np.zeros(count), 0, np.zeros(surprise.shape, bool)
    for row, sensor in zip(rows[order].tolist(), sensors[order].tolist(), strict=True):
        if not overshadowed[row, sensor]:
            peaks[found], found = surprise[row, sensor], found + 1
            if found == count:
                break
        overshadowed[max(row - SAME_INCIDENT, 0) : row + SAME_INCIDENT + 1, neighbours.of_sensor(sensor)] = True
    return peaks
