"""The readings behind a finding. Checkpoints hold these fields, so a new one needs a default."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.faults.detection.change import Change

LEAD_FRAMES = 12  # steady ones, with which a record begins
MAX_FRAMES = 160  # a longer record loses its middle


@dataclass(frozen=True, eq=False)
class Record:
    """Magnitudes, NaN where missing."""

    before_pu: Floats  # [probe]
    measured_pu: Floats  # [probe]
    explained_pu: Floats  # [probe], NaN for those that the fault was not fitted to
    time_us: Ints  # [time]
    magnitude_pu: Floats  # [time, probe]

    @staticmethod
    def of(change: Change, steady_pu: Floats, plateau_pu: Floats, explained_pu: Floats) -> Record:
        """Without frames as yet. Those given [time, probe] speak for the probes that the change has dropped."""
        before_pu, measured_pu = _mean(steady_pu), _mean(plateau_pu)
        before_pu[change.probes] = np.abs(change.before_pu)
        measured_pu[change.probes] = change.magnitudes_pu(change.relative)
        return Record(before_pu, measured_pu, explained_pu, np.empty(0, np.int64), steady_pu[:0])

    def extended(self, time_us: Ints, magnitude_pu: Floats) -> Record:
        """By those of the frames that are later than its own."""
        new = time_us.searchsorted(self.time_us[-1], "right") if len(self.time_us) else 0
        time_us = np.concatenate([self.time_us, time_us[new:]])
        magnitude_pu = np.concatenate([self.magnitude_pu, magnitude_pu[new:]])
        rows = np.r_[: MAX_FRAMES // 2, -MAX_FRAMES // 2 : 0] if len(time_us) > MAX_FRAMES else slice(None)
        return replace(self, time_us=time_us[rows], magnitude_pu=magnitude_pu[rows])

    def preceded_by(self, earlier: Record) -> Record:
        start = replace(self, time_us=earlier.time_us, magnitude_pu=earlier.magnitude_pu)
        return start.extended(self.time_us, self.magnitude_pu)


def _mean(values: Floats) -> Floats:
    """Over time. Unlike `nanmean`, it does not warn of a probe that has no reading."""
    known = np.isfinite(values)
    count = known.sum(axis=0)
    return np.asarray(values.sum(axis=0, where=known) / np.where(count, count, np.nan))
