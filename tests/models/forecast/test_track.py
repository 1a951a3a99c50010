from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.track import MIN_TICKS, USUAL_TICKS, Track, ticks_to_keep
from nodewake.models.stream.snapshots import Layout, Snapshots

LAYOUT, HORIZON, LENGTH, TICK_S = Layout(("a", "b", "c"), ("speed", "wind_deg")), 3, 8, Fraction(300)
ALL = np.ones(3, bool)


def stream(ticks):
    random, tick = np.random.default_rng(len(ticks)), np.array(sorted(ticks))
    value = random.uniform(-180, 180, (len(tick), *LAYOUT.shape)).astype(np.float32)
    ahead = random.uniform(-180, 180, (*value.shape, HORIZON)).astype(np.float32)
    snapshots = Snapshots(LAYOUT, TICK_S, tick, tick < 0, value, random.random(value.shape) < 0.8, 0 * value)
    return snapshots, Forecasts(LAYOUT, TICK_S, tick, ahead, ahead - 1, ahead + 1)


def part(forecasts, rows, sensors=ALL):
    bounds = (forecasts.value, forecasts.low, forecasts.high)
    kept = (np.where(sensors[:, None, None], it[rows], np.nan) for it in bounds)
    return Forecasts(LAYOUT, TICK_S, forecasts.issued[rows], *kept)


@example({100, 101, 115, 118, 124}, 1, 3, 0)
@given(st.sets(st.integers(100, 130), min_size=1), st.integers(1, 12), st.integers(1, HORIZON), st.integers(0, 1))
def test_the_score_is_that_of_a_plain_loop_whatever_the_batches(ticks, batch, ahead, channel):
    (snapshots, forecasts), track = stream(ticks), Track.empty(LAYOUT, HORIZON, LENGTH)
    for start in range(0, len(ticks), batch):
        track.add_snapshots(snapshots[start : start + batch])
        track.add_forecasts(part(forecasts, slice(start, start + batch)))

    rows = {tick: row for row, tick in enumerate(sorted(ticks)) if tick > max(ticks) - LENGTH}
    errors = [
        np.array([forecasts.value[then, sensor, channel, ahead - 1], snapshots.value[then, sensor, channel]])
        - snapshots.value[row, sensor, channel]
        for tick, row in rows.items()
        for sensor in (0, 2)
        if (then := rows.get(tick - ahead)) is not None and snapshots.fresh[row, sensor, channel]
    ]
    score = track.outcomes(ahead, channel).score(np.array([True, False, True]))
    if errors:
        sizes = np.minimum(np.abs(errors), 360 - np.abs(errors)) if channel else np.abs(errors)
        assert (score.model, score.last_value, score.readings) == pytest.approx([*sizes.mean(0), len(errors)], abs=1e-3)
    else:
        assert score is None
    np.testing.assert_array_equal(track.now(channel), snapshots.value[-1, :, channel])
    np.testing.assert_array_equal(track.latest[2], forecasts.high[-1])


def test_forecasts_may_come_in_parts_again_and_out_of_order():
    (_, forecasts), track = stream({7, 8}), Track.empty(LAYOUT, HORIZON, LENGTH)
    first = np.array([True, False, False])
    for rows, sensors in (([1], first), ([0], ALL), ([0], first)):
        track.add_forecasts(part(forecasts, rows, sensors))
    assert track.issued[:, 0].tolist() == [8, 7, 7]
    np.testing.assert_array_equal(track.latest[0], [forecasts.value[1, 0], *forecasts.value[0, 1:]])
    np.testing.assert_array_equal(
        track.forecasts_of(np.array([9, 10, 11]), 2, 1, 0), [forecasts.value[0, 1, 0, 1], np.nan, np.nan]
    )


def test_an_empty_track_has_nothing_to_show():
    track = Track.empty(LAYOUT, HORIZON, LENGTH)
    assert (len(track.ticks), track.outcomes(1, 0).score(ALL)) == (0, None)
    assert np.isnan(track.now(0)).all()


def test_a_large_network_keeps_fewer_ticks():
    large = Layout(tuple(map(str, range(20_000))), ("speed",))
    length = ticks_to_keep(large, 12, 2**27)
    assert MIN_TICKS < length < USUAL_TICKS == ticks_to_keep(LAYOUT, 12, 2**27)
    track = Track.empty(large, 12, length)
    assert sum(ring.rows.nbytes for ring in (track.read, track.held, track.forecast)) <= 2**27


def test_a_start_afresh_on_older_readings_replaces_what_is_kept():
    track = Track.empty(LAYOUT, HORIZON, LENGTH)
    for snapshots, forecasts in (stream(range(500, 520)), stream(range(100, 103))):
        track.add_snapshots(snapshots)
        track.add_forecasts(forecasts)
    assert track.ticks.tolist() == [100, 101, 102]
    np.testing.assert_array_equal(track.latest[0], forecasts.value[-1])
