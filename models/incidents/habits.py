"""What each sensor usually reads at each time of day, and how far it usually moves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.stream.snapshots import Snapshots

STAY = 3  # readings that it takes to stay out
MAX_PARTS = 48
USUAL_REACH = 1 / 24  # of a day, to each side
SWING_REACH = 1.5 / 24
PRIOR_MOVES = 10  # What the channel's typical move counts for beside a sensor's own.
LEAST_UNIT = 0.01  # scales
MAX_SKEWED_LEVEL = 4.0
ONE_SIDED = 0.75  # the skewness of a channel that strays only one way, as speeds do


class Habits(NamedTuple):
    """What is ordinary at one time of day, in the units of the readings."""

    unit: Floats  # [sensor, channel], the typical move in STAY snapshots, over the whole channel and the whole day
    usual: Floats  # [sensor, channel]
    swing: Floats  # [2, sensor, channel], the typical fall and rise in STAY snapshots
    # On a one-sided channel, a fall down to the first or a rise up to the second is only a recovery.
    free: Floats  # [2, sensor, channel], infinite on a side where every move counts


def parts_of_day(calendar: Calendar) -> int:
    return min(MAX_PARTS, calendar.slots)


def part_of_day(calendar: Calendar, tick: Ints, parts: int) -> Ints:
    part: Ints = calendar.locate(tick)[1] * parts // calendar.slots
    return part


@dataclass(frozen=True)
class Moments:
    """Sums over readings (1, level, level², level³) and over moves (1, fall², rise²)."""

    sums: Floats  # [7, part of day, sensor, channel]

    @staticmethod
    def of(history: Snapshots, part: Ints, parts: int, scaling: Scaling) -> Moments:
        held = scaling.level(history.value)
        run = history.restart.cumsum()
        sums = np.zeros((7, parts, *history.layout.shape), np.float32)
        for each in np.unique(part):
            rows = np.flatnonzero(part == each)
            level = np.where(history.fresh[rows], held[rows], np.nan)
            move = level - held[np.maximum(rows - STAY, 0)]
            move[(rows < STAY) | (run[rows] != run[np.maximum(rows - STAY, 0)])] = np.nan
            heard, moved, level, move = ~np.isnan(level), ~np.isnan(move), np.nan_to_num(level), np.nan_to_num(move)
            tame, fall, rise = level.clip(-MAX_SKEWED_LEVEL, MAX_SKEWED_LEVEL), move.clip(max=0), move.clip(min=0)
            terms = heard, level, tame * tame, tame * tame * tame, moved, fall * fall, rise * rise
            sums[:, each] = [term.sum(0) for term in terms]
        return Moments(sums)

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.sums + other.sums)

    def __sub__(self, other: Moments) -> Moments:
        return Moments(self.sums - other.sums)

    def habits(self, scaling: Scaling) -> Habits:
        """`usual` and `swing` have the part of the day as their first axis."""
        readings, _, square, cube, moves, fall, rise = self.sums.sum((1, 2), dtype=np.float64)  # [channel]
        unit_squared = np.maximum((fall + rise) / np.maximum(moves, 1), LEAST_UNIT**2)
        skewness = cube * np.sqrt(readings) / np.maximum(square, 1) ** 1.5

        count, level = _smoothed(self.sums[:2], USUAL_REACH)
        usual = level / np.maximum(count, 1)
        count, *squares = _smoothed(self.sums[4:], SWING_REACH)
        swing = np.sqrt(
            (np.stack(squares, 1).clip(0) + PRIOR_MOVES * unit_squared / 2) / (count[:, None] + PRIOR_MOVES)
        )
        free = np.stack(
            [
                np.where(skewness > ONE_SIDED, usual.min(0), np.inf),
                np.where(skewness < -ONE_SIDED, usual.max(0), -np.inf),
            ]
        )
        centre, scale = scaling.centre, scaling.scale
        habits = scale * np.sqrt(unit_squared), centre + scale * usual, scale * swing, centre + scale * free
        return Habits(*(np.ascontiguousarray(each, np.float32) for each in habits))


def _smoothed(sums: Floats, reach: float) -> Floats:
    """Along the parts of the day [sum, part, ...], by a triangle."""
    parts = sums.shape[1]
    apart = np.abs(np.subtract.outer(np.arange(parts), np.arange(parts))) / parts
    weight = (1 - np.minimum(apart, 1 - apart) / reach).clip(0).astype(np.float32)
    smoothed: Floats = (weight @ sums.reshape(len(sums), parts, -1)).reshape(sums.shape)
    return smoothed
