from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import torch

from nodewake.models.forecast.calendar import Calendar, weekday_of
from nodewake.models.forecast.lessons import bridge
from nodewake.models.forecast.profile import NEAREST_DAYS, Days
from nodewake.models.forecast.roads import FIRST_TICK as MONDAY


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_the_calendar_follows_local_clocks_through_a_year(zone):
    tick = MONDAY + np.arange(0, 366 * 288, 5)
    calendar = Calendar.fit(tick, Fraction(300), zone)
    day, slot = calendar.locate(tick)
    local = pd.to_datetime(tick * 300, unit="s", utc=True).tz_convert(zone)
    np.testing.assert_array_equal(slot, local.hour * 12 + local.minute // 5)
    np.testing.assert_array_equal(weekday_of(day), local.dayofweek)


@pytest.mark.parametrize(("days", "slots", "strange"), [(1, 1, 0), (5, 288, 2), (5.3, 288, 2), (6, 288, 0)])
def test_the_calendar_knows_only_what_the_history_shows(days, slots, strange):
    calendar = Calendar.fit(MONDAY + np.arange(int(days * 288)), Fraction(300), "UTC")
    assert calendar.slots == slots
    assert calendar.is_strange(MONDAY // 288 + np.arange(7)).tolist() == [False] * (7 - strange) + [True] * strange


def days_of(level_by_day):
    level = torch.tensor(level_by_day, dtype=torch.float32).repeat_interleave(288)
    tick = MONDAY + np.arange(len(level))
    return Days.of(level[:, None, None], tick, Calendar.fit(tick, Fraction(300), "UTC"), seed=0)


def test_the_profile_is_the_mean_and_the_deviation_of_the_days_and_the_same_weekday_counts_thrice():
    table = days_of([1, 2, 4, 8]).profile().table
    for weekday, days in {4: [1, 2, 4, 8], 1: [1, 2, 2, 2, 4, 8]}.items():
        np.testing.assert_allclose(table[weekday, :, 0, 0], [[np.mean(days), np.std(days)]] * 288, rtol=1e-4)


def test_weekends_have_their_own_profile():
    table = days_of([1, 1, 1, 1, 1, -1, -1] * 2).profile().table
    np.testing.assert_allclose(table[:, :, 0, 0, 0].T, [[1, 1, 1, 1, 1, -1, -1]] * 288, atol=0.1)


def test_another_season_is_left_out():
    days = days_of([9] * 60 + [1] * NEAREST_DAYS)
    np.testing.assert_allclose(days.profile().table[..., 0], 1, rtol=1e-5)
    assert days.at(*np.divmod(np.full((1, 1, 1), MONDAY + 100), 288))[..., 0].item() == pytest.approx(9)


def test_only_short_gaps_are_bridged():
    level = np.array([np.nan, 1, np.nan, 4, np.nan, 9, np.nan])[:, None, None]
    bridged = bridge(level, np.array([0, 1, 3, 4, 5, 40, 41]))
    np.testing.assert_array_equal(bridged.ravel(), [np.nan, 1, 3, 4, np.nan, 9, np.nan])


def test_a_day_in_training_sees_a_random_blend_of_the_other_days_alone():
    def mean_on_monday(monday):
        days = days_of([monday, 2, 4, 9, 5])
        day, slot = np.divmod(np.full((1, 2000, 1), MONDAY + 100), 288)
        return days.at(day, slot)[..., 0]

    assert torch.equal(mean_on_monday(1), mean_on_monday(-7))
    assert mean_on_monday(1).mean() == pytest.approx(5, abs=0.1)
    assert mean_on_monday(1).std() > 0.5


def test_a_day_ahead_the_profile_of_today_does_not_hold_tomorrow():
    def seen(tuesday):
        return days_of([1, tuesday, 4, 9, 5]).at(*np.divmod(MONDAY + 100 + np.arange(289)[None, None], 288))

    assert torch.equal(seen(2), seen(-7))
