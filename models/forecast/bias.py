"""What the forecasts keep getting wrong at each time of day, as they do once the season of their history has passed."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.calendar import DAY_S, Calendar
from nodewake.models.forecast.horizons import knots_of, nearest_knots, ring_rows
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

    def correct(
        self, tick: int, slot: Ints, reading: Floats, value: Floats, pace: Floats, calendar: Calendar
    ) -> Floats:
        """Learns from `reading` [sensor, channel], which is NaN where none is fresh, and returns `value` corrected.

        `value` and `pace` are [horizon, sensor, channel], in the unit of the readings. `slot` is that of the tick and
        of each horizon.
        """
        horizon, parts = len(value), len(self.table)
        knots, days = knots_of(horizon), float(calendar.tick_s) / DAY_S
        rows, part = ring_rows(tick, knots), slot * parts // calendar.slots

        forecast, bias = self.pending[rows].swapaxes(0, 1)
        error = (reading.astype(float) - forecast) / pace[knots - 1]
        judged = (self.due[rows] == tick)[:, None, None] & ~np.isnan(error)
        error = np.where(judged, error.clip(-MAX_ERROR_PACES, MAX_ERROR_PACES).astype(np.float32), 0)
        habit, bias = self.table[part[0]], bias * judged
        habit += DAILY_RATE * min(1, parts * days) * (error - habit * judged)
        self.evidence *= math.exp(-min(1, days) / GAIN_DAYS)
        self.evidence += [(bias * error).sum(1), (bias * bias).sum(1)]

        nearest = nearest_knots(horizon)
        bias, gain = self.table[part[1:], nearest], (self.evidence[0] / (self.evidence[1] + 1)).clip(0, 1)
        self.due[rows] = tick + knots
        self.pending[rows, 0], self.pending[rows, 1] = value[knots - 1], bias[knots - 1]
        corrected: Floats = value + pace * (gain[nearest, None] * bias)
        return corrected
