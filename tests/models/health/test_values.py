"""Stuck and drifting sensors."""

from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pytest

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.models.health.examiner import Examiner, HealthState
from nodewake.models.health.norms import HealthNorms
from nodewake.models.stream.snapshots import Snapshots

HOUR, DAY = 12, 288


def solar(days, daylight_hours=14):
    hour, random = np.arange(days * DAY) % DAY / HOUR, np.random.default_rng(days)
    sun = np.cos(((hour - 12) / daylight_hours * np.pi).clip(-2, 2)).clip(min=0)
    return sun[:, None] * random.uniform(90, 110, (days * DAY, 6))


def test_jams_and_a_weekend_that_the_history_lacks_raise_nothing(examine, roads):
    history, live = roads
    live[DAY : DAY + 8 * HOUR, 5] *= 0.3
    assert examine(live, history[: 5 * DAY]).told == []


def test_a_season_that_moves_all_sensors_is_no_drift(examine):
    level = np.arange(1, 9) * (10 + 3 * np.sin(np.arange(14 * DAY) * 2 * np.pi / DAY))[:, None]
    history, live = np.split(level * np.random.default_rng(0).normal(1, 0.01, level.shape), 2)
    assert examine(live * np.linspace(1, 1.6, len(live))[:, None], history).told == []


def test_a_stuck_channel_alone_is_masked_until_it_moves(examine, roads):
    history, live = (np.stack([speed, 2 * speed], axis=2) for speed in roads)
    live[100:400, 7, 1] = 17.3
    found = examine(live[: 2 * DAY], history)
    assert found.told == [("7", 100, "stuck"), ("7", 100, "recovered")]
    assert found.messages[0].summary == "Sensor 7 is stuck: y stays at 17.3"
    assert found.masked[125:400, 7, 1].all()
    assert found.masked.sum() == found.masked[100:400, 7, 1].sum()
    assert np.isnan(found.passed.value[found.masked]).all()


def test_a_stuck_sensor_that_falls_silent_keeps_its_alert(examine, roads):
    history, live = roads
    live[100:200, 7], live[200:300, 7] = 0, np.nan
    found = examine(live[:400], history)
    assert found.told == [("7", 100, "stuck"), ("7", 100, "silent"), ("7", 100, "recovered")]
    assert [it.revision for it in found.messages] == [1, 2, 3]


def test_zero_by_night_and_a_constant_are_not_stuck_but_another_value_is(examine):
    history, live = solar(7), solar(3, daylight_hours=8)
    history[:, 0] = live[:, 0] = 50
    live[DAY + 9 * HOUR : DAY + 13 * HOUR, 1] = 40
    assert examine(live, history).told == [("1", DAY + 9 * HOUR, "stuck"), ("1", DAY + 9 * HOUR, "recovered")]


def test_a_coarse_sensor_may_rest_at_a_value_that_it_never_showed(examine):
    degrees = np.round(5 * np.sin(np.arange(3 * DAY) * 2 * np.pi / DAY))[:, None]
    assert examine(degrees + 20, degrees).told == []


@pytest.mark.parametrize("mph", [-15, 15, 1e4])
def test_a_drifting_sensor_accuses_no_other_and_recovers(examine, roads, mph):
    history, live = roads
    live[DAY : 3 * DAY, 7] += mph
    found = examine(live[: 4 * DAY], history)
    assert found.told == [("7", DAY, "drifting"), ("7", DAY, "recovered")]
    assert found.messages[0].value == pytest.approx(mph, rel=0.2)
    assert found.masked.sum() == found.masked[DAY + 12 * HOUR : 3 * DAY + 4 * HOUR, 7].sum() > 30 * HOUR


def test_a_steady_shift_becomes_normal_and_a_growing_one_does_not(examine, roads):
    history, live = roads
    live[:, 7] -= 15
    live[:, 20] += 15 + 6 * np.arange(len(live)) / DAY
    found = examine(live, history)
    assert found.told == [("7", 0, "drifting"), ("20", 0, "drifting"), ("7", 0, "accepted")]
    assert np.flatnonzero(found.masked[4 * DAY :].any(axis=(0, 2))).tolist() == [20]


def test_batches_and_restarts_change_nothing(examine, roads):
    history, live = roads
    live[:300, 7] += 20
    live[50:150, 8], live[100:250, 9], live[260:290] = 0, np.nan, np.nan
    whole = examine(live[:400], history)
    assert len(whole.messages) == 8
    state, parts, messages = whole.examiner.start(whole.snapshots), [], []
    for start, stop in pairwise(range(0, 400, 7)):
        if len(batch := whole.snapshots[start:stop]):
            passed, sent = whole.examiner.advance(state, batch)
            state, parts, messages = decode_state(encode_state(state), HealthState), [*parts, passed], messages + sent
    assert messages == whole.messages
    np.testing.assert_equal(asdict(Snapshots.join(parts)), asdict(whole.passed))


def test_sensors_and_channels_beyond_the_norms_are_judged_by_silence_alone(examine, roads):
    history, live = roads
    wider = np.ones((200, 38, 2))
    wider[:, :36, 0], wider[50:, 7, 0], wider[100:, 37] = live[:200], 0, np.nan
    snapshots = examine(wider).snapshots
    examiner = Examiner(snapshots.layout, HealthNorms.fit(examine(history[:DAY]).snapshots))
    _, messages = examiner.advance(examiner.start(snapshots), snapshots)
    assert [(it.sensor, it.condition) for it in messages] == [("7", "stuck"), ("37", "silent")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (3 * DAY, 1), (3 * DAY, 3)])
def test_the_least_of_histories_is_enough(examine, shape):
    history = np.random.default_rng(0).normal(size=shape)
    history[:, 2:] = np.nan
    assert examine(np.random.default_rng(1).normal(size=(DAY, shape[1])), history).told == []


def test_sensors_that_fall_to_zero_together_are_an_outage_and_are_not_masked(examine, roads):
    history, live = roads
    live[100:200, 7], live[101:200, 8], live[150:250, 20] = 0, 0, 0
    found = examine(live[:300], history)
    assert found.told == [("20", 150, "stuck"), ("20", 150, "recovered")]
    assert not found.masked[:, 7:9].any()


def test_a_feed_that_freezes_is_one_alert(examine, roads):
    history, live = (np.nan_to_num(speed[:, :6], nan=60) for speed in roads)
    live[100:400] = live[99]
    found = examine(live[:450], history)
    assert found.told == [("*", 100, "silent"), ("*", 100, "recovered")]
    assert found.masked[110:400].all()
