from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.models.forecast.roads import TICKS_PER_DAY
from nodewake.models.forecast.state import ForecastState
from nodewake.models.forecast.worker import Worker


def bands(forecasts):
    return np.stack([forecasts.low, forecasts.value, forecasts.high], axis=1)


def truth_ahead(speed, horizon=12):
    """[time, sensor, 1, horizon]"""
    padded = np.vstack([speed[1:], np.full((horizon, speed.shape[1]), np.nan)])
    return np.lib.stride_tricks.sliding_window_view(padded, horizon, axis=0)[:, :, None]


def mae(forecast, truth):
    return np.nanmean(np.abs(forecast - truth), axis=(0, 1, 2))


@pytest.fixture(scope="module")
def ragged(hold, live):
    """A morning with skipped ticks, a restart, and a sensor that is never heard."""
    rows = np.r_[80:88, 91, 93, 120:126, 200:208]
    speed = live[1][rows]
    speed[:, 3] = np.nan
    return hold(live[0][rows], speed)


@pytest.fixture(scope="module")
def whole(forecaster, ragged):
    return bands(Worker.of(forecaster).advance(None, ragged)[1])


@pytest.fixture(scope="module")
def streamed(forecaster, hold, live):
    return Worker.of(forecaster).advance(None, hold(*live))


@settings(max_examples=10)
@given(st.lists(st.integers(0, 24), max_size=8))
def test_batches_and_checkpoints_change_no_bit(forecaster, ragged, whole, cuts):
    state, parts, cuts = None, [], sorted(cuts)
    for start, stop in zip([0, *cuts], [*cuts, len(ragged)], strict=True):
        state, forecasts = Worker.of(forecaster).advance(state, ragged[start:stop])
        state = decode_state(encode_state(state), ForecastState)
        parts.append(bands(forecasts))
    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_later_readings_change_no_forecast(forecaster, ragged, whole):
    value = ragged.value.copy()
    value[10:] /= 2
    changed = bands(Worker.of(forecaster).advance(None, replace(ragged, value=value))[1])
    np.testing.assert_array_equal(changed[:10], whole[:10])
    assert not np.array_equal(changed[10], whole[10])


def test_the_state_is_carried_until_a_restart(forecaster, ragged, whole):
    restart = np.flatnonzero(ragged.restart)[1]
    for row, afresh in {restart: True, 4: False}.items():
        state = Worker.of(forecaster).advance(None, ragged[:row])[0]
        blank = replace(state, hidden=0 * np.asarray(state.hidden))
        assert np.array_equal(bands(Worker.of(forecaster).advance(blank, ragged[row:])[1]), whole[row:]) == afresh


def test_the_gap_matters(forecaster, ragged):
    state, _ = Worker.of(forecaster).advance(None, ragged[:4])
    soon, late = (
        Worker.of(forecaster).advance(replace(deepcopy(state), tick=state.tick - n), ragged[4:5])[1].value
        for n in (0, 20)
    )
    assert np.abs(soon - late).max() > 0.01


def test_another_models_state_starts_afresh(forecaster, ragged):
    foreign = ForecastState("other", int(ragged.tick[3]), np.ones((2, 2), np.float32))
    found, expected = (bands(Worker.of(forecaster).advance(state, ragged[4:6])[1]) for state in (foreign, None))
    np.testing.assert_array_equal(found, expected)


def test_a_sensor_never_heard_gets_a_plausible_forecast(whole):
    assert whole.dtype == np.float32
    assert np.isfinite(whole).all()
    assert (np.diff(whole, axis=1) >= 0).all()
    assert 10 < whole[:, 1, 3].min() < whole[:, 1, 3].max() < 80


@pytest.mark.parametrize("absurd", [1e30, -3.4e38, np.inf])
def test_an_absurd_reading_is_forgotten(forecaster, hold, live, streamed, absurd):
    tick, speed = live[0][:300], live[1][:300].copy()
    speed[5, 7] = absurd
    found = bands(Worker.of(forecaster).advance(None, hold(tick, speed))[1])
    assert np.isfinite(found).all()
    assert (np.diff(found, axis=1) >= 0).all()
    np.testing.assert_allclose(found[149, 1], streamed[1].value[149], atol=0.05)
    np.testing.assert_allclose(found[280:, 1], streamed[1].value[280:300], atol=1)  # nor is it repeated a day later


def test_far_from_its_history_it_repeats_the_last_value(forecaster, hold, live):
    snapshots = hold(live[0][:5], np.full((5, 36), 500.0))
    assert Worker.of(forecaster).advance(None, snapshots)[1].value == pytest.approx(500, abs=0.5)


def test_it_beats_the_last_value_on_days_it_never_saw(hold, live, streamed):
    truth = truth_ahead(live[1])
    ratio = mae(streamed[1].value, truth) / mae(hold(*live).value[..., None], truth)
    assert (ratio < 0.95).all()
    assert ratio[-1] < 0.7


def test_intervals_cover_nine_in_ten_on_days_it_never_saw(live, streamed):
    truth, forecasts = truth_ahead(live[1]), streamed[1]
    covered = np.mean((forecasts.low <= truth) & (truth <= forecasts.high), axis=(0, 1, 2), where=~np.isnan(truth))
    assert covered == pytest.approx(0.9, abs=0.04)


def test_error_does_not_grow_over_a_long_stream(forecaster, hold, live, streamed):
    state, forecasts = streamed
    before, after = hold(*live)[: -TICKS_PER_DAY - 24], hold(*live)[-TICKS_PER_DAY - 24 :]
    warmed = Worker.of(forecaster).advance(
        replace(Worker.of(forecaster).advance(None, before)[0], hidden=0 * np.asarray(state.hidden)), after
    )[1]
    truth = truth_ahead(live[1])[-TICKS_PER_DAY:]
    old, young = (mae(each.value[-TICKS_PER_DAY:], truth) for each in (forecasts, warmed))
    assert old == pytest.approx(young, rel=0.01)
    assert np.abs(np.asarray(state.hidden)[..., : forecaster.architecture.hidden]).max() <= 1


def covered(forecasts, truth, among=True):
    inside = (forecasts.low <= truth) & (truth <= forecasts.high)
    return inside[~np.isnan(truth) & among].mean()


def test_intervals_recover_when_the_noise_triples(forecaster, hold, live):
    tick, speed = live[0][:500], live[1][:500]
    speed = np.abs(speed + np.random.default_rng(0).normal(0, 4.5, speed.shape))
    forecasts, row = Worker.of(forecaster).advance(None, hold(tick, speed))[1], np.arange(500)[:, None, None, None]
    assert covered(forecasts, truth_ahead(speed), row < 20) < 0.8
    assert covered(forecasts, truth_ahead(speed), row > 300) == pytest.approx(0.9, abs=0.02)


def test_intervals_widen_for_a_dark_sensor_and_still_hold(forecaster, hold, live, streamed):
    tick, speed, dark = live[0][:288], live[1][:288], np.arange(36) % 5 == 0
    forecasts = Worker.of(forecaster).advance(None, hold(tick, np.where(dark, np.nan, speed)))[1]
    width, usual = ((each.high - each.low)[:288, dark, 0, 0].mean() for each in (forecasts, streamed[1]))
    assert width > 1.1 * usual
    assert covered(forecasts, truth_ahead(speed), dark[:, None, None]) > 0.85


def test_intervals_widen_on_a_kind_of_day_that_training_never_saw(hold, train_briefly, roads):
    workday = np.arange(len(roads.tick)) // TICKS_PER_DAY % 7 < 5
    forecaster, _ = train_briefly(hold(roads.tick[workday], roads.speed_mph[workday, :12]), looks=150)
    night, widths = roads.speed_mph[:24, :12], {}
    for day in (21, 26):
        forecasts = Worker.of(forecaster).advance(None, hold(roads.tick[:24] + day * TICKS_PER_DAY, night))[1]
        widths[day] = (forecasts.high - forecasts.low).mean()
    assert widths[26] > 1.15 * widths[21]


def test_no_speed_is_forecast_below_zero(forecaster, hold, live):
    speed = live[1][:30] * (np.arange(30) < 10)[:, None]
    assert Worker.of(forecaster).advance(None, hold(live[0][:30], speed))[1].low.min() == 0


def test_an_absurd_reading_hardly_moves_the_forecasts_of_other_sensors(forecaster, hold, live, streamed):
    speed, others = live[1][:30].copy(), np.arange(36) != 7
    speed[-1, 7] = 6000
    found = Worker.of(forecaster).advance(None, hold(live[0][:30], speed))[1].value
    np.testing.assert_allclose(found[-1, others], streamed[1].value[29, others], atol=1.5)
