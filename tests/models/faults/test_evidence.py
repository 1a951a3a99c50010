from dataclasses import replace
from fractions import Fraction

import msgspec
import numpy as np
import pytest

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.models.faults.detection.evidence import MAX_SENSORS
from nodewake.models.faults.detection.record import MAX_FRAMES
from nodewake.models.faults.detection.state import FaultState
from nodewake.models.faults.finder import FaultFinder
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.probes import Sensor
from nodewake.models.stream.snapshots import Snapshots


def readings(evidence, snapshots):
    """[frame, entry], the magnitudes that were sent under the evidence's names."""
    layout, value = snapshots.layout, np.where(snapshots.fresh, snapshots.value, np.nan)
    sensors = [layout.sensors.index(sensor) for sensor in evidence.sensor]
    return value[:, sensors, [layout.channels.index(f"{phasor}_mag") for phasor in evidence.phasor]]


def traced_rows(fault, snapshots):
    """The snapshots in a fault's trace, once it is seen to hold what they do."""
    trace = fault.evidence.trace
    rows = [snapshots.time_us.tolist().index(fault.onset_us + round(1e6 * offset_s)) for offset_s in trace.offset_s]
    sent = readings(fault.evidence, snapshots)[rows][:, trace.probe]
    np.testing.assert_allclose(np.array(trace.magnitude, float).T, sent, rtol=1e-5, atol=1e-3)
    return rows


def metered(grid, sites, sensors):
    """A finder, and an exact recording in which bus 6 faults at frame 10."""
    finder, circuit = FaultFinder(grid, sensors), Circuit(grid, load=0.7)
    healthy = finder.probes.phasors_pu(circuit, circuit.voltage)
    faulted = finder.probes.faulted_pu(circuit, circuit.faulted(sites.short(6, 0, 0, 1.0)))
    value, tick = finder.probes.values(np.array([healthy] * 10 + [faulted] * 4)), np.arange(14)
    return finder, Snapshots(finder.layout, Fraction(1, 30), tick, tick == 0, value, np.isfinite(value), 0 * value)


def test_it_holds_the_readings_and_the_fault_explains_them(finder, phasors, record):
    snapshots = record([phasors()] * 30 + [phasors(6)] * 6 + [phasors()] * 9)
    snapshots.fresh[25, 2] = False
    warning, fault = finder.advance(None, snapshots)[1]
    evidence, sent = fault.evidence, readings(fault.evidence, snapshots)
    assert evidence.phasor == ("va", "vb", "vc") * 4
    assert evidence.before == pytest.approx(np.nanmean(sent[14:30], axis=0), rel=1e-5)
    assert evidence.measured == pytest.approx(sent[30:34].mean(axis=0), rel=1e-5)
    assert warning.evidence.measured == pytest.approx(sent[30], rel=1e-5)
    assert evidence.explained == pytest.approx(evidence.measured, rel=0.01)
    assert traced_rows(warning, snapshots) == list(range(18, 31))
    assert traced_rows(fault, snapshots) == list(range(18, 34))
    assert [series[7] is None for series in evidence.trace.magnitude] == [False] * 6 + [True] * 3 + [False] * 3


def test_currents_are_in_amperes_and_are_not_traced(grid, sites, sensors):
    finder, snapshots = metered(grid, sites, [*sensors, Sensor("meter", 2, "l6")])
    evidence = finder.advance(None, snapshots)[1][-1].evidence
    assert evidence.phasor[-3:] == ("ia", "ib", "ic")
    assert evidence.measured[-3] > 1000
    assert evidence.measured == pytest.approx(readings(evidence, snapshots)[-1], rel=1e-5, abs=1e-3)
    assert evidence.explained == pytest.approx(evidence.measured, rel=0.005)
    assert [evidence.phasor[probe] for probe in evidence.trace.probe] == ["va", "vb", "vc"] * 4


def test_it_explains_by_the_place_that_the_ranker_prefers(grid, sites, sensors, phasors, record):
    class Stubborn:
        id = "stubborn"

        def weigh(self, answer):
            return answer.log_evidence + np.where(answer.sites.buses == 3, 1e6, 0)

    snapshots = record([phasors()] * 10 + [phasors(6)] * 4)
    fault = FaultFinder(grid, sensors, Stubborn()).advance(None, snapshots)[1][-1]
    (site,) = np.flatnonzero(sites.branch == [branch.name for branch in grid.branches].index(fault.line))
    short = sites.short(site, 0, fault.distance_m / sites.length_m[site], fault.ohm)
    would_read = np.abs(Circuit(grid, load=0.7).faulted(short).voltage[grid.bus_nodes[[1, 5, 7, 8]]]).ravel()
    explained, measured = np.array([fault.evidence.explained, fault.evidence.measured])
    assert (fault.bus, fault.phases) == ("3", "A")
    assert np.abs(explained - would_read).max() < 0.2 * np.abs(measured - would_read).max()


def test_a_sag_that_fits_nothing_shows_its_poor_fit(finder, phasors, record):
    sagged = phasors() * [0.5, 0.8, 1]
    fault = finder.advance(None, record([phasors()] * 10 + [sagged] * 4))[1][-1]
    assert fault.bus is None
    assert np.abs(np.subtract(fault.evidence.explained, fault.evidence.measured)).max() > 100


@pytest.mark.parametrize("to_the_last_bit", [False, True])
def test_a_stuck_sensor_stands_out(finder, phasors, record, to_the_last_bit):
    frames = np.array([phasors()] * 10 + [phasors(6)] * 4)
    frames[:, 1] = frames[0, 1]
    snapshots = record(frames)
    if to_the_last_bit:
        snapshots.value[:, 1] = snapshots.value[0, 1]
    evidence = finder.advance(None, snapshots)[1][-1].evidence
    assert [value is None for value in evidence.explained] == [sensor == "pmu-5" for sensor in evidence.sensor]
    assert evidence.measured[3:6] == pytest.approx(snapshots.value[-1, 1, ::2], rel=1e-3)
    assert evidence.before[3:6] == pytest.approx(evidence.measured[3:6], rel=1e-3)


@pytest.mark.parametrize(
    ("between", "rows"),
    [
        ([1] * 40, range(8, 67)),
        ([1] * 300, [*range(8, 8 + MAX_FRAMES // 2), *range(327 - MAX_FRAMES // 2, 327)]),
        ([0] * 60, [*range(8, 24), *range(72, 88)]),
    ],
    ids=["spreads", "spreads much later", "has spread at a reclosure"],
)
def test_a_later_revision_is_traced_from_before_the_onset_whatever_the_batches(finder, phasors, record, between, rows):
    healthy, faulted = phasors(), phasors(6)
    frames = [healthy] * 20 + [faulted] * 4 + [faulted if held else healthy for held in between]
    snapshots = record(frames + [phasors(6, "LLG", "AB")] * 6 + [healthy] * 30, rate=120)
    state, faults = None, []
    for start in range(0, len(snapshots), 3):
        state, found = finder.advance(state, snapshots[start : start + 3])
        state, faults = decode_state(encode_state(state), FaultState), faults + found
    assert faults == finder.advance(None, snapshots)[1]
    assert (faults[-1].onset_us, faults[-1].phases) == (snapshots.time_us[20], "AB")
    assert traced_rows(faults[-1], snapshots) == list(rows)
    assert len(state.time_us) == 20


def test_a_withdrawal_shows_how_the_sag_faded(finder, phasors, record):
    shares = [0] * 10 + [0.85**frame for frame in range(40)]
    snapshots = record([phasors() + share * (phasors(6) - phasors()) for share in shares])
    warning, withdrawal = finder.advance(None, snapshots)[1]
    assert withdrawal.withdrawn
    assert replace(withdrawal.evidence, trace=warning.evidence.trace) == warning.evidence
    assert traced_rows(withdrawal, snapshots)[-1] > 20


def test_of_many_sensors_it_keeps_those_that_changed_most(grid, sites):
    buses = [1, 8] * 50 + [2, 5] * 23 + [6, 7] * 2  # ever nearer to the fault
    finder, snapshots = metered(grid, sites, [Sensor(f"pmu-{index}", bus) for index, bus in enumerate(buses)])
    fault = finder.advance(None, snapshots)[1][-1]
    evidence = fault.evidence
    assert set(evidence.sensor) == set(finder.layout.sensors[-MAX_SENSORS:])
    assert {evidence.sensor[probe] for probe in evidence.trace.probe} == set(finder.layout.sensors[-4:])
    assert traced_rows(fault, snapshots) == list(range(11))
    assert len(msgspec.json.encode(fault)) < 10_000


def test_a_review_gathers_none(finder, phasors, record):
    (finding,) = finder.review([record([phasors()] * 10 + [phasors(6)] * 4)])
    assert (finding.fault.bus, finding.fault.evidence, finding.record) == ("6", None, None)
