"""Measures how the voltages changed, against the steady frames before."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from nodewake.models.arrays import Bools, Complexes, Floats, Ints

LIVE_PU = 0.3  # a probe below this before the change is dead, or on a dead line
MIN_NOISE_PU = 2e-5
MIN_DRIFT_RAD = 5e-5
POOLED_FRAMES = 8  # the weight of all probes' noise in the estimate of each one's
PLATEAU_TOLERANCE = 0.02
FALSE_CHANGE_CHANCE = 1e-12
WANDER_FACTOR = 3.0  # a random walk soon strays this much further than it scattered
DEEP_PU = 0.1  # a change that no load, capacitor or tap makes


@dataclass(frozen=True, eq=False)
class Change:
    probes: Ints  # [probe], those measured both before and during
    before_pu: Complexes  # [probe]
    relative: Complexes  # [probe], during / before − 1, in which a sensor's gain and phase errors cancel
    variance: Floats  # [probe], of the noise in either part of `relative`
    noise_freedom: int  # the degrees of freedom behind `variance`
    drift_pu: float  # standard errors of the magnitude and the angle that all probes share
    drift_rad: float

    def __getitem__(self, kept: Bools) -> Change:
        return replace(self, **{name: getattr(self, name)[kept] for name in _BY_PROBE})

    @property
    def is_deep(self) -> bool:
        """Whether some voltage fell, and to well below normal, as none does in a recovery."""
        left = np.abs(1 + self.relative)
        return bool(np.any(np.maximum(left, left * np.abs(self.before_pu)) < 1 - DEEP_PU))

    @property
    def drifts(self) -> Complexes:
        """[2, probe], the effects of one standard error of each drift."""
        return np.stack([self.drift_pu * (1 + self.relative), 1j * self.drift_rad * (1 + self.relative)])

    @property
    def is_significant(self) -> bool:
        """Whether it is more than noise and drift, by an F-test: a short baseline says little about the noise."""
        if self.is_deep or not len(self.probes):
            return self.is_deep
        scaled, drifts = self.relative / self.variance**0.5, self.drifts / self.variance**0.5
        drifted = np.sum((drifts.conj() @ scaled).real ** 2 / (1 + np.sum(np.abs(drifts) ** 2, axis=1)))
        ratio = (np.sum(np.abs(scaled) ** 2) - drifted) / (2 * len(scaled))
        return bool(fdtrc(2 * len(scaled), self.noise_freedom, ratio) < FALSE_CHANGE_CHANCE)


_BY_PROBE = ("probes", "before_pu", "relative", "variance")


@dataclass(frozen=True, eq=False)
class Baseline:
    """Steady phasors that all turn together, as they do off the nominal frequency. Times count from the onset."""

    phasor_pu: Complexes  # [probe], NaN when dead
    frames: Ints  # [probe]
    variance: Floats  # [probe], of either part of one reading
    spin_rad_s: float
    spin_error_rad_s: float
    middle_s: float
    wander_pu: float  # of the magnitude that all probes share, beyond their noise
    wander_rad: float

    @staticmethod
    def fit(time_s: Floats, phasor_pu: Complexes) -> Baseline:
        """From two or more frames [time, probe]."""
        seen = np.abs(phasor_pu) > LIVE_PU
        phasor_pu, frames = np.where(seen, phasor_pu, 0), seen.sum(axis=0)
        count = np.maximum(frames, 1)
        spin_rad_s = _rough_spin_rad_s(time_s, phasor_pu)

        still_pu = phasor_pu * np.exp(-1j * spin_rad_s * time_s)[:, None]
        lag_s = seen * (time_s[:, None] - time_s @ seen / count)
        leverage = max(float(np.sum(lag_s**2)), 1e-12)
        spin_rad_s += float(np.sum(lag_s * np.angle(still_pu * still_pu.sum(axis=0).conj()))) / leverage

        still_pu = phasor_pu * np.exp(-1j * spin_rad_s * time_s)[:, None]
        mean_pu = still_pu.sum(axis=0) / count
        squares = np.sum(seen * np.abs(still_pu - mean_pu) ** 2, axis=0) / 2
        pooled = np.median(squares[frames > 1] / (frames[frames > 1] - 1)) if np.any(frames > 1) else DEEP_PU**2
        variance = np.maximum((squares + POOLED_FRAMES * pooled) / (count - 1 + POOLED_FRAMES), MIN_NOISE_PU**2)

        # The source's voltage and frequency wander, which no number of probes averages away.
        common = np.sum(seen * (still_pu - mean_pu) * mean_pu.conj(), axis=1) / np.maximum(seen.sum(axis=1), 1)
        scatter = np.array([np.sum(common.real**2), np.sum(common.imag**2)]) / max(len(time_s) - 2, 1)
        spin_error_rad_s = float(scatter[1] / np.sum((time_s - time_s.mean()) ** 2)) ** 0.5
        wander_pu, wander_rad = np.maximum(scatter - pooled / max(int(np.count_nonzero(frames)), 1), 0) ** 0.5
        mean_pu[frames == 0] = np.nan
        return Baseline(mean_pu, count, variance, spin_rad_s, spin_error_rad_s, time_s.mean(), wander_pu, wander_rad)

    def relative(self, time_s: Floats, phasor_pu: Complexes) -> Complexes:
        """[time, probe], each reading's change from the baseline."""
        inverse = self.phasor_pu.conj() * np.abs(self.phasor_pu) ** -2
        relative: Complexes = phasor_pu * np.exp(-1j * self.spin_rad_s * time_s)[:, None] * inverse - 1
        return relative

    def change(self, time_s: Floats, phasor_pu: Complexes) -> Change:
        """The mean over the frames that hold the whole change. A PMU's filter shows only part in the others."""
        relative = self.relative(time_s, phasor_pu)
        peak = peak_of(relative)
        share = share_of(peak, relative)
        share_noise = (self.variance.mean() / max(np.sum(np.abs(peak) ** 2), 1e-12)) ** 0.5
        plateau = share >= np.nanmax(share, initial=0) - PLATEAU_TOLERANCE - 4 * share_noise
        frames = np.isfinite(relative[plateau]).sum(axis=0)
        probes = np.flatnonzero(frames)
        mean = np.nansum(relative[plateau], axis=0)[probes] / frames[probes]
        averaging = 1 / frames[probes] + np.abs(1 + mean) ** 2 / self.frames[probes]
        spun_rad = 2 * self.spin_error_rad_s * (time_s.mean() - self.middle_s)
        return Change(
            probes=probes,
            before_pu=self.phasor_pu[probes],
            relative=mean,
            variance=self.variance[probes] * averaging,
            noise_freedom=max(2 * int(np.sum(self.frames - 1)) - 1, 1),
            drift_pu=WANDER_FACTOR * self.wander_pu,
            drift_rad=math.hypot(MIN_DRIFT_RAD, spun_rad, WANDER_FACTOR * self.wander_rad),
        )


def peak_of(relative: Complexes) -> Complexes:
    """[probe], the largest change of each over time, or zero."""
    known = np.nan_to_num(relative)
    return np.take_along_axis(known, np.abs(known).argmax(axis=0)[None], axis=0).ravel()


def share_of(peak: Complexes | Floats, relative: Complexes | Floats) -> Floats:
    """[time], how much of `peak` each frame holds, judged by the probes it has. NaN when those saw too little."""
    energy = np.abs(peak) ** 2
    seen = np.sum(np.isfinite(relative) * energy, axis=1)
    share: Floats = np.nansum((relative * peak.conj()).real, axis=1) / np.where(
        seen > 0.01 * energy.sum(), seen, np.nan
    )
    return share


def _rough_spin_rad_s(time_s: Floats, phasor_pu: Complexes) -> float:
    """From the nearest frames that share a probe, between which the angle is least likely to have wrapped."""
    turn = (phasor_pu @ phasor_pu.conj().T).ravel()
    lapse_s = (time_s[:, None] - time_s).ravel()
    usable = (lapse_s > 0) & (turn != 0)
    if not usable.any():
        return 0.0
    shortest_s = lapse_s[usable].min()
    return float(np.angle(turn[usable & (lapse_s < 1.01 * shortest_s)].sum()) / shortest_s)
