from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.models.forecast.forecasts import ForecastState
from nodewake.models.forecast.roads import TICKS_PER_DAY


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
    return bands(forecaster.advance(None, ragged)[1])


@pytest.fixture(scope="module")
def streamed(forecaster, hold, live):
    return forecaster.advance(None, hold(*live))


@settings(max_examples=10)
@given(st.lists(st.integers(0, 24), max_size=8))
def test_batches_and_checkpoints_change_no_bit(forecaster, ragged, whole, cuts):
    state, parts, cuts = None, [], sorted(cuts)
    for start, stop in zip([0, *cuts], [*cuts, len(ragged)], strict=True):
        state, forecasts = forecaster.advance(state, ragged[start:stop])
        state = decode_state(encode_state(state), ForecastState)
        parts.append(bands(forecasts))
    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_later_readings_change_no_forecast(forecaster, ragged, whole):
    value = ragged.value.copy()
    value[10:] /= 2
    changed = bands(forecaster.advance(None, replace(ragged, value=value))[1])
    np.testing.assert_array_equal(changed[:10], whole[:10])
    assert not np.array_equal(changed[10], whole[10])


def test_the_state_is_carried_until_a_restart(forecaster, ragged, whole):
    restart = np.flatnonzero(ragged.restart)[1]
    np.testing.assert_array_equal(bands(forecaster.advance(None, ragged[restart:])[1]), whole[restart:])
    assert not np.array_equal(bands(forecaster.advance(None, ragged[4:5])[1]), whole[4:5])


def test_the_gap_matters(forecaster, ragged):
    state, _ = forecaster.advance(None, ragged[:4])
    soon, late = (forecaster.advance(replace(state, tick=state.tick - n), ragged[4:5])[1].value for n in (0, 20))
    assert np.abs(soon - late).max() > 0.01


def test_another_models_state_starts_afresh(forecaster, ragged):
    foreign = ForecastState("other", int(ragged.tick[3]), np.ones((2, 2), np.float32))
    found, expected = (bands(forecaster.advance(state, ragged[4:6])[1]) for state in (foreign, None))
    np.testing.assert_array_equal(found, expected)


def test_a_sensor_never_heard_gets_a_plausible_forecast(whole):
    assert whole.dtype == np.float32
    assert np.isfinite(whole).all()
    assert (np.diff(whole, axis=1) >= 0).all()
    assert 10 < whole[:, 1, 3].min() < whole[:, 1, 3].max() < 80


@pytest.mark.parametrize("absurd", [1e30, -3.4e38, np.inf])
def test_an_absurd_reading_is_forgotten(forecaster, hold, live, streamed, absurd):
    tick, speed = live[0][:150], live[1][:150].copy()
    speed[5, 7] = absurd
    found = bands(forecaster.advance(None, hold(tick, speed))[1])
    assert np.isfinite(found).all()
    assert (np.diff(found, axis=1) >= 0).all()
    np.testing.assert_allclose(found[-1], bands(streamed[1])[149], atol=0.05)


def test_far_from_its_history_it_repeats_the_last_value(forecaster, hold, live):
    snapshots = hold(live[0][:5], np.full((5, 36), 500.0))
    assert forecaster.advance(None, snapshots)[1].value == pytest.approx(500, abs=0.5)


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
    warmed = forecaster.advance(None, hold(*live)[-TICKS_PER_DAY - 24 :])[1]
    truth = truth_ahead(live[1])[-TICKS_PER_DAY:]
    old, young = (mae(each.value[-TICKS_PER_DAY:], truth) for each in (forecasts, warmed))
    assert old == pytest.approx(young, rel=0.01)
    assert np.abs(state.hidden[:, : forecaster.network.architecture.hidden]).max() <= 1
