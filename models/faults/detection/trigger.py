"""Picks out the frames in which the voltages jump. It is the only work done on a quiet frame."""

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.compiled import compiled_exactly
from nodewake.models.faults.detection.change import DEEP_PU
from nodewake.models.stream.ticks import US

REACH_FRAMES = 5  # how far back a probe's previous reading may be
SPIN_FRAMES = 5
NOISE_FRAMES = 9
MEMORY_FRAMES = REACH_FRAMES + SPIN_FRAMES + NOISE_FRAMES  # no earlier frame has any effect
NOISE_RATIO, SHARED_RATIO = 4.0, 12.0
MIN_STEP_PU = 5e-4
UNWATCHED = -1


def jumps(time_us: Ints, magnitude_pu: Floats, angle_rad: Floats, channel: Ints, first: int = 0) -> Bools:
    """[time] from `first` on, of readings [time, probe] that are NaN where missing.

    `channel` is that of each probe, or UNWATCHED.
    """
    frames, jumped = (time_us, magnitude_pu, angle_rad, channel), np.empty(len(time_us) - first, bool)
    spin_rad_s, energy, shared, largest = np.empty((4, len(time_us)))
    _find_spins(*frames, max(first - NOISE_FRAMES - SPIN_FRAMES, 0), spin_rad_s)
    _find_steps(*frames, max(first - NOISE_FRAMES, 0), spin_rad_s, energy, shared, largest)
    _find_jumps(energy, shared, largest, first, DEEP_PU, jumped)
    return jumped


@compiled_exactly
def _find_spins(
    time_us: Ints, magnitude_pu: Floats, angle_rad: Floats, channel: Ints, first: int, spin_rad_s: Floats
) -> None:
    """Off-nominal frequency turns every phasor at the same steady rate; a fault does not."""
    for frame in range(first, len(time_us)):
        turn_rad = span_us = 0.0
        for probe in range(len(channel)):
            previous = _previous(magnitude_pu, frame, probe)
            if previous >= 0 and channel[probe] != UNWATCHED:
                weight = min(abs(magnitude_pu[frame, probe]), 1.0)
                turn_rad += weight * _wrapped(angle_rad[frame, probe] - angle_rad[previous, probe])
                span_us += weight * (time_us[frame] - time_us[previous])
        spin_rad_s[frame] = turn_rad / span_us * US if span_us > 0 else np.nan


@compiled_exactly
def _find_steps(
    time_us: Ints,
    magnitude_pu: Floats,
    angle_rad: Floats,
    channel: Ints,
    first: int,
    spin_rad_s: Floats,
    energy: Floats,  # [time], to be filled with the mean square of the probes' steps,
    shared: Floats,  # with the square of what those of each channel have in common,
    largest: Floats,  # and with the largest square
) -> None:
    channels = 0
    for one in channel:
        channels = max(channels, one + 1)
    sums = np.zeros((channels, 3))  # of rises, turns and probes
    for frame in range(first, len(time_us)):
        usual_rad_s = _median_before(spin_rad_s, frame, SPIN_FRAMES)
        usual_rad_us = 0.0 if np.isnan(usual_rad_s) else usual_rad_s / US
        total = most = common = pairs = 0.0
        for probe in range(len(channel)):
            previous = _previous(magnitude_pu, frame, probe)
            if previous >= 0 and channel[probe] != UNWATCHED:
                expected_rad = usual_rad_us * (time_us[frame] - time_us[previous])
                turn_rad = _wrapped(angle_rad[frame, probe] - angle_rad[previous, probe] - expected_rad)
                turn_pu = min(abs(magnitude_pu[frame, probe]), 1.0) * turn_rad
                rise_pu = magnitude_pu[frame, probe] - magnitude_pu[previous, probe]
                step = rise_pu * rise_pu + turn_pu * turn_pu
                total, most = total + step, max(most, step)
                sums[channel[probe], 0] += rise_pu
                sums[channel[probe], 1] += turn_pu
                sums[channel[probe], 2] += 1.0
        for one in range(channels):
            rise_pu, turn_pu, count = sums[one, 0], sums[one, 1], sums[one, 2]
            common, pairs = common + (rise_pu * rise_pu + turn_pu * turn_pu) / max(count, 1.0), pairs + count
            sums[one, 0] = sums[one, 1] = sums[one, 2] = 0.0
        energy[frame], shared[frame], largest[frame] = total / pairs if pairs else np.nan, common, most


@compiled_exactly
def _find_jumps(energy: Floats, shared: Floats, largest: Floats, first: int, deep_pu: float, jumped: Bools) -> None:
    for frame in range(first, len(energy)):
        noise, shared_noise = _median_before(energy, frame, NOISE_FRAMES), _median_before(shared, frame, NOISE_FRAMES)
        # Beside a stiff source, a fault moves one phase by less than the noise, but alike at every sensor.
        together = shared[frame] > SHARED_RATIO * noise and shared[frame] > NOISE_RATIO * shared_noise
        stands_out = energy[frame] > NOISE_RATIO * noise or together
        least_pu = MIN_STEP_PU if stands_out else deep_pu
        jumped[frame - first] = largest[frame] > least_pu * least_pu


@compiled_exactly
def _previous(magnitude_pu: Floats, frame: int, probe: int) -> int:
    """The frame of the reading before this one, or -1 if either is missing."""
    if not np.isnan(magnitude_pu[frame, probe]):
        for previous in range(frame - 1, max(frame - REACH_FRAMES, 0) - 1, -1):
            if not np.isnan(magnitude_pu[previous, probe]):
                return previous
    return -1


@compiled_exactly
def _wrapped(angle_rad: float) -> float:
    return angle_rad if abs(angle_rad) < np.pi else float(angle_rad - 2 * np.pi * np.rint(angle_rad / (2 * np.pi)))


@compiled_exactly
def _median_before(series: Floats, frame: int, frames: int) -> float:
    """The lower median of the numbers among the frames before this one, or NaN."""
    start, median = max(frame - frames, 0), np.nan
    for one in range(start, frame):
        lead = 0  # of those that are no larger over those that are
        for other in range(start, frame):
            lead += (series[other] <= series[one]) - (series[other] > series[one])
        if lead >= 0 and not np.isnan(series[one]) and not series[one] >= median:
            median = series[one]
    return median
