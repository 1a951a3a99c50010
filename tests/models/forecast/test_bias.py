from fractions import Fraction

import numpy as np
import pytest

from nodewake.models.forecast.bias import Bias
from nodewake.models.forecast.calendar import Calendar

CALENDAR = Calendar(Fraction(3600), "UTC", 24, (0,))


def last_weeks_error(readings):
    """Of forecasts that are always 0 before their correction, three ticks ahead."""
    bias, zero = Bias.blank(CALENDAR, (20, 1), horizon=3), np.zeros((3, 20, 1))
    slots = (np.arange(len(readings))[:, None] + np.arange(4)) % 24
    value = np.stack(
        [bias.correct(tick, slots[tick], readings[tick], zero, zero + 1, CALENDAR) for tick in range(len(readings))]
    )
    return np.abs(value[:-3, 2] - readings[3:])[-168:].mean()


@pytest.mark.parametrize("habit", [0, 1])
def test_an_error_that_comes_every_day_is_corrected_and_noise_is_left_alone(habit):
    noise = np.random.default_rng(0).normal(0, 0.2, (30 * 24, 20, 1))
    daily = habit * np.sin(np.arange(30 * 24) * np.pi / 12)[:, None, None]
    assert last_weeks_error(noise + daily) == pytest.approx(np.abs(noise[-168:]).mean(), rel=0.08 if habit else 0.003)
