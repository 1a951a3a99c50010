"""Brings every sensor and channel to a common scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats
from nodewake.models.stream.snapshots import Snapshots

MAX_LEVEL = 12.0  # Beyond it a reading is absurd, and the network sees no difference.
TRIMMED = 0.002
MAX_VARIATION = 0.25
STILL = 1e-4
LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Scaling:
    """A reading's level is its distance from `centre` in units of `scale`."""

    centre: Floats  # [sensor, channel]
    scale: Floats  # [sensor, channel], positive

    @staticmethod
    def fit(history: Snapshots) -> Scaling:
        cells = [_fit_channel(history, channel) for channel in range(len(history.layout.channels))]
        centre, scale = np.stack(cells, axis=-1)
        return Scaling(centre, scale)

    def level(self, value: Floats) -> Floats:
        """[..., sensor, channel], NaN where `value` is."""
        level: Floats = ((bounded(value) - self.centre) / self.scale).clip(-MAX_LEVEL, MAX_LEVEL).astype(np.float32)
        return level


def bounded(value: Floats) -> Floats:
    """Within what float32 can hold."""
    return value.clip(-LARGEST, LARGEST)


def _fit_channel(history: Snapshots, channel: int) -> Floats:
    """The centre and the scale of each sensor, [2, sensor]."""
    fresh = history.fresh[:, :, channel]
    count = fresh.sum(0)
    heard = count > 0
    if not heard.any():
        return np.stack([np.zeros(len(count)), np.ones(len(count))])
    count = count[heard]
    ranked = np.where(fresh, bounded(history.value[:, :, channel]), np.nan).T[heard]  # [sensor, rank], NaN last
    ranked.sort()
    # The extremes are trimmed, so that one absurd reading does not set the scale.
    cut = np.minimum(np.ceil(TRIMMED * count).astype(int), (count - 1) // 2)
    rank = np.arange(ranked.shape[1])
    kept = (rank >= cut[:, None]) & (rank < (count - cut)[:, None])
    mean = ranked.mean(1, where=kept, dtype=np.float64, keepdims=True)
    deviation, mean = ranked.std(1, where=kept, dtype=np.float64, mean=mean), mean[:, 0]

    # A quiet road can jam like any other, so a sensor is given the variation that is typical of its channel.
    size = np.abs(mean)
    typical = min(float(np.median(deviation / np.maximum(size, 1 / LARGEST))), MAX_VARIATION)
    scale = np.where(deviation > 1e-9 * size, np.maximum(deviation, typical * size), STILL * np.where(size, size, 1))
    fitted = np.empty((2, len(heard)))
    fitted[:, heard] = mean, scale
    fitted[:, ~heard] = [[np.median(mean)], [np.median(scale)]]
    return fitted
