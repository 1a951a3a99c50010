"""How an event changed the phasors."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from nodewake.models.arrays import Bools, Complexes, Floats, Ints
from nodewake.models.faults.detection.baseline import BASELINE_FRAMES, Baseline
from nodewake.models.faults.detection.event import Frames

MIN_DRIFT_RAD = 5e-5
FREQUENCY_DRIFT_HZ_S = 0.003
FALSE_CHANGE_CHANCE = 1e-9
WANDER_FACTOR = 3.0  # a random walk soon strays this much further than it scattered
DEEP_PU = 0.1  # a change that no load, capacitor or tap makes


@dataclass(frozen=True, eq=False)
class Change:
    steady_pu: Complexes  # [every probe], NaN where it was dead
    probes: Ints  # [probe], those measured both before and during
    is_current: Bools  # [probe]
    before_pu: Complexes  # [probe]
    # [probe]. Of a voltage, during / before − 1, in which a sensor's gain and phase errors cancel.
    # Of a current, which may have been nothing, during − before.
    relative: Complexes
    variance: Floats  # [probe], of the noise in either part of `relative`
    noise_freedom: int  # the degrees of freedom behind the voltages' `variance`
    drift_pu: float  # standard errors of the magnitude and the angle that all probes share
    drift_rad: float
    whole: bool  # false when a PMU's filter may have seen the event for part of its window, and passed only a share

    @staticmethod
    def of(frames: Frames) -> Change:
        """The mean over the frames that hold the most of it. It has no probes if they hold only an outage."""
        baseline, relative = frames.baseline, frames.relative[frames.plateau]
        count = np.isfinite(relative).sum(axis=0)
        probes = np.flatnonzero(count)
        mean, is_current = np.nansum(relative, axis=0)[probes] / count[probes], baseline.is_current[probes]
        averaging = 1 / count[probes] + np.where(is_current, 1, np.abs(1 + mean) ** 2) / baseline.frames[probes]
        after_s = float(frames.time_s[frames.plateau].sum()) / max(len(relative), 1)
        spun_rad = 2 * baseline.spin_error_rad_s * (after_s - baseline.middle_s)
        bent_rad = np.pi * FREQUENCY_DRIFT_HZ_S * after_s**2
        return Change(
            steady_pu=baseline.phasor_pu,
            probes=probes,
            is_current=is_current,
            before_pu=baseline.phasor_pu[probes],
            relative=mean,
            variance=baseline.variance[probes] * averaging,
            noise_freedom=max(2 * int(np.sum(baseline.frames[~baseline.is_current] - 1)) - 1, 1),
            drift_pu=WANDER_FACTOR * baseline.wander_pu,
            drift_rad=math.hypot(MIN_DRIFT_RAD, spun_rad, bent_rad, WANDER_FACTOR * baseline.wander_rad),
            whole=frames.is_whole,
        )

    def __getitem__(self, kept: Bools) -> Change:
        return replace(self, **{name: getattr(self, name)[kept] for name in _BY_PROBE})

    def without(self, spoiled: Bools) -> Change:
        """As if these [every probe] had sent nothing, before or during."""
        return replace(self[~spoiled[self.probes]], steady_pu=np.where(spoiled, np.nan, self.steady_pu))

    def share_beyond_noise(self, residual: Complexes) -> float:
        """Of the whole change, in what an explanation leaves of it [probe]."""
        excess = np.vdot(residual, residual).real - 2 * self.variance.sum()
        return float(np.sqrt(max(excess, 0)) / np.linalg.norm(self.relative))

    @property
    def during(self) -> Complexes:
        """[probe], in the units of `relative`."""
        return np.where(self.is_current, self.before_pu, 1) + self.relative

    def magnitudes_pu(self, relative: Complexes) -> Floats:
        """[probe], after a change in the units of `relative`."""
        return np.abs(self.before_pu + relative * np.where(self.is_current, 1, self.before_pu))

    @property
    def drifts(self) -> Complexes:
        """[2, probe], the effects of one standard error of each drift."""
        return np.asarray(np.array([[self.drift_pu], [1j * self.drift_rad]]) * self.during)

    @property
    def depth(self) -> Floats:
        """[every probe], the relative change of each voltage's magnitude, or zero."""
        depth = np.zeros(len(self.steady_pu))
        depth[self.probes] = np.where(self.is_current, 0, np.abs(1 + self.relative) - 1)
        return depth

    @property
    def is_deep(self) -> bool:
        return bool(deep(self.relative[~self.is_current], self.before_pu[~self.is_current]))

    @property
    def is_significant(self) -> bool:
        """Whether the voltages moved by more than noise and drift, by an F-test: a short baseline says little."""
        if self.is_deep:
            return True
        weight = ~self.is_current / self.variance**0.5
        scaled, drifts, parts = self.relative * weight, self.drifts * weight, 2 * np.count_nonzero(weight)
        drifted = np.sum((drifts.conj() @ scaled).real ** 2 / (1 + np.sum(np.abs(drifts) ** 2, axis=1)))
        excess = np.vdot(scaled, scaled).real - drifted
        return bool(parts and fdtrc(parts, self.noise_freedom, excess / parts) < FALSE_CHANGE_CHANCE)


_BY_PROBE = ("probes", "is_current", "before_pu", "relative", "variance")


def deep(relative: Complexes, before_pu: Complexes) -> Bools:
    """Whether some voltage on the last axis fell, and to well below normal, as none does in a recovery."""
    return np.asarray(np.any(np.abs(1 + relative) * np.maximum(np.abs(before_pu), 1) < 1 - DEEP_PU, axis=-1))


def measure(time_s: Floats, phasor_pu: Complexes, is_current: Bools, onset_row: int) -> Change:
    """Of one event with no trip, known to begin at a row of phasors [frame, probe] after two or more steady ones."""
    time_s = time_s - time_s[onset_row]
    before, during = slice(max(onset_row - BASELINE_FRAMES, 0), onset_row), slice(onset_row, None)
    baseline = Baseline.fit(time_s[before], phasor_pu[before], is_current)
    return Change.of(Frames(baseline, time_s[during], phasor_pu[during], may_trip=False))
