from fractions import Fraction
from itertools import count

import numpy as np
import pytest

from nodewake.models.forecast.architecture import Architecture
from nodewake.models.forecast.roads import TICKS_PER_DAY, simulate_roads
from nodewake.models.forecast.settings import Settings
from nodewake.models.forecast.training import train
from nodewake.models.stream.snapshots import Layout, Snapshots

MAX_GAP_TICKS = 60
SMALL = Architecture(width=32, hidden=16, embedding=8, message=8)


def hold(tick, readings, tick_s=Fraction(300)):
    """Snapshots of `readings`, which is [time, sensor] or [time, sensor, channel] with NaN for none."""
    readings = np.atleast_3d(readings).astype(np.float32)
    heard = ~np.isnan(readings).all((1, 2))
    tick, readings = tick[heard], readings[heard]
    fresh, row = ~np.isnan(readings), np.arange(len(tick))[:, None, None]
    restart = np.r_[True, np.diff(tick) > MAX_GAP_TICKS]
    latest = np.maximum.accumulate(np.where(fresh, row, -1))
    known = latest >= np.maximum.accumulate(row * restart[:, None, None])
    value = np.where(known, np.take_along_axis(readings, latest, 0), np.nan)
    age_s = np.where(known, (tick[row] - tick[latest]) * float(tick_s), np.inf).astype(np.float32)
    layout = Layout(
        *(tuple(f"{name}{n}" for n in range(size)) for name, size in zip("sc", value.shape[1:], strict=True))
    )
    return Snapshots(layout, tick_s, tick, restart, value, fresh, age_s)


def train_briefly(history, graph=None, looks=60, spent=None, report=id, earlier=None, resume=None, **settings):
    """On a clock that runs out after being looked at so many times, so that no test depends on the machine."""
    look, settings = count(), Settings(**{"members": 1, "architecture": SMALL} | settings)
    spent = spent or (lambda: next(look) / looks)
    return train(history, graph, settings, spent=spent, report=report, earlier=earlier, resume=resume)


@pytest.fixture(scope="session", name="hold")
def hold_fixture():
    return hold


@pytest.fixture(scope="session", name="train_briefly")
def train_briefly_fixture():
    return train_briefly


@pytest.fixture(scope="session")
def roads():
    return simulate_roads(days=21)


@pytest.fixture(scope="session")
def trained(roads):
    rows = slice(16 * TICKS_PER_DAY)
    return train_briefly(hold(roads.tick[rows], roads.speed_mph[rows]), roads.graph, looks=500)


@pytest.fixture(scope="session")
def forecaster(trained):
    return trained[0]


@pytest.fixture(scope="session")
def live(roads):
    """The ticks and the speeds that follow the history."""
    return roads.tick[16 * TICKS_PER_DAY :], roads.speed_mph[16 * TICKS_PER_DAY :]
