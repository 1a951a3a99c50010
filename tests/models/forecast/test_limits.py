from dataclasses import replace

import numpy as np
import pytest

from nodewake.models.errors import InputError
from nodewake.models.forecast.limits import Limits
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
    fitted = Limits.fit(history(channel, values), {})
    assert [*fitted.least, *fitted.most] == limits


def test_a_given_range_must_name_a_channel(history):
    with pytest.raises(InputError, match=r"'sped', which is no channel.*Did you mean speed"):
        Limits.fit(history("speed", NOISE), {"sped": (0, 90)})


def test_only_an_inferred_limit_gives_way_and_only_as_far_as_the_reading(history):
    latest = np.array([[1.0], [-2], [np.nan], [72]])
    saturated = history("speed", np.minimum(69 + NOISE, 70))
    assert np.hstack(Limits.fit(saturated, {}).around(latest)).tolist() == [[0, 70], [-2, 70], [0, 70], [0, 72]]
    assert np.hstack(Limits.fit(saturated, {"speed": (0, 71)}).around(latest)).tolist() == [[0, 71]] * 4
