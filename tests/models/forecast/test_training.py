from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch

from nodewake.models.errors import InputError
from nodewake.models.forecast import training
from nodewake.models.forecast.architecture import Architecture, Part
from nodewake.models.forecast.calendar import is_weekend
from nodewake.models.forecast.descent import Descent
from nodewake.models.forecast.similarity import similar_sensors
from nodewake.models.forecast.windows import Windows
from nodewake.models.forecast.worker import Worker

START = 6_000_000


def walk(ticks, *shape):
    return START + np.arange(ticks), 50 + np.random.default_rng(0).normal(size=(ticks, *shape)).cumsum(0)


def test_validation_is_what_the_stream_would_score(hold, train_briefly, monkeypatch):
    monkeypatch.setattr(training, "MIN_STEPS", 20)
    monkeypatch.setattr(training, "EPOCHS", 1)
    tick, readings = walk(400, 20)
    readings = readings + np.random.default_rng(1).normal(0, 10, readings.shape)
    history = hold(tick, readings)
    forecaster, validation = train_briefly(history, horizon=2, spent=lambda: 0)
    value = Worker.of(forecaster).advance(None, history[300:])[1].value[:, :, 0]
    for ahead in (1, 2):
        issued, came = slice(-validation.snapshots, -ahead), readings[ahead - validation.snapshots :]
        assert validation.last_value_mae[0, ahead - 1] == pytest.approx(
            np.abs(readings[issued] - came).mean(), rel=1e-4
        )
        assert validation.mae[0, ahead - 1] == pytest.approx(
            np.abs(value[issued, :, ahead - 1] - came).mean(), rel=0.01
        )
    assert (validation.mae < validation.last_value_mae).all()


def test_validation_reports_the_coverage(trained):
    assert trained[1].coverage == pytest.approx(0.9, abs=0.03)
    assert not trained[1].no_better


def test_targets_are_fresh_readings_on_the_very_tick(forecaster, hold, live):
    rows = [0, 1, 2, 5, 6]
    speed = np.tile(np.array(rows, float)[:, None] + 50, 36)
    speed[2, 0] = np.nan
    history, scaling = hold(live[0][rows], speed), forecaster.encoder.scaling
    level = torch.tensor(np.where(history.fresh, scaling.level(history.value), np.nan))
    windows = Windows(history, level, forecaster.encoder)
    assert windows.at(np.array([[3, 1], [4, 2]]), skipped=1).inputs.gap.tolist() == [[4, 0], [1, 1]]
    window = windows.at(np.array([[0], [1], [2], [3]]))
    assert window.inputs.gap.ravel().tolist() == [0, 1, 1, 3]
    assert window.came[0, 0, 0, :, 0].tolist() == [1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0]
    assert window.change[0, 0, 0, :6, 1].numpy() * scaling.scale[1, 0] == pytest.approx([1, 2, 0, 0, 5, 6], abs=1e-4)


@pytest.mark.parametrize("start", [0, 0.7])
@pytest.mark.parametrize("window_cost", [0.005, 0.02])
def test_it_returns_within_the_budget(hold, train_briefly, monkeypatch, start, window_cost):
    clock = [start]

    def charge(owner, name):
        work = getattr(owner, name)

        def charged(*arguments):
            clock[0] += window_cost
            return work(*arguments)

        monkeypatch.setattr(owner, name, charged)

    charge(Windows, "at")
    charge(Descent, "step")
    train_briefly(hold(*walk(600, 2)), members=4, spent=lambda: clock[0])
    assert 0.8 < clock[0] <= 1


def test_with_no_time_left_it_is_the_last_value(hold, train_briefly):
    history = hold(*walk(200, 30))
    forecaster, validation = train_briefly(history, spent=lambda: 1.5)
    np.testing.assert_array_equal(validation.mae, validation.last_value_mae)
    assert validation.no_better == ("c0",)
    forecasts = Worker.of(forecaster).advance(None, history[:3])[1]
    np.testing.assert_allclose(forecasts.value, history.value[:3, ..., None].repeat(12, -1), atol=1e-3)
    assert (forecasts.high - forecasts.low)[..., -1].mean() > 2 * (forecasts.high - forecasts.low)[..., 0].mean()


def test_endless_time_on_little_data_ends_and_does_not_overfit(hold, train_briefly, monkeypatch):
    monkeypatch.setattr(training, "MIN_STEPS", 80)
    tick, noise, reports = START + np.arange(300), np.random.default_rng(0).normal(size=(300, 10)), []
    forecaster, _ = train_briefly(hold(tick[:100], noise[:100]), spent=lambda: 0, report=reports.append)
    assert reports[-1].done == 1
    # Nothing forecasts white noise better than its mean does.
    value = Worker.of(forecaster).advance(None, hold(tick[100:], noise[100:]))[1].value[:-1, :, 0, 0]
    assert np.abs(value - noise[101:]).mean() < 1.05 * np.abs(noise[101:]).mean()


@pytest.mark.parametrize("tick_s", [Fraction(1, 30), Fraction(7), Fraction(3600)])
def test_awkward_channels_at_any_tick(hold, train_briefly, tick_s):
    random = np.random.default_rng(0)
    tick = START + np.sort(random.choice(900, 600, replace=False))
    readings = random.normal(size=(600, 20, 3)) * [1, 1e4, 0] + [0, 1e6, 0]
    readings[:, 1] = 7
    readings[:, 2] = readings[:, :, 2] = np.nan
    readings[random.random(readings.shape) < 0.5] = np.nan
    readings[100, 0, 0] = 1e30
    history = hold(tick, readings, tick_s)
    forecaster, validation = train_briefly(history, horizon=3, looks=80, timezone="Europe/Berlin")
    assert (validation.mae[:2].mean(1) < 0.95 * validation.last_value_mae[:2].mean(1)).all()
    assert np.isnan(validation.mae[2]).all()
    forecasts = Worker.of(forecaster).advance(None, history[-20:])[1]
    assert np.isfinite([forecasts.low, forecasts.high]).all()
    assert ((forecasts.low <= forecasts.value) & (forecasts.value <= forecasts.high)).all()
    assert forecasts.value[:, 1, :2] == pytest.approx(7, rel=1e-3)


def test_the_same_seed_gives_the_same_model_even_of_one_sensor(hold, train_briefly):
    history = hold(*walk(100, 1))
    first, second, third = (train_briefly(history, seed=seed, looks=20)[0].id for seed in (1, 1, 2))
    assert first == second != third


def test_too_little_history_says_how_much_is_needed(hold, train_briefly):
    with pytest.raises(InputError, match=r"at least 54 ticks .* has 53"):
        train_briefly(hold(*walk(53, 2)))
    assert np.isfinite(train_briefly(hold(*walk(54, 2)))[1].mae).all()


def test_a_tick_far_too_short_is_refused(hold, train_briefly):
    tick, readings = walk(100, 2)
    with pytest.raises(InputError, match="longer tick"):
        train_briefly(hold(tick * 20, readings))


def test_the_learned_graph_joins_sensors_that_move_together():
    torch.manual_seed(0)
    level = (torch.randn(500, 3, 1).repeat(1, 2, 1) + 0.3 * torch.randn(500, 6, 1)) / 3
    graph = similar_sensors(level, in_time=lambda: True)
    strong = graph.weight > 0.5
    assert sorted(zip(graph.target[strong], graph.source[strong], strict=True)) == [(n, (n + 3) % 6) for n in range(6)]


def seasons(days):
    """Hourly load whose evening peak comes a little earlier every day."""
    hour = np.arange(24 * days)
    peak = 30 * np.exp(-np.square((hour % 24 - 20 + hour / 24 / 12) / 2))
    return 480_000 + hour, (100 + peak)[:, None] * [1, 2, 3] + np.random.default_rng(0).normal(size=(len(hour), 3))


@pytest.mark.parametrize("horizon", [3, 24])
def test_it_follows_the_season_up_to_a_day_ahead(hold, train_briefly, horizon):
    tick, load = seasons(days=90)
    history, live = (hold(tick[rows], load[rows], Fraction(3600)) for rows in np.s_[: 60 * 24, 60 * 24 :])
    errors = []
    for without in ((), (Part.RECENT,)):
        architecture = Architecture(32, 16, 8, 8, without)
        forecaster, _ = train_briefly(history, horizon=horizon, looks=200, architecture=architecture)
        value = Worker.of(forecaster).advance(None, live[-10 * 24 :])[1].value[5 * 24 : -horizon, :, 0]
        came = np.lib.stride_tricks.sliding_window_view(load[1 - 5 * 24 :], horizon, axis=0)
        errors.append(np.abs(value - came).mean())
    assert errors[0] < 0.7 * errors[1]


def test_further_members_learn_from_the_held_out_end_too(hold, train_briefly, monkeypatch):
    monkeypatch.setattr(training, "MIN_STEPS", 20)
    lengths, begin = [], Descent.__init__
    monkeypatch.setattr(Descent, "__init__", lambda *given: (lengths.append(len(given[2].history)), begin(*given))[1])
    history = hold(START + np.arange(100), np.random.default_rng(0).normal(size=(100, 4)))
    forecaster, _ = train_briefly(history, members=3, spent=lambda: 0)
    assert lengths == [76, 100, 100]
    each = [
        Worker.of(replace(forecaster, members=[member])).advance(None, history[:5])[1].value
        for member in forecaster.members
    ]
    assert len({value.tobytes() for value in each}) == 3
    np.testing.assert_allclose(Worker.of(forecaster).advance(None, history[:5])[1].value, np.mean(each, 0), atol=1e-5)


def test_a_tick_of_a_day_knows_its_weekends(hold, train_briefly):
    day = 20_000 + np.arange(500)
    load = 100 - 20 * is_weekend(day)[:, None] + np.random.default_rng(0).normal(size=(500, 3))
    _, validation = train_briefly(hold(day, load, Fraction(86_400)), horizon=3, looks=200)
    assert validation.mae.max() < 2
