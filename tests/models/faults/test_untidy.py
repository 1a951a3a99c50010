"""Whole sequences, through a PMU's filter, on a grid that is a little off its model."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.models.faults.detection.state import FaultState
from nodewake.models.faults.finder import FaultFinder
from nodewake.models.faults.locator import Locator
from nodewake.models.faults.physics.probes import Sensor
from nodewake.models.faults.physics.sites import SHAPES
from nodewake.models.faults.synthetic.episode import Episode, Feeder
from nodewake.models.faults.synthetic.events import Truth
from nodewake.models.faults.synthetic.sequences import SCENARIOS, SWITCHING_SCENARIOS
from nodewake.models.faults.synthetic.world import FIELD
from nodewake.models.stream.snapshots import Snapshots

PLAYS = SCENARIOS | SWITCHING_SCENARIOS
SENSORS = [Sensor("head", 1), Sensor("trunk", 3), Sensor("far", 7), Sensor("near", 8)]
PLANT, HEAD, LATERAL, TIE = range(4)


@pytest.fixture(scope="module")
def looped(grid):
    """Switches at the head, on the lateral to bus 7 and before a heavy load, and a tie from bus 7 to bus 8."""
    names = {"switch": "plant", "l1": "breaker", "l6": "lateral"}
    branches = [
        replace(branch, switch=names.get(branch.name)) for branch in grid.branches if branch.name != "capacitor"
    ]
    tie = replace(branches[1], name="tie", switch="tie", nodes=np.arange(21, 27), open=True)
    heavy = grid.node_bus[grid.loads.nodes[:, 0]] == 5
    loads = replace(grid.loads, power_va=np.where(heavy, 1.2e6, grid.loads.power_va))
    return replace(grid, branches=(*branches, tie), loads=replace(loads, exponent=np.where(heavy, 2, loads.exponent)))


@pytest.fixture(scope="module")
def finder(looped):
    return FaultFinder(looped, SENSORS)


@pytest.fixture
def feeder(looped):
    return Feeder(looped, SENSORS, np.random.default_rng(0))


@pytest.fixture
def episode(feeder):
    return Episode(feeder, FIELD)


def at(bus, phases="A", ohm=1.0):
    return Truth("fault", bus, bus, [shape.phases for shape in SHAPES].index(phases), 0.0, ohm)


def recorded(episode):
    layout, value = episode.feeder.layout, episode.record()
    fresh, tick = np.isfinite(value), np.arange(len(value))
    value[:, layout.is_switch, -1] = pd.DataFrame(value[:, layout.is_switch, -1]).ffill()
    return Snapshots(layout, Fraction(1, 30), tick, tick == 0, value, fresh, 0 * value)[fresh.any(axis=(1, 2))]


def said(finder, episode):
    """Every message about each fault."""
    messages = {}
    for fault in finder.advance(None, recorded(episode))[1]:
        messages.setdefault(fault.onset_us, []).append(fault)
    return list(messages.values())


def places(finder, episode):
    return [messages[-1].bus for messages in said(finder, episode)]


@pytest.mark.parametrize("name", [name for name in PLAYS if name not in ("trips all, long filter", "switching")])
def test_each_fault_is_one_alert_that_lists_its_place(finder, feeder, name):
    for _ in range(5):
        episode = Episode(feeder, FIELD)
        PLAYS[name](episode)
        alerts = said(finder, episode)
        assert len(alerts) == len(episode.faults)
        for messages, placed in zip(alerts, episode.faults, strict=True):
            fault, grid = messages[-1], placed.grid
            assert len(messages) <= 3
            assert fault.onset_us * 30e-6 == pytest.approx(placed.frame, abs=3)
            assert (fault.phases, fault.withdrawn) == (SHAPES[placed.truth.shape].phases, False)
            assert grid.buses[grid.bus_place[placed.truth.bus]] in [candidate.bus for candidate in fault.candidates]


def test_a_tidy_fault_is_located_twice_at_most(finder, episode, monkeypatch):
    wholes, diagnose = [], Locator.diagnose
    monkeypatch.setattr(Locator, "diagnose", lambda *given: wholes.append(given[1].whole) or diagnose(*given))
    episode.strike(at(6), 5)
    episode.rest()
    assert (places(finder, episode), wholes) == (["6"], [False, True])


def test_a_fault_is_located_on_the_topology_before_it(finder, episode, looped):
    for switch in (TIE, LATERAL):
        episode.toggle(switch, 45)
        episode.rest(70)
    episode.strike(at(6), 4)
    episode.toggle(TIE, 0)
    episode.rest(40)
    snapshots = recorded(episode)
    (finding,) = finder.review([snapshots[:100], snapshots[100:]])
    assert (finding.fault.bus, finding.closed, finding.change.whole) == ("6", (True, True, False, True), True)
    assert Locator(looped, SENSORS).explain(finding.change, 0).bus != "6"


@pytest.mark.parametrize("lag", [0, 60])
@pytest.mark.parametrize("switch", [HEAD, LATERAL, TIE])
def test_switching_raises_nothing(finder, episode, switch, lag):
    for _ in range(2):
        episode.toggle(switch, lag)
        episode.rest(90)
    assert said(finder, episode) == []


@pytest.mark.parametrize(
    ("others_report", "lag", "withdrawn"),
    [(False, 0, []), (True, 60, []), (False, 60, [False, True]), (True, 100, [False])],
)
def test_a_load_that_passes_for_a_fault_is_known_by_its_switch(finder, episode, others_report, lag, withdrawn):
    """Once any switch has reported, the alert waits. Until then it is withdrawn, if the reading comes in time."""
    episode.reports += [(0, HEAD, True)] * others_report + [(episode.timeline.now + lag, TIE, True)]
    episode.timeline.hold(episode.faulted_pu(at(6, ohm=30)), 120)
    assert [fault.withdrawn for messages in said(finder, episode) for fault in messages] == withdrawn


@pytest.mark.parametrize(("frames", "trips"), [(5, False), (30, True), (120, False)])
def test_a_weak_fault_that_waits_for_the_switches_is_not_lost(finder, episode, frames, trips):
    episode.reports.append((0, TIE, False))
    episode.strike(at(6, ohm=30), frames)
    if trips:
        episode.toggle(LATERAL, 0)
    episode.rest(40)
    assert places(finder, episode) == ["6"]


def test_switches_that_leave_a_live_sensor_dead_are_not_believed(finder, episode):
    episode.reports.append((0, HEAD, False))
    episode.strike(at(6), 5)
    episode.rest()
    assert places(finder, episode) == ["6"]


def test_a_recloser_that_reports_is_one_alert(finder, episode):
    faulted_pu = episode.faulted_pu(at(5))
    for _ in range(3):
        episode.timeline.hold(faulted_pu, 4)
        episode.toggle(PLANT, 0)
        episode.rest(60)
        episode.toggle(PLANT, 0)
    episode.rest()
    assert places(finder, episode) == ["5"]


def test_a_fault_elsewhere_in_a_dead_time_and_the_same_one_a_minute_later_are_new(finder, episode):
    episode.strike(at(6), 4)
    episode.toggle(LATERAL, 0)
    episode.rest(30)
    episode.strike(at(8), 4)
    episode.rest(30)
    episode.toggle(LATERAL, 0)
    episode.rest(1800)
    episode.strike(at(6), 4)
    episode.rest()
    assert places(finder, episode) == ["6", "8", "6"]


def test_sensors_that_fall_silent_at_each_trip(finder, episode):
    for _ in range(3):
        episode.strike(at(6, ohm=20), 3)
        episode.timeline.hold(np.zeros(12), 30)
    snapshots = recorded(episode)
    (fault,) = finder.advance(None, snapshots[np.nanmean(snapshots.value[:, :4, 2], axis=1) > 7000])[1]
    assert (fault.bus, fault.phases) == ("6", "A")


def test_an_outage_in_which_motors_run_down_raises_nothing(finder, episode):
    episode.timeline.hold(np.zeros(12), 0)
    episode.timeline.fade((0.4 - 0.1j) * episode.healthy_pu(), 4, 60)
    assert said(finder, episode) == []


@pytest.mark.parametrize("dropped", range(27, 32))
def test_a_trip_is_known_though_its_only_dead_sensor_drops_a_frame(finder, episode, dropped):
    episode.timeline.now = 24.2
    episode.strike(at(6, ohm=10), 3)
    episode.toggle(LATERAL, 0)
    episode.rest()
    snapshots = recorded(episode)
    snapshots.fresh[dropped, 2] = False
    assert finder.advance(None, snapshots)[1][-1].bus == "6"


def test_a_sag_that_fades_is_withdrawn(finder, episode):
    episode.timeline.now = 24.4
    episode.timeline.fade(episode.faulted_pu(at(6, ohm=2)), 6, 60)
    assert [[fault.withdrawn for fault in messages] for messages in said(finder, episode)] == [[False, True]]


@pytest.mark.parametrize("name", ["spreads late", "mid-line recloser", "fault after switching"])
def test_a_checkpoint_after_every_snapshot_changes_nothing(finder, episode, name):
    PLAYS[name](episode)
    snapshots, state, faults = recorded(episode)[:250], None, []
    for start, stop in pairwise(range(len(snapshots) + 1)):
        state, found = finder.advance(state, snapshots[start:stop])
        faults += found
        state = decode_state(encode_state(state), FaultState)
    assert faults == finder.advance(None, snapshots)[1] != []
