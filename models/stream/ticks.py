"""Ticks are exact fractions of a second, counted from the epoch. Times are microseconds since the epoch."""

import math
from fractions import Fraction

import numpy as np

from nodewake.models.arrays import Ints

US = 1_000_000
NEVER = -(2**62)  # before every time and every tick, with room left to subtract


def tolerance_us(tick_s: Fraction) -> int:
    """How far from a tick a stamp may be and still be on it."""
    return min(1000, int(tick_s * US / 4))


def time_of(tick: Ints, tick_s: Fraction) -> Ints:
    """The time of each tick, to the nearest microsecond."""
    tick_us = tick_s * US
    # Whole periods are taken out first, so that no product overflows.
    periods, rest = np.divmod(tick, tick_us.denominator)
    time_us: Ints = periods * tick_us.numerator + (
        (2 * rest * tick_us.numerator + tick_us.denominator) // (2 * tick_us.denominator)
    )
    return time_us


def tick_of(time_us: Ints, tick_s: Fraction) -> Ints:
    """The tick that each stamp is on, or else the next one."""
    tick_us = tick_s * US
    periods, rest = np.divmod(time_us - tolerance_us(tick_s), tick_us.numerator)
    tick: Ints = periods * tick_us.denominator - (-rest * tick_us.denominator // tick_us.numerator)
    return tick


def last_tick_before(time_us: int, tick_s: Fraction) -> int:
    """The last tick that no stamp from `time_us` on can belong to."""
    return math.ceil((time_us - tolerance_us(tick_s)) / (tick_s * US)) - 1
