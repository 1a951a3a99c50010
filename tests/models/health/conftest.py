from fractions import Fraction

import numpy as np
import pytest

from nodewake.models.forecast.roads import simulate_roads
from nodewake.models.health.examiner import Examiner
from nodewake.models.health.norms import HealthNorms
from nodewake.models.stream.snapshots import Layout, Snapshots


def as_snapshots(value, tick_s=Fraction(300), switches=()):
    """From [tick, sensor] or [tick, sensor, channel], with NaN for missing. Sensors are named by their number."""
    value = np.atleast_3d(value).astype(np.float32)
    layout = Layout(tuple(map(str, range(value.shape[1]))), ("x", "y")[: value.shape[2]], switches)
    fresh, tick = ~np.isnan(value), np.arange(len(value))
    return Snapshots(layout, tick_s, tick, tick == 0, value, fresh, 0 * value)[fresh.any(axis=(1, 2))]


class Examination:
    def __init__(self, live, history=None, **options):
        self.snapshots = as_snapshots(live, **options)
        norms = None if history is None else HealthNorms.fit(as_snapshots(history, **options))
        self.examiner = Examiner(self.snapshots.layout, norms)
        self.state = self.examiner.start(self.snapshots)
        self.passed, self.messages = self.examiner.advance(self.state, self.snapshots)
        self.masked = self.snapshots.fresh & ~self.passed.fresh

    @property
    def told(self):
        """Each message's sensor, onset in ticks, and outcome or else condition."""
        tick_us = self.snapshots.tick_s * 10**6
        return [(it.sensor, round(it.onset_us / tick_us), it.outcome or it.condition) for it in self.messages]


@pytest.fixture(scope="session")
def examine():
    return Examination


@pytest.fixture(scope="session")
def three_weeks():
    return simulate_roads(21).speed_mph


@pytest.fixture
def roads(three_weeks):
    """Two weeks of history, and a week that a test may spoil."""
    return three_weeks[: 14 * 288].copy(), three_weeks[14 * 288 :].copy()
