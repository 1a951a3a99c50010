"""A simulated road network of any size and a forecaster for it, with nothing but PyTorch and NumPy."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from nodewake.models.forecast.architecture import MEMBERS
from nodewake.models.forecast.descent import Descent
from nodewake.models.forecast.encoding import SITUATIONS
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.lessons import Lessons
from nodewake.models.forecast.limits import Limits
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.roads import RUSH_HOURS, SENSORS_PER_ROAD, TICKS_PER_DAY, simulate_roads
from nodewake.models.forecast.settings import Settings
from nodewake.models.forecast.similarity import similar_sensors
from nodewake.models.forecast.training import WINDOW, lanes_for
from nodewake.models.stream.snapshots import Layout, Snapshots

HISTORY_TICKS = 5 * TICKS_PER_DAY // 2  # just enough for daily patterns
REACH = (-3, -2, -1, 1, 2, 3, 4)  # as many given edges to a sensor as PeMSD7 has
TRAINED_SENSOR_STEPS = 60_000  # Speed does not depend on accuracy, but untrained weights would predict nothing.


class Case(NamedTuple):
    history: Snapshots
    live: Snapshots
    lessons: Lessons
    graphs: Graphs

    def network(self, seed: int) -> GcdeGru:
        torch.manual_seed(seed)
        network = GcdeGru(Settings().architecture, self.graphs, *self.history.layout.shape, Settings().horizon)
        return network.to(self.lessons.whole.level.device)

    def forecaster(self) -> Forecaster:
        """Of the default size, after a few steps of training."""
        sensors, members = len(self.history.layout.sensors), []
        for seed in range(MEMBERS):
            descent = Descent(self.network(seed), self.lessons.whole, WINDOW, lanes_for(sensors), seed)
            for _ in range(max(2, TRAINED_SENSOR_STEPS // (sensors * descent.lanes))):
                descent.step(done=0)
            members.append(descent.average)
        stretch, limits = np.ones((len(SITUATIONS), 1, Settings().horizon)), Limits.fit(self.history, {})
        until = int(self.history.tick[-1])
        return Forecaster(self.history.layout, self.lessons.encoder, members, stretch, limits, until)


def simulate(sensors: int, live_ticks: int, device: str = "cpu", history_ticks: int = HISTORY_TICKS) -> Case:
    """Every sensor reports at every tick."""
    towns = math.ceil(sensors / SENSORS_PER_ROAD / len(RUSH_HOURS))
    roads = simulate_roads((history_ticks + live_ticks) / TICKS_PER_DAY, towns=towns)
    speed = roads.speed_mph[:, :sensors, None].astype(np.float32)
    for row, previous in zip(speed, [np.nanmean(speed, 0).round(1), *speed], strict=False):
        np.copyto(row, previous, where=np.isnan(row))
    layout, restart = Layout(roads.sensors[:sensors], ("speed",)), roads.tick == roads.tick[0]
    snapshots = Snapshots(layout, roads.tick_s, roads.tick, restart, speed, speed >= 0, 0 * speed)

    lessons = Lessons.of(snapshots[:history_ticks], Settings(device=device), None)
    source = np.repeat(np.arange(sensors), len(REACH))
    given = Graph(source, (source + np.tile(REACH, sensors)) % sensors, 1 / np.abs(np.tile(REACH, sensors)))
    graphs = Graphs(given, similar_sensors(lessons.bridged, lambda: True))
    live = snapshots[history_ticks:]
    return Case(snapshots[:history_ticks], replace(live, restart=live.tick == live.tick[:1]), lessons, graphs)
