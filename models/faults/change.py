"""Measures how the voltages changed, against the steady frames before."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Bools, Complexes, Floats, Ints

LIVE_PU = 0.3  # a probe below this before the change is dead, or on a dead line
MIN_NOISE_PU = 2e-5
MIN_DRIFT_RAD = 5e-5
POOLED_FRAMES = 8  # the weight of all probes' noise in the estimate of each one's
PLATEAU_TOLERANCE = 0.02
DEEP_PU = 0.1  # a change that no load, capacitor or tap makes


@dataclass(frozen=True, eq=False)
class Change:
    probes: Ints  # [probe], those measured both before and during
    before_pu: Complexes  # [probe]
    relative: Complexes  # [probe], during / before − 1, in which a sensor's gain and phase errors cancel
    variance: Floats  # [probe], of the noise in either part of `relative`
    drift_rad: float  # the standard error of the angle common to all probes

    def __getitem__(self, kept: Bools) -> Change:
        return Change(self.probes[kept], self.before_pu[kept], self.relative[kept], self.variance[kept], self.drift_rad)

    @property
    def is_deep(self) -> bool:
        """Whether some voltage fell, and to well below normal, as none does in a recovery."""
        left = np.abs(1 + self.relative)
        return bool(np.any(np.maximum(left, left * np.abs(self.before_pu)) < 1 - DEEP_PU))

    @property
    def significance(self) -> float:
        """By how many standard deviations its energy exceeds that of noise."""
        count = max(len(self.probes), 1)
        return float((np.sum(np.abs(self.relative) ** 2 / self.variance) - 2 * count) / (2 * count**0.5))


@dataclass(frozen=True, eq=False)
class Baseline:
    """Steady phasors that all turn together, as they do off the nominal frequency. Times count from the onset."""

    phasor_pu: Complexes  # [probe], NaN when dead
    frames: Ints  # [probe]
    variance: Floats  # [probe], of either part of one reading
    spin_rad_s: float
    spin_error_rad_s: float
    middle_s: float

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

        # The frequency wanders, which no number of probes averages away.
        common_rad = np.angle(still_pu @ mean_pu.conj())
        wander = np.sum(common_rad**2) / max(len(time_s) - 2, 1) / np.sum((time_s - time_s.mean()) ** 2)
        mean_pu[frames == 0] = np.nan
        return Baseline(mean_pu, count, variance, spin_rad_s, float(wander**0.5), float(time_s.mean()))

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
        drift_rad = np.hypot(MIN_DRIFT_RAD, 2 * self.spin_error_rad_s * (time_s.mean() - self.middle_s))
        return Change(probes, self.phasor_pu[probes], mean, self.variance[probes] * averaging, float(drift_rad))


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
