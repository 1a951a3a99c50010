from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import torch

from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.profile import Days
from nodewake.models.forecast.roads import FIRST_TICK as MONDAY


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_the_calendar_follows_local_clocks_through_a_year(zone):
    tick = MONDAY + np.arange(0, 366 * 288, 5)
    calendar = Calendar.fit(tick, Fraction(300), zone)
    day, slot = calendar.locate(tick)
    local = pd.to_datetime(tick * 300, unit="s", utc=True).tz_convert(zone)
    np.testing.assert_array_equal(slot, local.hour * 12 + local.minute // 5)
    np.testing.assert_array_equal(calendar.kind_of(day), local.dayofweek >= 5)


@pytest.mark.parametrize(("days", "slots", "kinds"), [(1, 1, 1), (5, 288, 1), (6, 288, 2)])
def test_the_calendar_knows_only_what_the_history_shows(days, slots, kinds):
    calendar = Calendar.fit(MONDAY + np.arange(days * 288), Fraction(300), "UTC")
    assert (calendar.slots, calendar.kinds) == (slots, kinds)


def days_of(level_by_day):
    level = torch.tensor(level_by_day, dtype=torch.float32).repeat_interleave(288)
    tick = MONDAY + np.arange(len(level))
    return Days.of(level[:, None, None], tick, Calendar.fit(tick, Fraction(300), "UTC"), seed=0)


def test_the_profile_is_the_mean_and_the_deviation_of_the_days():
    table = days_of([1, 2, 4, 8]).profile().table
    np.testing.assert_allclose(table[0, :, 0, 0], [[3.75, np.std([1, 2, 4, 8])]] * 288, rtol=1e-4)


def test_weekends_have_their_own_profile():
    table = days_of([1, 1, 1, 1, 1, -1, -1] * 2).profile().table
    np.testing.assert_allclose(table[:, :, 0, 0, 0].T, [[1, -1]] * 288, atol=0.1)


def test_a_day_in_training_sees_a_random_blend_of_the_other_days_alone():
    def mean_on_monday(monday):
        days = days_of([monday, 2, 4, 9, 5])
        day, slot = days.calendar.locate(np.full((1, 2000, 1), MONDAY + 100))
        return days.at(day, 0 * day, slot)[..., 0]

    assert torch.equal(mean_on_monday(1), mean_on_monday(-7))
    assert mean_on_monday(1).mean() == pytest.approx(5, abs=0.1)
    assert mean_on_monday(1).std() > 0.5
