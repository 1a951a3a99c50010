import json
from copy import deepcopy
from dataclasses import asdict, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.models.incidents.finder import IncidentState

NOON = 144


def add_queue(day, head=12, start=NOON, stop=NOON + 14):
    for place in range(6):
        day[start + place : stop, head - place] *= 1 - 0.6 * 0.9**place
    return day


def test_a_jam_is_one_alert_that_names_its_queue_and_resolves_when_it_clears(road, day):
    messages = road.messages(add_queue(day))
    first, last = messages[0], messages[-1]
    assert {(message.sensor, road.onset_row(message)) for message in messages} == {("s12", NOON)}
    assert [message.revision for message in messages] == [1, 2, 3]
    assert [message.status for message in messages] == ["firing", "firing", "resolved"]
    assert first.raised_after_s == 600
    assert (first.value, first.expected) == pytest.approx((26, 65), abs=3)
    assert last.sensors == ("s12", "s11", "s10", "s9", "s8", "s7")
    assert (last.ending, last.duration_s) == ("recovered", 15 * 300)
    assert json.loads(json.dumps(asdict(last)))["channel"] == "c0"


@pytest.mark.parametrize("rush", [1.0, 1.3, 0.0])
def test_a_day_with_its_rush_or_without_it_is_quiet(road, speeds, rush):
    assert road.messages(speeds(days=2, seed=2, rush=rush)) == []


@pytest.mark.parametrize("share", [[0.3], [0.3, 0.3], [0.4, 0.3, 0.75], [1e36]])
def test_a_blip_is_no_incident_and_hides_none_that_follows(road, day, share):
    day[NOON : NOON + len(share), 5] *= share
    day[NOON + 20 : NOON + 30, 5] *= 0.5
    assert [road.onset_row(alert) for alert in road.alerts(day)] == [NOON + 20]


def test_a_jam_that_builds_over_four_ticks_is_found(road, day):
    day[NOON : NOON + 12, 5] *= np.linspace(0.875, -0.5, 12).clip(0.5)
    assert [(alert.sensor, road.onset_row(alert)) for alert in road.alerts(day)] == [("s5", NOON)]


def test_a_drop_that_was_forecast_is_no_incident(road, day):
    day[NOON : NOON + 12, 5] *= 0.4
    snapshots = road.snapshots(day)
    blind = road.forecasts(snapshots)
    ahead = np.stack([np.roll(snapshots.value, -ticks, axis=0) for ticks in range(1, 13)], axis=-1)
    foreseen = replace(blind, value=ahead, low=ahead - 3, high=ahead + 3)
    unsure = replace(blind, low=blind.value - 50)
    assert [len(road.finder.advance(None, snapshots, each)[1]) for each in (blind, foreseen, unsure)] == [2, 0, 0]


def test_no_incident_is_dropped_because_others_came_before(road, day):
    jams = [(row, sensor) for row in range(NOON, 260, 16) for sensor in (2, 9, 16)]
    for row, sensor in jams:
        day[row : row + 5, sensor] *= 0.4
    assert sorted((road.onset_row(alert), int(alert.sensor[1:])) for alert in road.alerts(day)) == jams


def test_a_queue_is_followed_past_a_silent_sensor(road, day):
    add_queue(day)[:, 10] = np.nan
    assert [alert.sensors for alert in road.alerts(day)] == [("s12", "s11", "s9", "s8", "s7")]


def test_a_jam_that_runs_into_the_rush_hour_ends_when_speeds_are_those_of_the_rush(road, day):
    day[66:96, 19] = 20
    day[84:96, 19] = 10
    [alert] = road.alerts(day)
    assert alert.ending == "recovered"
    assert alert.duration_s <= 32 * 300


def test_with_most_readings_dropped_a_queue_is_still_one_alert(watch, speeds, chain, day):
    def thinned(readings):
        return np.where(np.random.default_rng(0).random(readings.shape) < 0.7, np.nan, readings)

    sparse = watch(thinned(speeds(days=8)), chain)
    [alert] = sparse.alerts(thinned(add_queue(day)))
    assert NOON <= sparse.onset_row(alert) <= NOON + 4
    assert alert.ending == "recovered"


@pytest.mark.parametrize(
    ("rows", "sensors", "ending"),
    [(slice(0), 5, "lasting"), (slice(NOON + 6, None), 5, "silent"), (slice(NOON + 6, 230), slice(None), "restart")],
)
def test_an_incident_that_never_clears_still_resolves(road, day, rows, sensors, ending):
    day[NOON:, 5] *= 0.4
    day[rows, sensors] = np.nan
    assert [(message.status, message.ending) for message in road.messages(day)] == [
        ("firing", None),
        ("resolved", ending),
    ]


def test_a_model_of_other_sensors_resolves_what_is_open_and_one_of_the_same_goes_on(road, watch, speeds, day):
    day[NOON : NOON + 12, 15] *= 0.4
    state, [firing] = road.advance(None, road.snapshots(day)[: NOON + 5])
    for sensors, ending in (10, "model"), (20, "recovered"):
        other = watch(speeds(days=3, seed=5)[:, :sensors])
        _, [resolved] = other.advance(deepcopy(state), other.snapshots(day[:, :sensors])[NOON + 5 :])
        assert (resolved.sensor, resolved.onset_us, resolved.revision) == ("s15", firing.onset_us, 2)
        assert resolved.ending == ending


def test_batches_and_checkpoints_change_nothing_and_the_state_does_not_grow(road, day):
    random = np.random.default_rng(0)
    day = add_queue(add_queue(day), head=18, start=200, stop=215)
    day[random.random(day.shape) < 0.1] = day[random.random(len(day)) < 0.1] = np.nan
    snapshots = road.snapshots(day)
    whole_state, whole = road.advance(None, snapshots)
    state, pieces, sizes = None, [], []
    for start, stop in pairwise([0, 0, *np.sort(random.integers(len(snapshots), size=90)), len(snapshots)]):
        state, messages = road.advance(state, snapshots[start:stop])
        sizes.append(len(saved := encode_state(state)))
        state, pieces = decode_state(saved, IncidentState), pieces + messages
    assert len(whole) >= 4
    assert pieces == whole
    assert encode_state(state) == encode_state(whole_state)
    assert sizes[-1] == pytest.approx(sizes[0], abs=50)


@pytest.mark.parametrize(("tick_s", "horizon"), [(Fraction(1, 30), 1), (Fraction(60), 288), (Fraction(3600), 2)])
def test_voltages_rise_and_fall_on_any_channel_and_a_sag_of_all_is_one_alert(watch, tick_s, horizon):
    random = np.random.default_rng(0)
    wander = random.normal(0, 0.1, (900, 1, 1)).cumsum(0)
    history, live = np.split(np.array([2400, 7200]) + wander + random.normal(0, 0.5, (900, 8, 2)), [700])
    grid = watch(history, tick_s=tick_s, horizon=horizon, half_width=1.2)
    live[30:32, 6, 0] *= 0.9
    live[60:70, 3, 1] *= 1.01
    live[120:135, :, 0] *= 0.95
    swell, sag = grid.alerts(live)
    assert (grid.onset_row(swell), swell.sensors, swell.channel) == (60, ("s3",), "c1")
    assert "rose to 7,2" in swell.summary
    assert (grid.onset_row(sag), len(sag.sensors), sag.channel, sag.ending) == (120, 8, "c0", "recovered")


def test_noise_raises_nothing_while_the_first_readings_come_in(watch):
    history, live = np.split(np.random.default_rng(0).normal(60, 1, (160, 2000)), [150])
    assert watch(history, horizon=1, half_width=2).messages(live) == []


def test_an_open_incident_that_suddenly_takes_in_the_whole_network_says_so_at_once(road, day):
    day[NOON : NOON + 4, 5] *= 0.4
    day[NOON + 4 : NOON + 12] *= 0.4
    firing, spread, _ = road.messages(day)
    assert (len(firing.sensors), len(spread.sensors), spread.duration_s) == (1, 20, 4 * 300)


def test_an_angle_that_wraps_is_no_incident(road, day):
    snapshots = road.snapshots(add_queue(day))
    assert road.advance(None, snapshots)[1]
    assert not road.advance(None, replace(snapshots, layout=replace(snapshots.layout, channels=("va_deg",))))[1]
