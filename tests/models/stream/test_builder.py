from fractions import Fraction

import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_array_equal

from nodewake.models.stream.builder import SnapshotBuilder
from nodewake.models.stream.readings import Progress, Readings
from nodewake.models.stream.rehearsal import rehearse
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.timing import TimingSettings

NAN, INF = np.nan, np.inf
BACKLOG = frozenset({0})


def steady(stream, until_s=50, **options):
    """A live stream whose sensors have all reported on every tick so far."""
    running = stream(**options)
    for seconds in range(0, until_s + 1, 10):
        running.send_tick(seconds, wait_s=10)
    assert running.closed[-1] == until_s
    return running


def test_a_snapshot_holds_the_past_with_mask_and_age(stream):
    done = stream().send((0, 0, 1), (4, 1, 2), (7, 1, 3), (10, 0, 0), (11, 0, 5), (50, 2, 6), ended=True)
    assert done.closed == [0, 10, 20, 50]
    snapshots = done.snapshots
    assert_array_equal(snapshots.value[..., 0], [[1, NAN, NAN], [0, 3, NAN], [5, 3, NAN], [5, 3, 6]])
    assert_array_equal(snapshots.fresh[..., 0], [[1, 0, 0], [1, 1, 0], [1, 0, 0], [0, 0, 1]])
    assert_array_equal(snapshots.age_s[..., 0], [[0, INF, INF], [0, 3, INF], [9, 13, INF], [39, 43, 0]])


def test_a_stamp_within_a_millisecond_is_on_the_tick(stream):
    done = stream(tick_s=Fraction(1, 30)).send((0.033, 0, 1), (0.034, 1, 1), (0.035, 2, 1), ended=True)
    assert done.closed == [0.033333, 0.066667]
    assert_array_equal(done.snapshots.age_s[0, :, 0], [0, 0, INF])


def test_a_complete_tick_closes_at_once(stream):
    running = steady(stream).send_tick(60, [0, 1])
    assert running.closed[-1] == 50
    assert running.send_tick(60, [2]).closed[-1] == 60


def test_an_incomplete_tick_waits_out_the_lateness_and_holds_up_the_next(stream):
    running = steady(stream).send_tick(60, [0, 1]).send_tick(70)
    assert running.closed[-1] == 50
    assert running.send_tick(80).closed[-3:] == [60, 70, 80]
    assert running.send((60, 2, 9)).late == [(60, 2, 9)]


def test_a_dead_sensor_stops_holding_up_ticks(stream):
    running = steady(stream, max_gap_s=40)
    for seconds in range(60, 121, 10):
        running.send_tick(seconds, [0, 1], wait_s=10)
    assert running.closed[-1] == 120


def test_a_channel_that_a_sensor_never_uses_holds_up_nothing(stream):
    running = stream(sensors=2, channels=2)
    for seconds in range(0, 51, 10):
        running.send((seconds, 0, 1, 1), (seconds, 1, 1, NAN))
    assert running.closed[-1] == 50


def test_silence_closes_a_tick_only_once_the_source_is_drained(stream):
    running = steady(stream).send_tick(60, [0], wait_s=10)
    assert running.send(wait_s=14).closed[-1] == 50
    assert running.send(wait_s=100, unread=BACKLOG).closed[-1] == 50
    assert running.send().closed[-1] == 60


def test_silence_makes_nothing_late_that_follows_it(stream):
    running = steady(stream).send(wait_s=1000)
    for sensor in range(3):  # a link comes back and sends what it had kept
        running.send_tick(60, [sensor], wait_s=1)
    assert running.closed[-1] == 60
    assert not running.late


def test_ticks_go_on_closing_when_most_sensors_die(stream):
    running = steady(stream, sensors=9)
    for seconds in range(60, 101, 10):
        running.send_tick(seconds, [0], wait_s=10)
    assert running.closed[-1] == 80


def test_a_backlog_does_not_pile_up_when_most_sensors_die(stream):
    running = steady(stream).send(*((seconds, 0, 1) for seconds in range(60, 20_000, 10)), unread=BACKLOG)
    assert len(running.state.pending) < 5


def test_a_backlog_in_one_partition_makes_nothing_late(stream):
    running, both = stream(), {"partitions": (0, 1)}
    for seconds in range(0, 200, 10):
        running.send_tick(seconds, [0, 1], wait_s=10, unread=frozenset({1}), **both)
    assert running.closed == []
    for seconds in range(0, 200, 10):
        running.send_tick(seconds, [2], wait_s=10, partition=1, unread=frozenset({1}), **both)
    assert not running.late
    assert running.closed[-1] >= 150


def test_an_idle_partition_holds_up_nothing(stream):
    running = stream(sensors=4)
    for seconds in range(0, 101, 10):
        running.send_tick(seconds, [0, 1, 2], wait_s=1, partitions=(0, 1))
    assert running.closed[-1] == 80


def test_a_fast_sender_may_fill_partitions_in_turns(stream):
    running = stream()
    for start in range(0, 600, 200):
        for partition, sensors in ((0, [0, 1]), (1, [2])):
            records = [(seconds, sensor, 1) for seconds in range(start, start + 200, 10) for sensor in sensors]
            running.send(*records, partition=partition, partitions=(0, 1), wait_s=0.1)
    assert not running.late
    assert running.closed[-1] == 590


@pytest.mark.parametrize("sensors", [1, 2, 5])
@pytest.mark.parametrize("ahead_s", [30, 86_400])
def test_one_stamp_from_the_future_moves_nothing(stream, sensors, ahead_s):
    running = steady(stream, sensors=sensors).send((50 + ahead_s, 0, 7)).send(wait_s=9)
    assert running.send_tick(60).closed[-1] == 60
    assert not running.late


def test_a_sensor_whose_clock_runs_ahead_moves_nothing(stream):
    running = steady(stream, sensors=5)
    for seconds in range(60, 300, 10):
        running.send((seconds + 3600, 0, 7), wait_s=5).send_tick(seconds, [1, 2, 3, 4], wait_s=5)
    assert not running.late
    assert 270 <= running.closed[-1] <= 290


@pytest.mark.parametrize(("lateness_s", "clock_s", "wait_s"), [(15, 1e6, 1), (5, 1e6, 1), (5, 0, 9)])
def test_one_frame_from_the_future_makes_nothing_late(stream, lateness_s, clock_s, wait_s):
    running = steady(stream, lateness_s=lateness_s, clock_s=clock_s).send_tick(3660).send(wait_s=wait_s)
    assert running.send_tick(60).closed[-1] == 60
    assert not running.late


def test_a_wrong_clock_that_reports_alone_moves_nothing_past_the_wall_clock(stream):
    running = stream(sensors=8, clock_s=0)
    for seconds in range(0, 100, 10):
        running.send((seconds + 3600, 0, 7), wait_s=10)
    for seconds in range(100, 200, 10):
        running.send_tick(seconds, range(1, 8), wait_s=10)
    assert not running.late
    assert running.closed[0] == 100


def test_a_reading_with_no_value_makes_no_snapshot(stream):
    assert stream().send((0, 0, 1), (10, 0, NAN), ended=True).closed == [0]


def test_a_jump_counts_once_most_sensors_confirm_it(stream):
    running = steady(stream, sensors=5).send_tick(60, [0]).send_tick(9000, [0, 1])
    assert running.closed[-1] == 50
    assert running.send_tick(9000, [2]).closed[-1] == 60


def test_a_long_gap_starts_afresh(stream):
    done = stream(max_gap_s=30).send((0, 0, 1), (20, 1, 2), (45, 2, 3), (60, 1, 4), ended=True)
    assert done.snapshots.restart.tolist() == [True, False, True, False]
    assert_array_equal(done.snapshots.value[2:, :, 0], [[NAN, NAN, 3], [NAN, 4, 3]])


def test_a_switch_never_expires_nor_holds_up_a_tick_nor_ends_a_silence(stream):
    running = stream(max_gap_s=30, switches=("2",)).send((0, 2, 1))
    for seconds in range(0, 51, 10):
        running.send_tick(seconds, [0, 1])
    assert running.closed[-1] == 50
    snapshots = running.send((70, 2, 0), (90, 0, 5), ended=True).snapshots
    assert snapshots.restart[-2:].tolist() == [False, True]
    assert_array_equal(snapshots.value[-1, :, 0], [5, NAN, 0])


@pytest.mark.parametrize("values", [(1, 2, 2), (2, 1, 2), (2, 2, 1)])
def test_a_conflict_has_the_same_loser_in_any_order(stream, values):
    done = stream().send(*((0, 0, value) for value in values), ended=True)
    assert done.snapshots.value[0, 0, 0] == 1
    assert done.conflicts == [(0, 0, 2)]


def test_channels_may_arrive_in_separate_records(stream):
    done = stream(channels=2).send((0, 0, NAN, 2), (0, 0, 1, NAN), (0, 0, 1, 2), ended=True)
    assert done.snapshots.value[0, 0].tolist() == [1, 2]
    assert not done.conflicts


def test_after_its_tick_has_closed_a_duplicate_is_still_one_and_so_is_a_conflict(stream):
    running = steady(stream).send((50, 0, 1), (40, 1, 1), (50, 1, 2))
    assert (running.late, running.conflicts) == ([], [(50, 1, 2)])


@pytest.mark.parametrize("batch", [1, 7, 1000])
def test_the_tick_is_inferred_in_the_stream(stream, batch):
    records = [(frame / 30, sensor, 1) for frame in range(40) for sensor in range(3) if (frame + sensor) % 7]
    running = stream(tick_s=None, lateness_s=None)
    for start in range(0, len(records), batch):
        running.send(*records[start : start + batch])
    assert running.state.tick_s == Fraction(1, 30)
    assert len(running.send(ended=True).closed) == 40


def test_a_gap_too_long_for_an_integer_is_never_reached(stream):
    done = steady(stream, max_gap_s=1e30).send_tick(10**6, ended=True)
    assert done.snapshots.restart.tolist() == [True] + [False] * 6


def test_readings_of_another_type_or_order_compile_nothing():
    layout = Layout(("a", "b"), ("x", "y"))
    expected, builder = rehearse(layout), SnapshotBuilder(layout, TimingSettings(Fraction(1)))
    zeros, value = np.broadcast_to(np.int32(0), 2), np.ones((2, 2), order="F")
    readings = Readings(zeros, np.arange(2, dtype=np.int16), value, zeros, zeros)
    with event.install_recorder("numba:compiler_lock") as compiling:
        (snapshots,) = builder.add(builder.start(), readings, Progress(0, ended=True))
    assert compiling.buffer == []
    assert_array_equal(snapshots.value, expected.value, strict=True)
