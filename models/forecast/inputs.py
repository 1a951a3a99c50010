"""What the network is told at each snapshot.

A lane is one stretch of time: training runs several side by side, and a GPU several sensor networks. Sensors come
last, since a processor is quickest along the last axis and the others are short.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from torch import Tensor

READING_FEATURES = 11
CURVES = 4
SERIES = 4
HARMONICS = np.array([1, 2, 3])
CLOCK_FEATURES = 2 * len(HARMONICS) + 3


class Inputs(NamedTuple):
    flow_steps: tuple[int, ...]  # [time], enough for the longest gap; known without asking the device
    gap: Tensor  # [time, lane], ticks since the previous snapshot; 0 where the hidden state starts afresh
    clock: Tensor  # [time, lane, CLOCK_FEATURES]
    # The rest are [time, lane, channel, ..., sensor].
    pace: Tensor  # [..., horizon, 1], the typical change of level
    level: Tensor  # the latest reading, or the usual one when there is none
    familiarity: Tensor  # from 0 to 1
    situation: Tensor  # one of SITUATIONS, each of which has its own calibration
    readings: Tensor  # [..., READING_FEATURES, sensor]
    # [..., SERIES, sensor], whose trends are followed: the level, its distance from the profile and from recent days,
    # and 1 where it is stale
    series: Tensor
    # [..., CURVES, horizon, sensor], changes that may come: to the profile, along it, as of late, and as of late on
    # such days
    curves: Tensor
    spread: Tensor  # [..., horizon, sensor], the profile's

    def at(self, time: int) -> Inputs:
        now = slice(time, time + 1)
        return Inputs(self.flow_steps[now], *(tensor[now] for tensor in self[1:]))

    def of_lanes(self, lanes: Tensor) -> Inputs:
        return Inputs(self.flow_steps, *(tensor.index_select(1, lanes) for tensor in self[1:]))
