"""A network's latest ticks: what was read, what had been forecast, and how far apart the two were."""

import math
from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.stream.snapshots import Layout, Snapshots
from nodewake.models.stream.ticks import NEVER

USUAL_TICKS = 288
MIN_TICKS = 16


def ticks_to_keep(layout: Layout, horizon: int, max_bytes: int) -> int:
    """Enough to see the longest forecasts come true, as far as memory allows."""
    tick_bytes = 4 * math.prod(layout.shape) * (horizon + 2)
    return max(MIN_TICKS, min(max(USUAL_TICKS, 2 * horizon), max_bytes // tick_bytes))


@dataclass(frozen=True)
class Score:
    """Mean absolute errors over the same readings."""

    model: float
    last_value: float
    readings: int


class _Ring:
    """An array for each of the latest ticks. A tick may come twice, or in parts that are NaN elsewhere."""

    def __init__(self, length: int, *shape: int) -> None:
        self.tick = np.full(length, NEVER)
        self.rows = np.empty((length, *shape), np.float32)

    def add(self, ticks: Ints, rows: Floats) -> None:
        length = len(self.tick)
        for tick, row in zip(ticks[-length:].tolist(), rows[-length:], strict=True):
            slot = tick % length
            if tick > self.tick[slot]:
                self.tick[slot], self.rows[slot] = tick, row
            elif tick == self.tick[slot]:
                np.copyto(self.rows[slot], row, where=~np.isnan(row))

    def take(self, ticks: Ints, *index: int | slice) -> Floats:
        """[tick, …], NaN for a tick that it does not have."""
        slots = ticks % len(self.tick)
        taken: Floats = self.rows[slots, *index]
        taken[self.tick[slots] != ticks] = np.nan
        return taken


class Track:
    def __init__(self, layout: Layout, horizon: int, length: int) -> None:
        self.layout, self.length = layout, length
        self.issued = np.full(layout.shape, NEVER)  # [sensor, channel], the tick of the latest forecast
        self.latest = np.full((3, *layout.shape, horizon), np.nan, np.float32)  # its value, low and high
        self._read, self._held = _Ring(length, *layout.shape), _Ring(length, *layout.shape)
        self._forecast = _Ring(length, horizon, *layout.shape)

    def add_snapshots(self, snapshots: Snapshots) -> None:
        own = snapshots[-self.length :].select(self.layout)
        self._held.add(own.tick, own.value)
        self._read.add(own.tick, np.where(own.fresh, own.value, np.nan))

    def add_forecasts(self, forecasts: Forecasts) -> None:
        self._forecast.add(forecasts.issued, np.moveaxis(forecasts.value, -1, 1))
        waiting = np.ones(self.layout.shape, bool)
        for row in reversed(range(len(forecasts.issued))):
            newer = waiting & ~np.isnan(forecasts.value[row, ..., 0]) & (self.issued <= forecasts.issued[row])
            for latest, given in zip(self.latest, (forecasts.value, forecasts.low, forecasts.high), strict=True):
                np.copyto(latest, given[row], where=newer[..., None])
            self.issued[newer] = forecasts.issued[row]
            if not (waiting := waiting & ~newer).any():
                break

    @property
    def ticks(self) -> Ints:
        """From the oldest snapshot that is kept to the newest, with those that were skipped."""
        kept = self._held.tick[self._held.tick > max(NEVER, self._held.tick.max() - self.length)]
        return np.arange(kept.min(), kept.max() + 1) if len(kept) else kept

    def now(self, channel: int) -> Floats:
        """[sensor], the latest readings."""
        newest = self._held.tick.max(keepdims=True)
        now: Floats = self._held.take(np.where(newest == NEVER, 0, newest), slice(None), channel)[0]
        return now

    def readings(self, ticks: Ints, sensor: int, channel: int) -> Floats:
        return self._read.take(ticks, sensor, channel)

    def forecasts_of(self, ticks: Ints, ahead: int, sensor: int, channel: int) -> Floats:
        """What was forecast for each tick, that many ticks before."""
        return self._forecast.take(ticks - ahead, ahead - 1, sensor, channel)

    def score(self, ahead: int, channel: int, sensors: Bools) -> Score | None:
        """Of the forecasts that have come due, for the chosen sensors."""
        ticks, cells = self.ticks, (slice(None), channel)
        guesses = [self._forecast.take(ticks - ahead, ahead - 1, *cells), self._held.take(ticks - ahead, *cells)]
        errors = np.stack(guesses) - self._read.take(ticks, *cells)  # [guess, tick, sensor]
        if self.layout.is_angle[channel]:
            errors = (errors + 180) % 360 - 180
        judged = np.isfinite(errors).all(axis=0) & sensors
        if not (readings := np.count_nonzero(judged)):
            return None
        model, last_value = np.abs(errors).sum(axis=(1, 2), dtype=float, where=judged) / readings
        return Score(float(model), float(last_value), int(readings))
