"""The range that each channel can possibly take."""

from collections.abc import Mapping

import numpy as np

from nodewake.models.arrays import Floats
from nodewake.models.errors import InputError, suggestion
from nodewake.models.stream.snapshots import SWITCH_CHANNEL, Snapshots

SATURATED_SHARE = 0.005
SATURATED_READINGS = 20
ANGLE_SUFFIX = "_deg"

Ranges = Mapping[str, tuple[float, float]]


def fit_limits(history: Snapshots, given: Ranges) -> Floats:
    """The least and the most, [2, channel], infinite where there is no limit."""
    channels = history.layout.channels
    for name in given.keys() - set(channels):
        raise InputError(
            f"A range is given for {name!r}, which is no channel of these readings.{suggestion(name, channels)}"
        )
    readings = (history.value[..., index][history.fresh[..., index]] for index in range(len(channels)))
    return np.array([given.get(name) or _infer(name, each) for name, each in zip(channels, readings, strict=True)]).T


def within(limits: Floats, latest: Floats, bands: Floats) -> Floats:
    """Bands [..., sensor, channel, horizon] held to the limits. A reading beyond one shows that it is none."""
    least, most = np.where([latest < limits[0], latest > limits[1]], [[[-np.inf]], [[np.inf]]], limits[:, None])
    return bands.clip(least[..., None], most[..., None])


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
