"""One forecaster's errors, summed as its forecasts go by."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.backtest.truth import Truth, due

HOURS = 24
TERMS = 8
CELLS_AT_ONCE = 2**17
TRACED_ROWS = 576


@dataclass(frozen=True)
class Errors:
    """Each figure is NaN where nothing was judged. An error is the forecast less the reading."""

    count: Floats
    mae: Floats
    rmse: Floats
    mape: Floats  # over the readings that are not zero
    bias: Floats
    coverage: Floats  # NaN without intervals
    width: Floats

    @staticmethod
    def of(sums: Floats) -> "Errors":
        count, absolute, square, relative, nonzero, signed, inside, width = sums
        with np.errstate(invalid="ignore"):
            mae, mean_square, bias, coverage, width = np.stack([absolute, square, signed, inside, width]) / count
            return Errors(count, mae, np.sqrt(mean_square), relative / nonzero, bias, coverage, width)


class Scorecard:
    """Its size does not depend on how many forecasts it has seen."""

    def __init__(self, truth: Truth, horizon: int) -> None:
        self.truth, self.horizon = truth, horizon
        sensors, channels = truth.layout.shape
        self._by_horizon, self._by_sensor, self._by_hour = (
            np.zeros((TERMS, size, channels)) for size in (horizon, sensors, HOURS)
        )
        # The ticks of issue of the last forecasts for the full horizon that fall within the recording.
        self.traced = truth.tick[: np.searchsorted(truth.tick, truth.tick[-1] - horizon, side="right")][-TRACED_ROWS:]

    @cached_property
    def trace(self) -> Floats:
        """The value, low and high of those traced, as [3, time, sensor, channel]. Naive forecasts need none."""
        return np.full((3, len(self.traced), *self.truth.layout.shape), np.nan, np.float32)

    @property
    def overall(self) -> Errors:  # [channel]
        return Errors.of(self._by_horizon.sum(1))

    @property
    def by_horizon(self) -> Errors:  # [ahead, channel]
        return Errors.of(self._by_horizon)

    @property
    def by_sensor(self) -> Errors:  # [sensor, channel], over all horizons
        return Errors.of(self._by_sensor)

    @property
    def by_hour(self) -> Errors:  # [local hour of the time forecast, channel], over all horizons
        return Errors.of(self._by_hour)

    def add(self, issued: Ints, value: Floats, low: Floats | None = None, high: Floats | None = None) -> None:
        """The forecasts are [time, ahead, sensor, channel]."""
        terms = _terms(self.truth.outcomes(issued, self.horizon), value, low, high)
        by_time = terms.sum(3)
        self._by_horizon += by_time.sum(1)
        self._by_sensor += terms.sum((1, 2))
        hour = self.truth.local_s(due(issued, self.horizon)) // 3600 % HOURS
        np.add.at(np.moveaxis(self._by_hour, 0, 1), hour, np.moveaxis(by_time, 0, 2))
        if low is not None and high is not None:
            _, rows, places = np.intersect1d(issued, self.traced, assume_unique=True, return_indices=True)
            self.trace[:, places] = [part[rows, -1] for part in (value, low, high)]


def portions(times: int, truth: Truth, horizon: int) -> list[slice]:
    """Of that many times of issue, each small enough to score at once."""
    step = max(1, CELLS_AT_ONCE // (horizon * math.prod(truth.layout.shape)))
    return [slice(start, start + step) for start in range(0, times, step)]


def _terms(true: Floats, value: Floats, low: Floats | None, high: Floats | None) -> Floats:
    """What `Errors.of` needs the sums of: [TERMS, time, ahead, sensor, channel], zero where nothing is judged."""
    judged = ~np.isnan(true)
    error = np.where(judged, np.subtract(value, true, dtype=np.float64), 0)
    nonzero = judged & (true != 0)
    relative = np.abs(error / np.where(nonzero, true, np.inf))
    if low is None or high is None:
        inside = width = np.full(true.shape, np.nan)
    else:
        inside, width = (low <= true) & (true <= high), judged * np.subtract(high, low, dtype=np.float64)
    return np.stack([judged, np.abs(error), np.square(error), relative, nonzero, error, inside, width])
