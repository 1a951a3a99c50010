"""Keeps the intervals at 90% in the stream: adaptive conformal calibration, for each situation apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.forecasts import COVERAGE
from nodewake.models.forecast.horizons import interpolation, knots_of, ring_rows
from nodewake.models.stream.ticks import NEVER

RATE = 0.06  # of the log stretch, in one tick, for each unit of missing coverage
PROMPT_TICKS = 12  # A forecast is judged only when it falls due, so a further one must adapt more slowly, or swing.
FULL_COUNT = 10  # readings that it takes to adapt at the full rate
LEAST_DRIFT, MOST_DRIFT = -0.7, 5.0  # A calm spell must not leave intervals that the next ordinary day bursts.


@dataclass
class Calibration:
    drift: Floats  # [situation, channel, knot], the log of the stretch over the one from training
    due: Ints  # [row]
    bounds: Floats  # [row, 2, sensor, channel], low and high
    situation: Ints  # [row, sensor, channel]

    @staticmethod
    def blank(situations: int, shape: tuple[int, int], horizon: int) -> Calibration:
        knots = knots_of(horizon)
        rows, drift = int(knots.sum()), np.zeros((situations, shape[1], len(knots)))
        bounds, situation = np.zeros((rows, 2, *shape), np.float32), np.zeros((rows, *shape), np.int8)
        return Calibration(drift, np.full(rows, NEVER), bounds, situation)

    def learn(self, tick: int, reading: Floats, horizon: int) -> None:
        """`reading` is [sensor, channel], and NaN where none is fresh."""
        knots = knots_of(horizon)
        rows = ring_rows(tick, knots)
        judged = (self.due[rows] == tick)[:, None, None] & ~np.isnan(reading)  # [knot, sensor, channel]
        missed = (reading < self.bounds[rows, 0]) | (reading > self.bounds[rows, 1])
        channel, knot = np.arange(reading.shape[1]), np.arange(len(knots))[:, None, None]
        cell = np.ravel_multi_index((self.situation[rows], channel, knot), self.drift.shape)[judged]
        count, misses = (
            np.bincount(cell, weights, self.drift.size).reshape(self.drift.shape) for weights in (None, missed[judged])
        )
        shortfall = (misses - (1 - COVERAGE) * count) / np.maximum(count, min(FULL_COUNT, len(reading)))
        self.drift = (self.drift + RATE * np.minimum(1, PROMPT_TICKS / knots) * shortfall).clip(LEAST_DRIFT, MOST_DRIFT)

    def stretch(self, trained: Floats, situation: Ints, horizon: int) -> Floats:
        """The factors [sensor, channel, horizon] for the sensors' situations. `trained` is shaped like `drift`."""
        factors: Floats = (trained * np.exp(self.drift)) @ interpolation(horizon)
        return factors[situation, np.arange(situation.shape[1])]

    def expect(self, tick: int, bounds: Floats, situation: Ints) -> None:
        """`bounds` is [2, sensor, channel, horizon]."""
        knots = knots_of(bounds.shape[-1])
        rows = ring_rows(tick, knots)
        self.due[rows], self.situation[rows] = tick + knots, situation
        self.bounds[rows] = np.moveaxis(bounds[..., knots - 1], -1, 0)
