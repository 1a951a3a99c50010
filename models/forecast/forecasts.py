"""What a network is expected to read."""

from dataclasses import dataclass
from fractions import Fraction

from nodewake.models.arrays import Floats, Ints
from nodewake.models.stream.snapshots import Layout

COVERAGE = 0.9


@dataclass(frozen=True)
class Forecasts:
    """The forecasts issued at successive snapshots, for 1 to `horizon` ticks ahead, with their 90% intervals."""

    layout: Layout
    tick_s: Fraction
    issued: Ints  # [time], in ticks from the epoch
    value: Floats  # [time, sensor, channel, horizon], float32
    low: Floats  # [time, sensor, channel, horizon], float32
    high: Floats  # [time, sensor, channel, horizon], float32
