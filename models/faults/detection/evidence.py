"""From a record to the evidence that an alert carries, which is small however many sensors there are."""

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.faults.detection.record import Record
from nodewake.models.faults.fault import Evidence, Trace
from nodewake.models.faults.physics.probes import Probes
from nodewake.models.stream.ticks import US

MAX_SENSORS, TRACED_SENSORS = 50, 4
DIGITS, MAX_DECIMALS = 6, 3


def evidence_of(record: Record, probes: Probes, onset_us: int) -> Evidence:
    fall_pu = record.before_pu - record.measured_pu
    shown = np.isfinite(fall_pu)
    voltage = shown & ~probes.is_current
    shown &= _foremost(probes.sensor, np.where(voltage, np.abs(fall_pu), 0), shown, MAX_SENSORS)
    # A sensor that has failed may read the deepest sag of all.
    trusted = shown & voltage & np.isfinite(record.explained_pu)
    traced = shown & voltage & _foremost(probes.sensor, fall_pu, trusted, TRACED_SENSORS)

    trace = Trace(
        offset_s=tuple(((record.time_us - onset_us) / US).tolist()),
        probe=tuple(np.flatnonzero(traced[shown]).tolist()),
        magnitude=_rounded((record.magnitude_pu[:, traced] * probes.normal[traced]).T),
    )
    sensors, channels = probes.layout.sensors, probes.layout.channels
    phasors = [channel.removesuffix("_mag") for channel in channels]
    magnitudes = np.array([record.before_pu, record.measured_pu, record.explained_pu]) * probes.normal
    before, measured, explained = _rounded(magnitudes[:, shown])
    return Evidence(
        sensor=tuple(sensors[sensor] for sensor in probes.sensor[shown].tolist()),
        phasor=tuple(phasors[channel] for channel in (probes.cell[shown] % len(channels)).tolist()),
        before=before,
        measured=measured,
        explained=explained,
        trace=trace,
    )


def _foremost(sensor: Ints, score: Floats, eligible: Bools, count: int) -> Bools:
    """[probe], all those of the sensors whose eligible probes score highest."""
    best = np.full(sensor.max() + 1, -np.inf)
    np.maximum.at(best, sensor[eligible], score[eligible])
    best[np.argsort(-best, kind="stable")[count:]] = -np.inf
    return np.asarray(np.isfinite(best)[sensor])


def _rounded(values: Floats) -> tuple[tuple[float | None, ...], ...]:
    """The rows of a matrix, with None for NaN."""
    decimals = DIGITS - 1 - np.floor(np.log10(np.fmax(values, 1)))
    scale = 10 ** decimals.clip(0, MAX_DECIMALS)
    plain = (np.rint(values * scale) / scale).astype(object)
    plain[np.isnan(values)] = None
    return tuple(map(tuple, plain.tolist()))
