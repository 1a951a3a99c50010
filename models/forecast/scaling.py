"""Brings every sensor and channel to a common scale."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodewake.models.arrays import Bools, Floats
from nodewake.models.stream.snapshots import Snapshots

MAX_LEVEL = 12.0  # Beyond it a reading is absurd, and the network sees no difference.
FEW_READINGS = 10
TRIMMED = 0.002  # of the readings, at each end
MAX_VARIATION = 0.25  # standard deviation over mean
STILL = 1e-4  # the scale of a sensor that never varied, as a share of its reading
FADE_LEVELS = 0.5
CREDIBLE = 0.2  # the familiarity of a level that is 1 beyond the extremes
MAX_STANDING = 2.0
LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Scaling:
    """A reading's level is its distance from `centre` in units of `scale`."""

    centre: Floats  # [sensor, channel]
    scale: Floats  # [sensor, channel], positive
    extremes: Floats  # [2, channel], the lowest and the highest level of any sensor in the history

    @staticmethod
    def fit(history: Snapshots, rows: int) -> Scaling:
        """From the first `rows` snapshots, and from the others only for a sensor that is hardly heard before them."""
        counted = history.fresh.copy()
        counted[rows:] &= counted[:rows].sum(0) < FEW_READINGS
        channels = range(len(history.layout.channels))
        cells = [_fit_channel(history.value[..., channel], counted[..., channel]) for channel in channels]
        centre, scale, lowest, highest = np.stack(cells, axis=-1)
        return Scaling(centre, scale, np.stack([lowest.min(0), highest.max(0)]))

    @cached_property
    def standing(self) -> tuple[Floats, Floats]:
        """Each sensor's centre and log scale among its channel's, [sensor, channel]. 30 mph is slow on any road."""
        common = np.median(self.scale, axis=0)
        centre, size = (self.centre - np.median(self.centre, axis=0)) / common, np.log(self.scale / common)
        return centre.clip(-MAX_STANDING, MAX_STANDING), size.clip(-1, 1)

    def level(self, value: Floats) -> Floats:
        """[..., sensor, channel], NaN where `value` is."""
        level: Floats = ((bounded(value) - self.centre) / self.scale).clip(-MAX_LEVEL, MAX_LEVEL).astype(np.float32)
        return level

    def familiarity(self, level: Floats) -> Floats:
        """1 for a level [..., channel] within the history's extremes, fading to 0 beyond them; NaN for NaN."""
        beyond = level - level.clip(*self.extremes)
        familiarity: Floats = 1 / (1 + np.square(beyond / FADE_LEVELS))
        return familiarity

    def credible(self, level: Floats) -> Floats:
        """NaN for a level [..., channel] that is well beyond the history's extremes."""
        return np.where(self.familiarity(level) > CREDIBLE, level, np.float32(np.nan))


def bounded(value: Floats) -> Floats:
    """Within what float32 can hold."""
    return value.clip(-LARGEST, LARGEST)


def _fit_channel(value: Floats, counted: Bools) -> Floats:
    """Each sensor's centre, scale, lowest level and highest level: [4, sensor]."""
    count = counted.sum(0)
    heard = count > 0
    fitted = np.outer([0.0, 1.0, 0.0, 0.0], np.ones(len(heard)))
    if not heard.any():
        return fitted
    count = count[heard]
    ranked = np.where(counted, bounded(value), np.nan).T[heard]  # [sensor, rank], NaN last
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
    ends = np.take_along_axis(ranked, np.stack([cut, count - 1 - cut], axis=1), axis=1).T
    fitted[:, heard] = mean, scale, *(ends - mean) / scale
    fitted[:2, ~heard] = [[np.median(mean)], [np.median(scale)]]
    return fitted
