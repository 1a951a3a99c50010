"""Ticks are exact fractions of a second, counted from the epoch. Times are microseconds since the epoch."""

import math
from fractions import Fraction

import numpy as np

from nodewake.models.arrays import Ints

US = 1_000_000
NEVER = -(2**62)  # before every time and every tick, with room left to subtract


def period(tick_s: Fraction) -> tuple[int, int]:
    """The fewest whole microseconds that hold whole ticks, and how many. Integers are far quicker than fractions."""
    seconds, ticks = tick_s.as_integer_ratio()
    common = math.gcd(US, ticks)
    return seconds * US // common, ticks // common


def tolerance_us(tick_s: Fraction) -> int:
    """How far from a tick a stamp may be and still be on it."""
    period_us, ticks = period(tick_s)
    return min(1000, period_us // (4 * ticks))


def time_of(tick: Ints, tick_s: Fraction) -> Ints:
    """The time of each tick, to the nearest microsecond."""
    period_us, ticks = period(tick_s)
    # Whole microseconds are taken out first, so that no product overflows.
    whole_us, rest = divmod(period_us, ticks)
    time_us: Ints = tick * whole_us + (tick * rest + ticks // 2) // ticks
    return time_us


def tick_of(time_us: Ints, tick_s: Fraction) -> Ints:
    """The tick that each stamp is on, or else the next one."""
    period_us, ticks = period(tick_s)
    periods, rest = np.divmod(time_us - tolerance_us(tick_s), period_us)
    tick: Ints = periods * ticks - rest * -ticks // period_us
    return tick


def last_tick_before(time_us: int, tick_s: Fraction) -> int:
    """The last tick that no stamp from `time_us` on can belong to."""
    period_us, ticks = period(tick_s)
    return ((time_us - tolerance_us(tick_s)) * ticks - 1) // period_us


def span_us(count: int, tick_s: Fraction) -> int:
    """The whole microseconds in so many ticks."""
    period_us, ticks = period(tick_s)
    return count * period_us // ticks


def last_stamp_us(tick: int, tick_s: Fraction) -> int:
    """The last that belongs to this tick."""
    return span_us(tick, tick_s) + tolerance_us(tick_s)
