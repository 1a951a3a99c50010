import tracemalloc
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from itertools import product
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from nodewake.models.backtest import scorecard
from nodewake.models.backtest.contest import Contest
from nodewake.models.backtest.findings import duration, findings_of, notes_on
from nodewake.models.backtest.naive import DailyProfile, yesterday
from nodewake.models.backtest.overlap import Overlap
from nodewake.models.backtest.truth import Truth, due
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.timing import Timing

HOUR_S, BERLIN, HORIZON = Fraction(3600), "Europe/Berlin", 3
LAYOUT = Layout(("a", "b", "c"), ("speed", "flow"))
CALENDAR = Calendar(HOUR_S, BERLIN, slots=24, weekdays=tuple(range(7)))


def hours_from(day, count):
    return int(datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(BERLIN)).timestamp()) // 3600 + np.arange(count)


def local(tick):
    return datetime.fromtimestamp(3600 * int(tick), ZoneInfo(BERLIN))


def truth_of(tick, readings):
    """`readings` is [time, sensor, channel], with NaN for none."""
    fresh = ~np.isnan(readings)
    newest = np.maximum.accumulate(fresh * np.arange(len(tick))[:, None, None])
    return Truth(LAYOUT, Timing(HOUR_S, 0, 6 * 3600), CALENDAR, tick, np.take_along_axis(readings, newest, 0), fresh)


def contest_of(truth, profile=None):
    return Contest(truth, Overlap.of([LAYOUT], "value"), HORIZON, profile)


def forecasts_of(tick, value):
    return Forecasts(LAYOUT, HOUR_S, tick, value, value - 1, value + 2)


@pytest.fixture
def ragged():
    random = np.random.default_rng(0)
    tick = hours_from("2026-01-09", 60)[random.random(60) < 0.8]
    readings = random.integers(-3, 4, (len(tick), *LAYOUT.shape)).astype(float)
    readings[random.random(readings.shape) < 0.4] = readings[:5, 0] = np.nan
    return truth_of(tick, readings), random.normal(size=(*readings.shape, HORIZON))


@pytest.mark.parametrize("cells_at_once", [1, 100, 10**6])
def test_the_figures_are_those_of_judging_each_forecast_alone(ragged, monkeypatch, cells_at_once):
    monkeypatch.setattr(scorecard, "CELLS_AT_ONCE", cells_at_once)
    truth, value = ragged
    contest, row_of = contest_of(truth), {tick: row for row, tick in enumerate(truth.tick)}
    for rows in (slice(7), slice(7, None)):
        contest.add("model", forecasts_of(truth.tick[rows], value[rows]))

    judged = []
    for (tick, row), sensor, ahead in product(row_of.items(), range(3), range(HORIZON)):
        then, last = row_of.get(tick + ahead + 1), truth.latest[row, sensor, 1]
        if then is not None and truth.fresh[then, sensor, 1] and not np.isnan(last):
            cell = truth.latest[then, sensor, 1], value[row, sensor, 1, ahead], last
            judged.append((ahead, sensor, local(tick + ahead + 1).hour, *cell))
    ahead, sensor, hour, true, forecast, last = np.array(judged).T
    for view, keys in {"by_horizon": ahead, "by_sensor": sensor, "by_hour": hour}.items():
        model, naive = (getattr(contest.cards[name], view) for name in ("model", "last value"))
        assert all((getattr(card, view).count == model.count).all() for card in contest.cards.values())
        for key in np.unique(keys):
            at, place = keys == key, (int(key), 1)
            error = (forecast - true)[at]
            assert model.count[place] == at.sum()
            assert model.mae[place] == pytest.approx(abs(error).mean())
            assert model.rmse[place] == pytest.approx(np.sqrt((error**2).mean()))
            assert model.bias[place] == pytest.approx(error.mean())
            assert model.coverage[place] == pytest.approx(((error <= 1) & (error >= -2)).mean())
            assert model.width[place] == pytest.approx(3)
            assert naive.mae[place] == pytest.approx(abs(last - true)[at].mean())
    nonzero = true != 0
    assert contest.models["model"].overall.mape[1] == pytest.approx(
        abs((forecast - true)[nonzero] / true[nonzero]).mean()
    )


@pytest.mark.parametrize("start", ["2026-03-27", "2026-10-23"])
def test_yesterday_follows_the_clocks_through_their_change(start):
    tick = hours_from(start, 120)
    clock = np.array([local(each).hour for each in tick], float)
    truth = truth_of(tick, np.tile(clock[:, None, None], LAYOUT.shape))
    forecast, true = (part[:, 0, 0, 0] for part in (yesterday(truth, tick, 1), truth.outcomes(tick, 1)))
    assert np.isnan(forecast[:23]).all()
    changed = np.isin(true[23:-1], [2, 3])  # the hour that is skipped or repeated
    assert (forecast[23:-1] == true[23:-1])[~changed].all()


def test_yesterday_never_reads_past_the_time_of_issue_or_out_of_a_silence():
    tick = hours_from("2026-03-26", 150)
    truth = truth_of(tick, np.tile(tick[:, None, None].astype(float), LAYOUT.shape))
    read_at = yesterday(truth, tick[60:], 50)[..., 0, 0]
    assert (read_at <= tick[60:, None]).all()
    assert (read_at > tick[60:, None] - 26).all()
    broken = replace(truth, tick=np.where(tick < tick[10], tick, tick + 48))
    assert np.isnan(yesterday(broken, broken.tick[10:20], 1)).all()


def test_the_profile_is_that_of_the_time_forecast_and_stands_in_for_yesterday():
    usual = np.tile((np.arange(24) + 100.0 * (np.arange(7)[:, None] >= 5))[..., None, None], LAYOUT.shape)
    profile, tick = DailyProfile(CALENDAR, lambda *when: usual[when]), hours_from("2026-01-09", 40)  # from a Friday
    assert profile.forecast(tick[22:23], 3)[0, :, 0, 0].tolist() == [23, 100, 101]
    contest = contest_of(truth_of(tick, profile.forecast(tick - 1, 1)[:, 0]), profile)
    on_saturday = np.isin(due(tick, HORIZON), tick[24:]).sum() / np.isin(due(tick, HORIZON), tick).sum()
    assert contest.naive["daily profile"].overall.mae[0] == 0
    assert contest.naive["yesterday"].overall.mae[0] == pytest.approx(100 * on_saturday)
    assert f"{1 - on_saturday:.0%} of the forecasts; the daily profile stands in" in notes_on(contest)[0]
    assert list(contest_of(truth_of(tick[:20], usual[0, :20])).naive) == ["last value"]


def test_findings_name_the_best_and_warn_of_what_the_last_value_matches(ragged):
    truth, _ = ragged
    contest = contest_of(truth)
    exact = np.moveaxis(np.nan_to_num(truth.outcomes(truth.tick, HORIZON)), 1, -1)
    lazy = np.nan_to_num(truth.latest)[..., None].repeat(HORIZON, -1)
    contest.add("good", forecasts_of(truth.tick, exact + np.array([0, 0.5, 0.1])[:, None, None]))
    contest.add("lazy", forecasts_of(truth.tick, lazy))
    contest.add("late", forecasts_of(truth.tick, np.where([True, False, False], lazy, exact)))
    speed, _ = findings_of(contest)
    assert [(row[0], row[-1]) for row in speed.rows] == [("1 h", "good"), ("3 h", "late"), ("all", "good")]
    assert speed.sentences[1].startswith("The worst sensors of good are b (0.5000), c (0.1000), a (0.000)")
    assert speed.warnings[0].startswith("lazy is NO BETTER THAN THE LAST VALUE for speed")
    assert speed.warnings[1:] == ["late is no better than the last value for speed at 1 h ahead."]


def test_memory_does_not_grow_with_the_recording_and_the_last_forecasts_are_kept(monkeypatch):
    monkeypatch.setattr(scorecard, "CELLS_AT_ONCE", 2**11)
    peaks = []
    for hours in (700, 3500):
        tick = hours_from("2026-01-05", hours)
        truth = truth_of(tick, np.ones((hours, *LAYOUT.shape)))
        forecasts = forecasts_of(tick, np.tile(due(tick, HORIZON)[:, None, None], (*LAYOUT.shape, 1)))
        tracemalloc.start()
        contest = contest_of(truth)
        contest.add("model", forecasts)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
    assert contest.models["model"].trace[0, :, 0, 0].tolist() == tick[-scorecard.TRACED_ROWS :].tolist()


def test_models_meet_on_names_and_not_on_positions():
    other = Layout(("c", "x", "a"), ("occupancy", "Flow"))
    overlap = Overlap.of([LAYOUT, other], "value")
    assert overlap.shared == Layout(("a", "c"), ("flow",))
    assert overlap.read.channels == ("speed", "flow", "occupancy")
    assert overlap.pick(np.arange(6).reshape(3, 2), other).tolist() == [[5], [1]]
    unnamed, named = (Layout(("a",), (channel,)) for channel in ("value", "speed"))
    assert Overlap.of([unnamed, named], "value").read == named
    assert Overlap.of([unnamed, LAYOUT], "value").shared.channels == ()


def test_durations_read_naturally():
    spans = [duration(Fraction(seconds)) for seconds in (0, "1/30", 90, 900, 5400, 86_400)]
    assert spans == ["0 s", "0.0333 s", "90 s", "15 min", "90 min", "24 h"]
