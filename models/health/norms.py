"""What is normal for each sensor, from the end of its history."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodewake.models.arrays import Bools, Floats
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.health.drift import DriftNorms, ticks_per_hour
from nodewake.models.health.peers import Peers
from nodewake.models.health.repeats import RepeatNorms
from nodewake.models.health.silence import fit_gaps
from nodewake.models.stream.snapshots import Snapshots

# However long the history, fitting takes time in proportion to the sensors alone.
MAX_CELLS, MIN_SNAPSHOTS = 4_000_000, 1000
MAX_HOURLY_CELLS, MIN_HOURS, MAX_HOURS = 1_000_000, 7 * 24, 90 * 24
READINGS_PER_HOUR = 60


@dataclass(frozen=True)
class HealthNorms:
    gap_rounds: Floats  # [sensor]
    feed_gap_ticks: Floats  # [1]
    repeats: RepeatNorms
    drift: DriftNorms

    @staticmethod
    def fit(history: Snapshots) -> HealthNorms:
        cells = math.prod(history.layout.shape)
        recent = history[-max(MIN_SNAPSHOTS, MAX_CELLS // cells) :]
        hours = min(max(MIN_HOURS, MAX_HOURLY_CELLS // cells), MAX_HOURS)
        gaps = fit_gaps(recent.tick, heard_sensors(recent))
        scale = Scaling.fit(recent, len(recent)).scale
        repeats = RepeatNorms.fit(fresh_values(recent), scale)
        return HealthNorms(*gaps, repeats, DriftNorms.fit(_hourly_means(history, hours), scale))

    @staticmethod
    def of(arrays: Mapping[str, NDArray[Any]]) -> HealthNorms:
        repeats = RepeatNorms(arrays["resting"], arrays["repeat_limit"])
        drift = DriftNorms(Peers(arrays["peer"], arrays["slope"], arrays["intercept"]), arrays["drift_tolerance"])
        return HealthNorms(arrays["gap_rounds"], arrays["feed_gap_ticks"], repeats, drift)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Under the names that model folders know them by."""
        return {
            "gap_rounds": self.gap_rounds,
            "feed_gap_ticks": self.feed_gap_ticks,
            "resting": self.repeats.resting,
            "repeat_limit": self.repeats.limit,
            "peer": self.drift.peers.sensor,
            "slope": self.drift.peers.slope,
            "intercept": self.drift.peers.intercept,
            "drift_tolerance": self.drift.tolerance,
        }

    @property
    def shape(self) -> tuple[int, ...]:
        return self.drift.tolerance.shape


def heard_sensors(snapshots: Snapshots) -> Bools:
    """[time, sensor], true where there is a fresh reading that is not a switch's state."""
    return np.asarray((snapshots.fresh & ~snapshots.layout.is_state).any(axis=2))


def fresh_values(snapshots: Snapshots) -> Floats:
    """[time, sensor, channel], those readings, and NaN elsewhere."""
    measured = snapshots.fresh & ~snapshots.layout.is_state & np.isfinite(snapshots.value)
    return np.where(measured, snapshots.value, np.float32(np.nan))


def _hourly_means(history: Snapshots, hours: int) -> Floats:
    """[hour, sensor, channel], for the last hours that have readings."""
    starts = np.unique(history.tick // ticks_per_hour(history.tick_s), return_index=True)[1][-hours:]
    means = []
    for start, stop in zip(starts, [*starts[1:], len(history)], strict=True):
        value = fresh_values(history[start : stop : -((start - stop) // READINGS_PER_HOUR)])
        count = np.count_nonzero(~np.isnan(value), axis=0)
        means.append(np.nansum(value, axis=0, dtype=float) / np.where(count, count, np.nan))
    return np.stack(means)
