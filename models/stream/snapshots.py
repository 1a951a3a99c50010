"""What a network looked like at each tick."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.stream.ticks import time_of

SWITCH_CHANNEL = "closed"
ANGLE_SUFFIX = "_deg"
LAYOUTS = 4096  # to remember things about


@dataclass(frozen=True)
class Layout:
    """The names along a snapshot's sensor and channel axes."""

    sensors: tuple[str, ...]
    channels: tuple[str, ...]
    switches: tuple[str, ...] = ()  # the sensors that report SWITCH_CHANNEL alone, and only when it changes

    @cached_property
    def sensor_index(self) -> dict[str, int]:
        return {sensor: index for index, sensor in enumerate(self.sensors)}

    @cached_property
    def is_switch(self) -> Bools:  # [sensor]
        return np.isin(self.sensors, self.switches)

    @cached_property
    def is_state(self) -> Bools:
        """[sensor, channel], true for what holds until it changes: a switch's state, even from one that measures."""
        beside_others = np.isin(self.channels, SWITCH_CHANNEL) & (len(self.channels) > 1)
        return self.is_switch[:, None] | beside_others

    @cached_property
    def is_angle(self) -> Bools:  # [channel]
        return np.array([channel.endswith(ANGLE_SUFFIX) for channel in self.channels])

    @cached_property
    def _switch_index(self) -> dict[str, int]:
        return {switch.lower(): self.sensor_index[switch] for switch in self.switches}

    def index_of(self, name: str) -> int:
        """Of the sensor that reports under this name, or -1. A switch's matches in any case, as it does in OpenDSS."""
        return self.sensor_index.get(name, self._switch_index.get(name.lower(), -1))

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.sensors), len(self.channels)

    def __hash__(self) -> int:
        """Of a few names, since it is asked for with every batch."""
        return hash((self.sensors[:2], self.sensors[-2:], self.channels))

    @lru_cache(LAYOUTS)  # noqa: B019 - layouts last as long as the process
    def cells_of(self, part: Layout) -> Ints:
        """[sensor, channel] of the part: where each is among a snapshot's flattened values."""
        sensors = np.array([self.sensor_index[sensor] for sensor in part.sensors], np.int64)
        channels = np.array([self.channels.index(channel) for channel in part.channels], np.int64)
        return sensors[:, None] * len(self.channels) + channels

    def __or__(self, other: Layout) -> Layout:
        """A switch that has the name of a sensor, as a recloser may, is that sensor."""
        pairs = zip(astuple(self), astuple(other), strict=True)
        sensors, channels, switches = (tuple(dict.fromkeys(mine + theirs)) for mine, theirs in pairs)
        measuring = {*self.sensors} - {*self.switches} | {*other.sensors} - {*other.switches}
        return Layout(sensors, channels, tuple(switch for switch in switches if switch not in measuring))


@dataclass(frozen=True)
class Snapshots:
    """Successive snapshots of one network. A tick with no new reading has none, so ticks may be skipped."""

    layout: Layout
    tick_s: Fraction
    tick: Ints  # [time], counted from the epoch, rising
    restart: Bools  # [time], true for the first snapshot of all and the first after a silence of max_gap_s
    value: Floats  # [time, sensor, channel], the latest reading; NaN when there is none since the restart
    fresh: Bools  # [time, sensor, channel], true when that reading is new at this tick
    age_s: Floats  # [time, sensor, channel], from that reading to the tick; infinite when there is none

    def __len__(self) -> int:
        return len(self.tick)

    def __getitem__(self, rows: slice | Bools) -> Snapshots:
        return Snapshots(self.layout, self.tick_s, *[getattr(self, name)[rows] for name in _ALONG_TIME])

    @cached_property
    def time_us(self) -> Ints:
        return time_of(self.tick, self.tick_s)

    def select(self, layout: Layout) -> Snapshots:
        """The same ticks, for some of the sensors and channels."""
        if layout == self.layout:
            return self
        cells, flat = self.layout.cells_of(layout), (len(self), math.prod(self.layout.shape))
        chosen = [getattr(self, name).reshape(flat).take(cells, axis=1) for name in _CELLS]
        return Snapshots(layout, self.tick_s, self.tick, self.restart, *chosen)

    @staticmethod
    def join(parts: Sequence[Snapshots]) -> Snapshots:
        joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _ALONG_TIME}
        return replace(parts[0], **joined)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Lull:
    """Word that there is no snapshot between two ticks, which comes when none does."""

    tick_s: Fraction
    after_tick: int  # of the last snapshot
    next_tick: int  # the earliest that the next can have


_CELLS = ("value", "fresh", "age_s")
_ALONG_TIME = ("tick", "restart", *_CELLS)
