"""How surprising it is that a reading has moved as far as it has since an onset, and stayed there.

The weights were chosen on simulated jams in the histories of two road networks.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from nodewake.models.arrays import Floats
from nodewake.models.incidents.habits import STAY, Habits
from nodewake.models.incidents.recent import ONSETS, Recent

FLOOR, UNREST, ASTRAY = 0.05, 0.65, 0.6  # of a unit
OUT = 0.15  # of the move: every reading since the onset has come this far
REBOUND = 2.0  # A dip that is already closing will be over before anyone can act.
ABRUPT = 0.9  # of the first reading's move, beside the latest's
GRADUAL = 0.45  # of a move that has lasted, however it began
SETTLED = 1.1  # of a move over the scatter of the readings since
SETTLED_DOUBT = 0.25  # of the expected move, added to that scatter
SLIGHT = 3.0  # units; a smaller move is discounted, however quiet the hour
LONE = 0.25  # Fewer readings than STAY count as this power of their share.


class Moves(NamedTuple):
    """[onset, sensor, channel], newest onset first, and 0 where there is nothing to judge."""

    size: Floats  # foreseen or not, in typical moves at this time of day
    surprise: Floats


def judge(recent: Recent, habits: Habits, forecast: Floats | None = None) -> Moves:
    """With the `forecast` of the latest reading from before each onset, what was foreseen is no surprise."""
    held, latest, span = recent.held, recent.reading[0], recent.held_for[1:]
    rising = latest > held[1 : ONSETS + 1]
    sign = np.where(rising, np.float32(1), np.float32(-1))
    swing = np.where(rising, habits.swing[1], habits.swing[0])

    # 1. The move starts beyond all of the last readings before the onset, so the end of a blip is none.
    before = [held[back + 1 : back + 1 + ONSETS] for back in range(STAY)]
    start = np.where(rising, reduce(np.maximum, before, habits.free[1]), reduce(np.minimum, before, habits.free[0]))
    start[np.isinf(span)] = np.nan
    first, whole = sign * (recent.reading - start), sign * (latest - start)
    lowest, highest = np.fmin.accumulate(recent.reading), np.fmax.accumulate(recent.reading)
    nearest, farthest = np.where(rising, (lowest, highest), (highest, lowest))
    stayed_out = (first > 0) & (sign * (nearest - start) > OUT * whole)
    whole = np.where(stayed_out, whole, 0)
    move = whole if forecast is None else np.fmax(sign * (latest - forecast), 0).clip(max=whole)
    kept = np.fmax(move - REBOUND * np.abs(farthest - latest), 0)
    lasting = np.fmax(sign * (np.where(rising, held[:STAY].min(0), held[:STAY].max(0)) - start), 0).clip(max=move)

    # 2. More is to be expected of a restless sensor, and where traffic is already slower than usual.
    expected = swing + habits.unit * (FLOOR + UNREST * recent.unrest[1:] + ASTRAY * recent.astray[1:])

    # 3. It may have come at once, or more slowly and gone far, or have settled on a new level.
    slowness = np.maximum(span / STAY, 1)
    readings = np.cumsum(~np.isnan(recent.reading), axis=0, dtype=np.float32)
    scatter = np.abs(np.diff(held[:STAY], axis=0)).sum(0)
    abrupt = ((1 - ABRUPT) * kept + ABRUPT * np.fmin(first, kept).clip(0)) / expected / slowness
    gradual = GRADUAL * np.minimum(lasting, kept) / expected / np.maximum(span / ONSETS, 1)
    settled = SETTLED * lasting * (readings >= STAY) / (SETTLED_DOUBT * expected + scatter) / slowness**2
    surprise = np.fmax(np.maximum(abrupt, gradual), settled) * np.minimum(move / (SLIGHT * habits.unit), 1)

    # 4. A sensor that skips most ticks cannot be waited for.
    evidence = (readings >= np.rint(STAY * recent.heard)) * np.minimum(readings / STAY, 1) ** LONE
    return Moves(whole / (habits.unit + swing), evidence * surprise)
