"""Simulated incidents to add to real speeds, and how many of them a list of alerts has found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats
from nodewake.models.forecast.graph import Graph

CUT = (0.3, 0.7)  # the share of its speed that the first sensor loses
RAMP_TICKS = (1, 1, 1, 2, 3, 4)
TICKS = (4, 18)
CLEARING_TICKS = (1, 3)
QUEUE_SENSORS = (0, 0, 0, 0, 1, 2, 3, 4)
QUEUE_LAG_TICKS = (1, 2)  # from one sensor to the next
QUEUE_FADING = 0.85
APART_TICKS = 12  # between jams at neighbouring sensors, and from the ends of the recording
LONGEST_TICKS = TICKS[1] + CLEARING_TICKS[1]
MAX_TRIES = 100  # for each jam


@dataclass(frozen=True)
class Jam:
    row: int  # of the first reading that is cut
    sensors: tuple[int, ...]  # where it begins, then up the queue
    lags: tuple[int, ...]  # ticks until it reaches each
    cut: float
    ramp_ticks: int
    ticks: int
    clearing_ticks: int


@dataclass(frozen=True)
class Raised:
    """An alert's first message."""

    row: int  # when it was sent, which is after the onset that it names
    sensors: frozenset[int]


def draw_jams(count: int, rows: int, sensors: int, graph: Graph, seed: int) -> list[Jam]:
    """At any sensor and any hour, whatever the traffic is doing. Fewer than `count` if there is no room for them."""
    random, taken = np.random.default_rng(seed), np.zeros((rows, sensors), bool)
    jams: list[Jam] = []
    for _ in range(MAX_TRIES * count):
        row = int(random.integers(APART_TICKS, rows - LONGEST_TICKS - APART_TICKS))
        queue = _queue(int(random.integers(sensors)), random.choice(QUEUE_SENSORS), graph)
        if taken[row : row + LONGEST_TICKS, queue].any():
            continue
        near = [*queue, *graph.source[np.isin(graph.target, queue)], *graph.target[np.isin(graph.source, queue)]]
        taken[row - APART_TICKS : row + LONGEST_TICKS + APART_TICKS, near] = True
        lags = np.cumsum([0, *random.integers(*QUEUE_LAG_TICKS, len(queue) - 1, endpoint=True)])
        ticks, clearing = (int(random.integers(*span, endpoint=True)) for span in (TICKS, CLEARING_TICKS))
        cut, ramp = random.uniform(*CUT), int(random.choice(RAMP_TICKS))
        jams.append(Jam(row, tuple(queue), tuple(lags.tolist()), cut, ramp, ticks, clearing))
        if len(jams) == count:
            break
    return jams


def with_jams(speed: Floats, jams: Sequence[Jam]) -> Floats:
    """Speeds [time, sensor] are scaled, so they keep their noise and their gaps."""
    speed = speed.copy()
    for jam in jams:
        age = np.arange(jam.ticks + jam.clearing_ticks)
        left = ((len(age) - 1 - age) / jam.clearing_ticks).clip(0, 1)
        for place, (sensor, lag) in enumerate(zip(jam.sensors, jam.lags, strict=True)):
            grown = ((age - lag + 1) / jam.ramp_ticks).clip(0, 1)
            speed[jam.row + age, sensor] *= 1 - jam.cut * QUEUE_FADING**place * np.minimum(grown, left)
    return speed


def delays(jam: Jam, alerts: Sequence[Raised]) -> list[int]:
    """Ticks from its onset to each alert that was raised while it lasted, and that names one of its sensors."""
    during = range(jam.row, jam.row + jam.ticks + jam.clearing_ticks)
    return sorted(alert.row - jam.row for alert in alerts if alert.row in during and alert.sensors & {*jam.sensors})


def _queue(head: int, length: int, graph: Graph) -> list[int]:
    """Against the edges, each time to the closest sensor."""
    queue = [head]
    for _ in range(length):
        leading_in = (graph.target == queue[-1]) & ~np.isin(graph.source, queue)
        if leading_in.any():
            queue.append(int(graph.source[leading_in][graph.weight[leading_in].argmax()]))
    return queue
