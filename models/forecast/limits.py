"""The range that each channel can possibly take."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Bools, Floats
from nodewake.models.errors import InputError, suggestion
from nodewake.models.stream.snapshots import ANGLE_SUFFIX, SWITCH_CHANNEL, Snapshots

SATURATED_SHARE = 0.005
SATURATED_READINGS = 20

Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Limits:
    least: Floats  # [channel], infinite where there is no limit
    most: Floats  # [channel]
    given: Bools  # [channel], by the user; the others are inferred

    @staticmethod
    def fit(history: Snapshots, given: Ranges) -> "Limits":
        channels = history.layout.channels
        for name in given.keys() - set(channels):
            hint = suggestion(name, channels)
            raise InputError(f"A range is given for {name!r}, which is no channel of these readings.{hint}")
        readings = (history.value[..., index][history.fresh[..., index]] for index in range(len(channels)))
        ends = [given.get(name) or _infer(name, each) for name, each in zip(channels, readings, strict=True)]
        least, most = np.array(ends, float).T
        return Limits(least, most, np.isin(channels, list(given)))

    def around(self, latest: Floats) -> tuple[Floats, Floats]:
        """The least and the most, shaped like `latest` [..., channel]. An inferred limit gives way to that reading."""
        latest = np.where(self.given, np.nan, latest)
        return np.fmin(self.least, latest), np.fmax(self.most, latest)


def _infer(channel: str, readings: Floats) -> tuple[float, float]:
    if channel == SWITCH_CHANNEL:
        return 0, 1
    if not len(readings):
        return -np.inf, np.inf
    least, most = readings.min(), readings.max()
    if channel.endswith(ANGLE_SUFFIX):
        return -180 if least < 0 else 0, 360 if most > 180 else 180
    # A rare negative reading, such as the −1 that some detectors send for a failure, does not make a channel signed.
    floor = 0 if (readings < 0).mean() < SATURATED_SHARE else -np.inf
    piled_up = (readings == most).sum() >= max(SATURATED_READINGS, SATURATED_SHARE * len(readings))
    return floor, most if piled_up and least < most else np.inf
