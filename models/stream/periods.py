"""The lengths that ticks usually have, and how a user writes one."""

import math
from fractions import Fraction

_FRAME_RATES = (240, 200, 120, 100, 60, 50, 30, 25, 20, 15, 12, 10, 5, 4, 2)
_PERIODS_S = (1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
USUAL_TICKS_S = (*(Fraction(1, rate) for rate in _FRAME_RATES), *map(Fraction, _PERIODS_S))
JITTER = 0.02


def parse_tick(text: str) -> Fraction:
    """A tick as a user writes it: 300, 1/30, or 0.0333 for 1/30."""
    try:
        tick_s = Fraction(text)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"{text!r} is not a number of seconds, such as 300 or 1/30") from None
    if not Fraction(1, 1000) <= tick_s <= 366 * 86400:
        raise ValueError(f"{text} is not between a millisecond and a year")
    usual = nearest_usual(float(tick_s))
    rounded = usual < 1 and "/" not in text and abs(tick_s / usual - 1) <= JITTER
    return usual if rounded else tick_s.limit_denominator(10_000)


def nearest_usual(gap_s: float) -> Fraction:
    return min(USUAL_TICKS_S, key=lambda tick_s: abs(math.log(gap_s / tick_s)))
