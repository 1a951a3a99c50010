from dataclasses import replace

import numpy as np
import pytest

from nodewake.models.errors import InputError
from nodewake.models.forecast.limits import fit_limits, within
from nodewake.models.stream.snapshots import Layout

NOISE = np.random.default_rng(0).normal(size=1000)


@pytest.fixture
def history(hold):
    return lambda name, values: replace(hold(np.arange(1000), values[:, None]), layout=Layout(("a",), (name,)))


@pytest.mark.parametrize(
    ("channel", "values", "limits"),
    [
        ("speed", 60 + NOISE, [0, np.inf]),
        ("speed", np.r_[-1, 60 + NOISE[1:]], [0, np.inf]),
        ("speed", np.minimum(69 + NOISE, 70), [0, 70]),
        ("net_load", NOISE, [-np.inf, np.inf]),
        ("setpoint", 0 * NOISE + 5, [0, np.inf]),
        ("va_deg", NOISE - 120, [-180, 180]),
        ("va_deg", NOISE + 240, [0, 360]),
        ("closed", 0 * NOISE, [0, 1]),
    ],
)
def test_limits_are_inferred(history, channel, values, limits):
    assert fit_limits(history(channel, values), {}).ravel().tolist() == limits


def test_a_given_range_wins_and_must_name_a_channel(history):
    assert fit_limits(history("speed", NOISE), {"speed": (0, 90)}).ravel().tolist() == [0, 90]
    with pytest.raises(InputError, match=r"'sped', which is no channel.*Did you mean speed"):
        fit_limits(history("speed", NOISE), {"sped": (0, 90)})


def test_a_limit_gives_way_for_the_sensor_that_reads_beyond_it():
    latest, bands = np.array([[1.0], [-2], [np.nan], [12]]), np.tile([-5.0, 15], (4, 1, 1))
    assert within(np.array([[0.0], [10]]), latest, bands)[:, 0].tolist() == [[0, 10], [-5, 10], [0, 10], [0, 15]]
