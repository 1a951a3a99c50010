from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.roads import FIRST_TICK
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.incidents.finder import IncidentFinder
from nodewake.models.incidents.norms import IncidentNorms
from nodewake.models.stream.snapshots import Layout, Snapshots

NO_EDGES = Graph(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


class Watched:
    """A finder fitted to a history, and a forecaster that follows the readings at once, as a real one soon does."""

    def __init__(self, history, graph=None, tick_s=Fraction(300), horizon=12, half_width=3.0):
        self.tick_s, self.horizon, self.half_width = tick_s, horizon, half_width
        snapshots = self.snapshots(history)
        self.calendar = Calendar.fit(snapshots.tick, tick_s, "UTC")
        self.scaling = Scaling.fit(snapshots, len(snapshots))
        self.graphs = Graphs(graph, NO_EDGES)
        self.finder = IncidentFinder(
            IncidentNorms.fit(snapshots, self.calendar, self.scaling, self.graphs), self.calendar
        )

    def snapshots(self, readings):
        """Of [tick, sensor] or [tick, sensor, channel], NaN for none. They begin at midnight on a five-minute tick."""
        readings = np.atleast_3d(readings).astype(np.float32)
        heard = ~np.isnan(readings).all((1, 2))
        tick, readings = FIRST_TICK + np.flatnonzero(heard), readings[heard]
        restart = np.diff(tick, prepend=-np.inf) > 60
        held = pd.DataFrame(readings.reshape(len(tick), -1)).groupby(restart.cumsum()).ffill()
        names = (tuple(f"{name}{n}" for n in range(size)) for name, size in zip("sc", readings.shape[1:], strict=True))
        value, unused_age_s = held.to_numpy().reshape(readings.shape), np.zeros_like(readings)
        return Snapshots(Layout(*names), self.tick_s, tick, restart, value, ~np.isnan(readings), unused_age_s)

    def forecasts(self, snapshots):
        value = np.broadcast_to(np.nan_to_num(snapshots.value)[..., None], (*snapshots.value.shape, self.horizon))
        low, high = value - self.half_width, value + self.half_width
        return Forecasts(snapshots.layout, snapshots.tick_s, snapshots.tick, value, low, high)

    def advance(self, state, snapshots):
        return self.finder.advance(state, snapshots, self.forecasts(snapshots))

    def messages(self, readings):
        return self.advance(None, self.snapshots(readings))[1]

    def alerts(self, readings):
        """The last message of each."""
        return list({(message.sensor, message.onset_us): message for message in self.messages(readings)}.values())

    def onset_row(self, incident):
        return round(incident.onset_us / 1e6 / self.tick_s) - FIRST_TICK


def speeds(days, seed=0, rush=1.0):
    """[tick, sensor] on one road of 20 sensors, whose rush hour peaks at eight."""
    random, hour = np.random.default_rng(seed), np.arange(days * 288) / 12 % 24
    demand = rush * random.normal(1, 0.08, (days, 1)).repeat(288, axis=0)
    slowing = demand * np.linspace(0.3, 0.6, 20) * np.exp(-(((hour[:, None] - 8) / 1.1) ** 2))
    return 65 * (1 - slowing) + random.normal(0, 1, slowing.shape)


@pytest.fixture(scope="session", name="speeds")
def speeds_fixture():
    return speeds


@pytest.fixture(scope="session")
def watch():
    return Watched


@pytest.fixture(scope="session")
def chain():
    return Graph(np.arange(19), np.arange(1, 20), np.ones(19))


@pytest.fixture(scope="session")
def road(chain):
    return Watched(speeds(days=8), chain)


@pytest.fixture
def day():
    return speeds(days=1, seed=1)
