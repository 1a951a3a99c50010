from fractions import Fraction

import numpy as np
import pytest

from nodewake.models.stream.snapshots import Lull

FRAME_S = Fraction(1, 30)


def noise(ticks, sensors=20, dropped=0.0):
    random = np.random.default_rng(ticks)
    return np.where(random.random((ticks, sensors)) < dropped, np.nan, random.normal(size=(ticks, sensors)))


@pytest.mark.parametrize("history", [None, noise(500)])
def test_a_silent_sensor_fires_once_and_resolves_when_it_is_heard(examine, history):
    live = noise(400)
    live[100:300, 3] = np.nan
    found = examine(live, history)
    assert found.told == [("3", 100, "silent"), ("3", 100, "recovered")]
    assert [(it.revision, it.status) for it in found.messages] == [(1, "firing"), (2, "resolved")]
    assert [it.duration_s for it in found.messages] == [None, 200 * 300]
    assert np.flatnonzero(np.isinf(found.passed.age_s[:, 3])).tolist() == list(range(112, 300))


@pytest.mark.parametrize("history", [None, noise(500), noise(500, dropped=0.7)])
def test_readings_dropped_at_random_are_no_silence_but_do_not_hide_one(examine, history):
    live = noise(2000, dropped=0.7)
    live[1800:, 3] = np.nan
    assert [(sensor, what) for sensor, _, what in examine(live, history).told] == [("3", "silent")]


@pytest.mark.parametrize("hourly", [1, 15])
@pytest.mark.parametrize("trained", [False, True])
def test_sensors_that_report_hourly_are_not_silent(examine, hourly, trained):
    live = noise(1000)
    live[np.arange(1000) % 12 > 0, :hourly] = np.nan
    assert examine(live, live if trained else None).told == []


@pytest.mark.parametrize("gone", [20, 12])
def test_a_feed_that_goes_quiet_and_straggles_back_is_one_alert_each_time(examine, gone):
    live = noise(900)
    for sensor in range(gone):
        live[100 : 200 + sensor // 2, sensor] = live[600:700, sensor] = np.nan
    told = [("*", onset, what) for onset in (100, 600) for what in ("silent", "recovered")]
    assert examine(live, noise(500)).told == told


@pytest.mark.parametrize("batch", [1, 7, 400])
def test_an_alert_lasts_until_the_snapshot_that_ends_it_whatever_the_batches(examine, batch):
    live = noise(400)
    live[100:130, 3] = live[200:250] = live[300:, 4] = np.nan
    found = examine(live)
    state, messages = found.examiner.start(found.snapshots), []
    for start in range(0, len(found.snapshots), batch):
        messages += found.examiner.advance(state, found.snapshots[start : start + batch])[1]
    messages += state.abandon(state.time_us + 300 * 10**6)
    ended = [(it.sensor, it.duration_s / 300) for it in messages if it.outcome]
    assert ended == [("3", 30), ("*", 50), ("4", 100)]


def test_a_sensor_that_does_not_return_with_the_feed_gets_its_own_alert(examine):
    live = noise(300)
    live[100:200, :15] = live[100:, 3] = np.nan
    assert examine(live).told == [("*", 100, "silent"), ("*", 100, "recovered"), ("3", 100, "silent")]


def test_a_sensor_that_dies_while_most_are_gone_gets_its_own_alert(examine):
    live = noise(300)
    live[100:, :15] = live[200:, 17] = np.nan
    assert examine(live).told == [("*", 100, "silent"), ("17", 200, "silent")]


@pytest.mark.parametrize(("frames", "alerts"), [(18, 0), (60, 2)])
def test_a_recorder_that_sends_bursts_is_soon_known_for_it(examine, frames, alerts):
    live = noise(40_000, sensors=5, dropped=0.03)
    live[np.arange(len(live)) % 2000 >= frames] = np.nan
    assert len(examine(live, tick_s=FRAME_S).messages) == 2 * alerts


def test_a_fast_sensor_has_five_seconds_and_a_switch_for_ever(examine):
    live = noise(1000, sensors=9)
    live[100:200, 7] = live[500:, 8] = live[60:, :6] = np.nan
    assert examine(live, tick_s=FRAME_S, switches=tuple("012345")).told == [("8", 500, "silent")]


def test_a_feed_that_arrives_in_batches_is_taken_for_quiet_only_once(examine):
    found = examine(noise(600), noise(500))
    examiner, snapshots, messages = found.examiner, found.snapshots, []
    state = examiner.start(snapshots)
    for stop in range(50, 601, 50):
        messages += examiner.advance(state, snapshots[stop - 50 : stop])[1]
        messages += examiner.wait(state, Lull(snapshots.tick_s, stop - 1, stop + 50))
    assert [it.status for it in messages] == ["firing", "resolved"]
    assert examiner.wait(state, Lull(snapshots.tick_s, 598, 800)) == []  # out of step with the snapshots
    assert [it.onset_us for it in examiner.wait(state, Lull(snapshots.tick_s, 599, 800))] == [600 * 300 * 10**6]
