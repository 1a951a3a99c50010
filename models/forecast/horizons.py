"""The network reads and writes a few of the horizons, its knots, and those between are interpolated."""

from functools import cache

import numpy as np

from nodewake.models.arrays import Floats, Ints

MAX_KNOTS = 12


@cache
def knots_of(horizon: int) -> Ints:
    """In ticks ahead: every one of a short horizon, and ever further apart along a long one."""
    knots = [1]
    for left in range(min(horizon, MAX_KNOTS) - 1, 0, -1):
        knots.append(max(knots[-1] + 1, round(knots[-1] * (horizon / knots[-1]) ** (1 / left))))
    return np.array(knots)


@cache
def interpolation(horizon: int) -> Floats:
    """[knot, horizon]"""
    knots = knots_of(horizon)
    return np.array([np.interp(np.arange(1, horizon + 1), knots, row) for row in np.eye(len(knots))], np.float32)


@cache
def nearest_knots(horizon: int) -> Ints:
    """[horizon]"""
    nearest: Ints = interpolation(horizon).argmax(0)
    return nearest


def ring_rows(tick: int, knots: Ints) -> Ints:
    """Where forecasts wait. A knot has as many rows as it is ticks ahead, so each falls due as it is needed again."""
    rows: Ints = knots.cumsum() - knots + tick % knots
    return rows
