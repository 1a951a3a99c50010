"""What the forecasts keep getting wrong at each time of day, as they do once the season of their history has passed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.calendar import DAY_S, Calendar
from nodewake.models.forecast.horizons import interpolation, knots_of, ring_rows
from nodewake.models.stream.ticks import NEVER

MAX_PARTS = 48
DAILY_RATE = 0.12
GAIN_DAYS = 14
MAX_ERROR_PACES = 1.5  # A larger one is an event, and no habit.


@dataclass
class Bias:
    """Errors are in paces. A correction counts as far as earlier ones would have helped: on roads, hardly at all."""

    table: Floats  # [part of day, knot, sensor, channel], the running mean of the errors that fell due then
    evidence: Floats  # [2, knot, channel], running sums of bias × error and of bias²
    due: Ints  # [row]
    pending: Floats  # [row, 2, sensor, channel], each forecast before its correction, and its bias

    @staticmethod
    def blank(calendar: Calendar, shape: tuple[int, int], horizon: int) -> Bias:
        knots = knots_of(horizon)
        table = np.zeros((min(MAX_PARTS, calendar.slots), len(knots), *shape), np.float32)
        pending = np.zeros((knots.sum(), 2, *shape), np.float32)
        return Bias(table, np.zeros((2, len(knots), shape[1])), np.full(len(pending), NEVER), pending)

    def correct(self, tick: int, reading: Floats, value: Floats, pace: Floats, calendar: Calendar) -> Floats:
        """Learns from `reading` [sensor, channel], which is NaN where none is fresh, and returns `value` corrected.

        `value` and `pace` are [sensor, channel, horizon], in the unit of the readings.
        """
        horizon, parts = value.shape[-1], len(self.table)
        knots, days = knots_of(horizon), float(calendar.tick_s / DAY_S)
        rows, part = ring_rows(tick, knots), calendar.locate(tick + np.arange(horizon + 1))[1] * parts // calendar.slots

        forecast, bias = self.pending[rows].swapaxes(0, 1)
        error = (reading.astype(float) - forecast) / np.moveaxis(pace[..., knots - 1], -1, 0)
        judged = (self.due[rows] == tick)[:, None, None] & ~np.isnan(error)
        error = np.where(judged, error.clip(-MAX_ERROR_PACES, MAX_ERROR_PACES), 0)
        self.table[part[0]] += DAILY_RATE * min(1, parts * days) * judged * (error - self.table[part[0]])
        self.evidence *= np.exp(-min(1, days) / GAIN_DAYS)
        self.evidence += [(bias * error).sum(1), (bias * bias * judged).sum(1)]

        nearest = interpolation(horizon).argmax(0)
        bias, gain = self.table[part[1:], nearest], (self.evidence[0] / (self.evidence[1] + 1)).clip(0, 1)
        self.due[rows] = tick + knots
        self.pending[rows] = np.stack([np.moveaxis(value[..., knots - 1], -1, 0), bias[knots - 1]], axis=1)
        corrected: Floats = value + pace * np.moveaxis(gain[nearest, None] * bias, 0, -1)
        return corrected
