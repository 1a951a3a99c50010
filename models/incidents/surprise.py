"""How surprising it is that a reading has moved as far as it has since an onset, and stayed there.

The weights were chosen on simulated jams in the histories of two road networks.
"""

from typing import NamedTuple

import numpy as np

from nodewake.models.arrays import Floats
from nodewake.models.compiled import compiled_exactly
from nodewake.models.incidents.habits import Habits
from nodewake.models.incidents.recent import Recent

# All is in single precision, as the readings are.
F = np.float32
ZERO, ONE = F(0), F(1)
FLOOR, UNREST, ASTRAY = F(0.05), F(0.65), F(0.6)  # of a unit
OUT = F(0.15)  # of the move: every reading since the onset has come this far
REBOUND = F(2)  # A dip that is already closing will be over before anyone can act.
ABRUPT, LATEST = F(0.9), F(0.1)  # of the first reading's move, and of the latest's
GRADUAL = F(0.45)  # of a move that has lasted, however it began
SETTLED = F(1.1)  # of a move over the scatter of the readings since
SETTLED_DOUBT = F(0.25)  # of the expected move, added to that scatter
SLIGHT = F(3)  # units; a smaller move is discounted, however quiet the hour
LONE = F(0.25)  # Fewer readings than STAY count as this power of their share.


class Moves(NamedTuple):
    """[onset, sensor, channel], newest onset first, and 0 where there is nothing to judge."""

    size: Floats  # foreseen or not, in typical moves at this time of day
    surprise: Floats


def judge(recent: Recent, habits: Habits, forecast: Floats | None = None) -> Moves:
    """With the `forecast` of the latest reading from before each onset, what was foreseen is no surprise."""
    moves = Moves(*np.zeros((2, *recent.reading.shape), np.float32))
    past = recent.reading, recent.held, recent.held_for, recent.unrest, recent.astray, recent.heard
    _judge(*past, habits.unit, habits.swing, habits.free, forecast, *moves)
    return moves


@compiled_exactly
def _judge(
    reading: Floats,
    held: Floats,
    held_for: Floats,
    unrest: Floats,
    astray: Floats,
    heard: Floats,
    unit: Floats,
    swings: Floats,
    free: Floats,
    forecast: Floats | None,
    size: Floats,
    surprise: Floats,
) -> None:
    onsets, stay = len(reading), len(held) - len(reading)
    for sensor in range(unit.shape[0]):
        for channel in range(unit.shape[1]):
            latest = lowest = highest = reading[0, sensor, channel]
            readings = ZERO
            for onset in range(0 if np.isnan(latest) else onsets):
                cell, before = (onset, sensor, channel), (onset + 1, sensor, channel)
                first, span = reading[cell], held_for[before]
                if np.isnan(first):
                    continue
                lowest, highest, readings = min(lowest, first), max(highest, first), readings + ONE
                if np.isinf(span) or np.isnan(held[onset + stay, sensor, channel]):
                    continue

                # 1. The move starts beyond all of the last readings before the onset, so the end of a blip is none.
                # A fall is turned over, and judged as a rise.
                side = 1 if latest > held[before] else 0
                sign, nearest, farthest = (ONE, lowest, highest) if side else (-ONE, highest, lowest)
                start = sign * free[side, sensor, channel]
                for back in range(stay):
                    start = max(start, sign * held[onset + 1 + back, sensor, channel])
                first, whole = sign * first - start, sign * latest - start
                if not (first > 0 and sign * nearest - start > OUT * whole):
                    continue
                size[cell], move = whole / (unit[sensor, channel] + swings[side, sensor, channel]), whole
                if forecast is not None:
                    move = min(sign * (latest - forecast[cell]), whole)
                    if np.isnan(forecast[cell]) or move <= 0:
                        continue
                kept, lasting, scatter = max(move - REBOUND * abs(farthest - latest), ZERO), move, ZERO
                for back in range(1, stay):
                    lasting = min(lasting, max(sign * held[back, sensor, channel] - start, ZERO))
                    scatter += abs(held[back, sensor, channel] - held[back - 1, sensor, channel])

                # 2. More is to be expected of a restless sensor, and where traffic is already slower than usual.
                doubt = FLOOR + UNREST * unrest[before] + ASTRAY * astray[before]
                expected = swings[side, sensor, channel] + unit[sensor, channel] * doubt

                # 3. It may have come at once, or more slowly and gone far, or have settled on a new level.
                slowness = max(span / F(stay), ONE)
                abrupt = (LATEST * kept + ABRUPT * min(first, kept)) / expected / slowness
                gradual = GRADUAL * min(lasting, kept) / expected / max(span / F(onsets), ONE)
                settled = SETTLED * lasting / (SETTLED_DOUBT * expected + scatter) / (slowness * slowness)
                most = max(abrupt, gradual, settled if readings >= stay else ZERO)

                # 4. A sensor that skips most ticks cannot be waited for.
                if readings >= np.rint(F(stay) * heard[sensor, channel]):
                    evidence = min(readings / F(stay), ONE) ** LONE
                    surprise[cell] = evidence * (most * min(move / (SLIGHT * unit[sensor, channel]), ONE))
