"""A simulated road network, for the demo and for tests."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import count, pairwise

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.graph import Graph

TICK_S = Fraction(300)
TICKS_PER_DAY = 288
FIRST_TICK = 5_891_904  # Monday 5 January 2026, 00:00 UTC
RUSH_HOURS = {"east": 8.0, "west": 17.5, "ring": 16.5}
SENSORS_PER_ROAD = 12
RAMPS = (("east-04", "ring-03"), ("ring-08", "west-06"))
INCIDENTS_PER_SENSOR_DAY = 0.1
NOISE_MPH = 1.5
DROPPED = 0.03
RING_KM, SPACING_KM = 3.3, 2.0
RAMP = 1.42  # where it meets its motorway, in radii of the ring
TOWN_KM = (28.0, 18.0)  # from one to the next, east and south


@dataclass(frozen=True)
class Roads:
    """In each town, three one-way roads joined by ramps. Their clocks are on UTC."""

    sensors: tuple[str, ...]
    graph: Graph  # edges point the way the traffic goes
    tick_s: Fraction
    tick: Ints  # [time], counted from the epoch, with none skipped
    speed_mph: Floats  # [time, sensor], NaN where a reading was dropped
    position: Floats  # [sensor, 2], kilometres east and north


def simulate_roads(days: float, seed: int = 0, towns: int = 1) -> Roads:
    """Rush hours and incidents start jams, which travel upstream by a sensor a tick. More days extend the same run."""
    random = np.random.default_rng(seed)
    prefixes = ["", *(f"{town}-" for town in range(2, towns + 1))]
    places = range(1, SENSORS_PER_ROAD + 1)
    roads = [[f"{prefix}{road}-{place:02}" for place in places] for prefix in prefixes for road in RUSH_HOURS]
    sensors = tuple(sensor for road in roads for sensor in road)
    ramps = [(prefix + start, prefix + end) for prefix in prefixes for start, end in RAMPS]
    edges, number = [*(edge for road in roads for edge in pairwise(road)), *ramps], dict(zip(sensors, count()))
    source, target = np.array([[number[sensor] for sensor in edge] for edge in edges]).T

    free_mph = random.uniform(60, 70, len(sensors))
    rush_hour = np.repeat(list(RUSH_HOURS.values()) * towns, SENSORS_PER_ROAD)
    bottleneck = np.where(np.arange(len(sensors)) % 6 == 5, random.uniform(0.6, 0.8, len(sensors)), 0.15)
    tick = FIRST_TICK + np.arange(round(days * TICKS_PER_DAY))
    speed_mph = np.empty((len(tick), len(sensors)))
    jam, blocked_ticks, demand = np.zeros(len(sensors)), np.zeros(len(sensors)), np.ones(len(sensors))
    for row in range(len(tick)):
        day, hour = divmod(24 * row / TICKS_PER_DAY, 24)
        if hour == 0:
            demand = random.normal(0.4 if day % 7 >= 5 else 1, 0.1, len(sensors))
        crashed = random.random(len(sensors)) < INCIDENTS_PER_SENSOR_DAY / TICKS_PER_DAY
        blocked_ticks = np.where(crashed, random.integers(6, 15, len(sensors)), blocked_ticks - 1)
        rush = demand * bottleneck * np.exp(-(((hour - rush_hour) / 1.3) ** 2))
        pressure = np.maximum(rush, 0.8 * (blocked_ticks > 0))
        np.maximum.at(pressure, source, 0.88 * jam[target])
        jam += 0.7 * (pressure.clip(0, 0.9) - jam)
        measured = np.maximum(free_mph * (1 - jam) + random.normal(0, NOISE_MPH, len(sensors)), 0).round(1)
        speed_mph[row] = np.where(random.random(len(sensors)) < DROPPED, np.nan, measured)
    return Roads(sensors, Graph(source, target, np.ones(len(edges))), TICK_S, tick, speed_mph, _positions(towns))


def _positions(towns: int) -> Floats:
    """The motorways wind past the ring on either side, and each ramp is where one comes nearest to it."""
    place = np.arange(1, SENSORS_PER_ROAD + 1)
    ring = RING_KM * np.exp(1j * np.radians(105 - 30 * (place - 3)))
    east = np.cumsum(SPACING_KM * np.exp(1j * 0.35 * np.sin((place - 3.6) / 1.7)))
    west = np.cumsum(-SPACING_KM * np.exp(1j * (0.1 + 0.5 * np.sin((place - 4.3) / 1.6))))
    east, west = east - east[3] + RAMP * ring[2], west - west[5] + RAMP * ring[7]
    row, column = np.divmod(np.arange(towns), np.ceil(np.sqrt(towns)))
    point = np.add.outer(TOWN_KM[0] * column - 1j * TOWN_KM[1] * row, np.concatenate([east, west, ring])).ravel()
    return np.column_stack([point.real, point.imag])
