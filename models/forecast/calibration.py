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
        low, high = self.bounds[rows].swapaxes(0, 1)
        # Each counts for 0 if it is not judged, else 1 if it was covered and 2 if it was missed.
        judged = (self.due[rows] == tick)[:, None, None] & ~np.isnan(reading)  # [knot, sensor, channel]
        outcome = judged.view(np.int8) + (judged & ((reading < low) | (reading > high)))
        cell = np.arange(self.drift[0].size).reshape(self.drift[0].shape).T[:, None]  # [knot, 1, channel]
        kind = (outcome * len(self.drift) + self.situation[rows]).astype(np.int64)
        counts = np.bincount((kind * cell.size + cell).ravel(), minlength=3 * self.drift.size)
        _, covered, misses = counts.reshape(3, *self.drift.shape)
        count = covered + misses
        shortfall = (misses - (1 - COVERAGE) * count) / np.maximum(count, min(FULL_COUNT, len(reading)))
        self.drift = (self.drift + RATE * np.minimum(1, PROMPT_TICKS / knots) * shortfall).clip(LEAST_DRIFT, MOST_DRIFT)

    def stretch(self, trained: Floats, situation: Ints, horizon: int) -> Floats:
        """The factors [horizon, sensor, channel] for the sensors' situations. `trained` is shaped like `drift`."""
        factors: Floats = ((trained * np.exp(self.drift)) @ interpolation(horizon)).reshape(-1, horizon)
        own: Floats = factors.T.take(situation * situation.shape[1] + np.arange(situation.shape[1]), axis=1)
        return own

    def expect(self, tick: int, bounds: Floats, situation: Ints) -> None:
        """`bounds` is [2, horizon, sensor, channel]."""
        knots = knots_of(bounds.shape[1])
        rows = ring_rows(tick, knots)
        self.due[rows], self.situation[rows] = tick + knots, situation
        self.bounds[rows] = bounds[:, knots - 1].swapaxes(0, 1)
