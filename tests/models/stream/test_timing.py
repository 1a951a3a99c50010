from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodewake.models.stream.periods import parse_tick
from nodewake.models.stream.ticks import last_stamp_us, last_tick_before, tick_of, time_of, tolerance_us
from nodewake.models.stream.timing import infer_tick

TICKS = st.sampled_from([Fraction(1, 240), Fraction(1, 30), Fraction(1001, 30000), Fraction(7), Fraction(86400)])


@given(TICKS, st.integers(0, 4 * 10**15))
def test_tick_arithmetic_is_exact(tick_s, time_us):
    (tick,) = tick_of(np.array([time_us]), tick_s).tolist()
    assert (tick - 1) * tick_s * 10**6 < time_us - tolerance_us(tick_s) <= tick * tick_s * 10**6
    assert abs(int(time_of(np.array([tick]), tick_s)[0]) - tick * tick_s * 10**6) <= Fraction(1, 2)
    assert last_tick_before(time_us, tick_s) == tick - 1
    assert tick_of(last_stamp_us(tick, tick_s) + np.arange(2), tick_s).tolist() == [tick, tick + 1]


@pytest.mark.parametrize("tick_s", [Fraction(1, 120), Fraction(1, 60), Fraction(1, 30), Fraction(7), Fraction(300)])
@pytest.mark.parametrize("kept", [1.0, 0.3])
@pytest.mark.parametrize("resolution_us", [1, 1000])
def test_the_tick_survives_dropped_readings_and_rounded_stamps(tick_s, kept, resolution_us):
    ticks = np.flatnonzero(np.random.default_rng(0).random(2000) < kept)
    stamps = np.round(time_of(ticks, tick_s) / resolution_us).astype(int) * resolution_us
    assert infer_tick(np.diff(stamps)) == tick_s


def test_jittered_and_wholly_irregular_stamps_get_a_round_tick():
    random = np.random.default_rng(0)
    assert infer_tick((random.normal(60, 2, 1000) * 1e6).astype(int)) == 60
    assert infer_tick((random.exponential(80, 1000) * 1e6).astype(int) + 1) == 60


@pytest.mark.parametrize(
    ("text", "tick_s"), [("300", 300), ("1/30", Fraction(1, 30)), ("0.0333", Fraction(1, 30)), ("0.3", Fraction(3, 10))]
)
def test_a_written_tick(text, tick_s):
    assert parse_tick(text) == tick_s


@pytest.mark.parametrize("text", ["0", "-1", "1/0", "soon", "nan"])
def test_a_wrong_tick(text):
    with pytest.raises(ValueError, match=text):
        parse_tick(text)
