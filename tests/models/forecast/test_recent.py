from fractions import Fraction

import numpy as np
import pytest

from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.recent import LEVEL, STEP, Diary, RecentDays

MONDAY = 20_458  # days from the epoch


@pytest.mark.parametrize(("tick_s", "slots"), [(3600, 24), (1200, 24)])
def test_training_reads_what_the_stream_would_have_held(tick_s, slots):
    calendar, per_day = Calendar(Fraction(tick_s), "UTC", slots, (0,)), 86_400 // tick_s
    tick = MONDAY * per_day + np.arange(9 * per_day)
    level = np.random.default_rng(0).normal(size=(len(tick), 2, 1)).astype(np.float32)
    level[30:40, 0] = np.nan
    recent = RecentDays.blank(slots, (2, 1))
    diary = Diary.of(level, tick, calendar, recent)
    for row in range(len(tick) - per_day):
        day, slot = calendar.locate(tick[row] + np.arange(2 * per_day)[None, None])
        recent.note(day[0, 0, 0], slot[0, 0, 0], level[row])
        np.testing.assert_array_equal(diary.at(day, slot), recent.at(day, slot))


def test_a_change_over_skipped_slots_is_spread_over_them_and_days_blend():
    recent = RecentDays.blank(24, (1, 1))
    for day, slot, level in [(0, 1, 0), (0, 4, 6), (0, 23, 50), (1, 3, 0), (1, 4, 4), (1, 5, 0)]:
        recent.note(MONDAY + day, slot, np.full((1, 1), level, np.float32))
    assert recent.table[STEP, 4].item() == 3
    assert recent.table[LEVEL, 4].item() == pytest.approx(0.6 * 6 + 0.4 * 4)
    assert np.isnan(recent.table[STEP, 5:24]).all()
