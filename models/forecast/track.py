"""A network's latest ticks: what was read, what had been forecast, and how far apart the two were."""

from __future__ import annotations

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


@dataclass(frozen=True)
class Outcomes:
    """Readings beside the two guesses at them, each [tick, sensor], and NaN where there was none."""

    read: Floats
    forecast: Floats
    last_value: Floats
    is_angle: bool

    def score(self, sensors: Bools) -> Score | None:
        errors = np.stack([self.forecast, self.last_value]) - self.read
        if self.is_angle:
            errors = (errors + 180) % 360 - 180
        judged = np.isfinite(errors).all(axis=0) & sensors
        if not (readings := np.count_nonzero(judged)):
            return None
        model, last_value = np.abs(errors).sum(axis=(1, 2), dtype=float, where=judged) / readings
        return Score(float(model), float(last_value), int(readings))


@dataclass(frozen=True)
class Ring:
    """An array for each of the latest ticks. A tick may come twice, or in parts that are NaN elsewhere."""

    tick: Ints  # [slot]
    rows: Floats  # [slot, …]

    @staticmethod
    def empty(length: int, *shape: int) -> Ring:
        return Ring(np.full(length, NEVER), np.zeros((length, *shape), np.float32))

    def add(self, ticks: Ints, rows: Floats) -> None:
        length = len(self.tick)
        for tick, row in zip(ticks[-length:].tolist(), rows[-length:], strict=True):
            slot = tick % length
            if tick > self.tick[slot]:
                self.tick[slot], self.rows[slot] = tick, row
            elif tick == self.tick[slot]:
                np.copyto(self.rows[slot], row, where=~np.isnan(row))

    def take(self, ticks: Ints, *index: int | slice) -> Floats:
        """[tick, …], NaN for a tick that it does not have, or that a skipped one would have displaced."""
        slots = ticks % len(self.tick)
        taken: Floats = self.rows[slots, *index]
        taken[(self.tick[slots] != ticks) | (ticks <= self.tick.max() - len(self.tick))] = np.nan
        return taken


@dataclass(frozen=True)
class Track:
    layout: Layout
    read: Ring  # [sensor, channel], NaN where the tick had no new reading
    held: Ring  # [sensor, channel], the latest reading
    forecast: Ring  # [horizon, sensor, channel], by the tick of issue
    issued: Ints  # [sensor, channel], the tick of the latest forecast
    latest: Floats  # [3, sensor, channel, horizon], its value, low and high

    @staticmethod
    def empty(layout: Layout, horizon: int, length: int) -> Track:
        shape = layout.shape
        rings = Ring.empty(length, *shape), Ring.empty(length, *shape), Ring.empty(length, horizon, *shape)
        return Track(layout, *rings, np.full(shape, NEVER), np.full((3, *shape, horizon), np.nan, np.float32))

    @property
    def length(self) -> int:
        return len(self.read.tick)

    @property
    def horizon(self) -> int:
        return int(self.latest.shape[-1])

    def add_snapshots(self, snapshots: Snapshots) -> None:
        own = snapshots[-self.length :].select(self.layout)
        # A job that starts afresh on older readings would otherwise never get past what is kept.
        if own.tick[-1] <= self.held.tick.max() - self.length:
            for ticks in (self.read.tick, self.held.tick, self.forecast.tick, self.issued):
                ticks.fill(NEVER)
            self.latest.fill(np.nan)
        self.held.add(own.tick, own.value)
        self.read.add(own.tick, np.where(own.fresh, own.value, np.nan))

    def add_forecasts(self, forecasts: Forecasts) -> None:
        self.forecast.add(forecasts.issued, np.moveaxis(forecasts.value, -1, 1))
        for row, tick in reversed(list(enumerate(forecasts.issued.tolist()))):
            given = ~np.isnan(forecasts.value[row]) & (self.issued <= tick)[..., None]
            newer = given.any(axis=-1) & (self.issued < tick)
            for latest, values in zip(self.latest, (forecasts.value, forecasts.low, forecasts.high), strict=True):
                np.copyto(latest, values[row], where=given | newer[..., None])
            self.issued[newer] = tick
            if self.issued.min() >= tick:
                break

    @property
    def ticks(self) -> Ints:
        """From the oldest snapshot that is kept to the newest, with those that were skipped."""
        kept = self.held.tick[self.held.tick > max(NEVER, self.held.tick.max() - self.length)]
        return np.arange(kept.min(), kept.max() + 1) if len(kept) else kept

    def now(self, channel: int) -> Floats:
        """[sensor], the latest readings."""
        newest = self.ticks[-1:] if self.held.tick.max() > NEVER else np.zeros(1, int)  # or any tick, for NaN
        now: Floats = self.held.take(newest, slice(None), channel)[0]
        return now

    def readings(self, ticks: Ints, sensor: int, channel: int) -> Floats:
        return self.read.take(ticks, sensor, channel)

    def forecasts_of(self, ticks: Ints, ahead: int, sensor: int, channel: int) -> Floats:
        """What was forecast for each tick, that many ticks before."""
        return self.forecast.take(ticks - ahead, ahead - 1, sensor, channel)

    def outcomes(self, ahead: int, channel: int) -> Outcomes:
        """Of the forecasts that have come due. It is a copy, so the track may go on while it is scored."""
        ticks, cells = self.ticks, (slice(None), channel)
        forecast, last_value = (
            self.forecast.take(ticks - ahead, ahead - 1, *cells),
            self.held.take(ticks - ahead, *cells),
        )
        return Outcomes(self.read.take(ticks, *cells), forecast, last_value, bool(self.layout.is_angle[channel]))
