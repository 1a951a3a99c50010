"""Readings as they arrive: irregular, unordered and perhaps repeated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Readings:
    """One network's readings, in the order of their arrival."""

    time_us: Ints  # [reading]
    sensor: Ints  # [reading], along the network's layout
    value: Floats  # [reading, channel], NaN when missing
    partition: Ints  # [reading], the Kafka partition or the file that held it
    offset: Ints  # [reading], its offset or line there

    @staticmethod
    def none(channels: int) -> Readings:
        nothing = np.empty(0, np.int64)
        return Readings(nothing, nothing, np.empty((0, channels), np.float32), nothing, nothing)

    @staticmethod
    def join(parts: Sequence[Readings]) -> Readings:
        return Readings(*map(np.concatenate, zip(*[part.columns for part in parts], strict=True)))

    @property
    def columns(self) -> tuple[Ints, Ints, Floats, Ints, Ints]:
        return self.time_us, self.sensor, self.value, self.partition, self.offset

    def __len__(self) -> int:
        return len(self.time_us)

    def __getitem__(self, rows: slice | Bools | Ints) -> Readings:
        return Readings(
            self.time_us[rows], self.sensor[rows], self.value[rows], self.partition[rows], self.offset[rows]
        )


@dataclass(frozen=True)
class Missed:
    """A partition no longer had the offset that was to be read next."""

    cause: Literal["deleted", "truncated", "remade"]
    partition: int
    offset: int
    resumed_at: int = 0


@dataclass(frozen=True)
class Progress:
    """What a source knows, with each batch, about the readings still to come."""

    clock_s: float  # the wall clock when the batch was read
    partitions: tuple[int, ...] = (0,)
    unread: frozenset[int] = frozenset()  # the partitions not known to be drained
    ordered: bool = False  # no later batch holds an earlier stamp
    ended: bool = False
    missed: tuple[Missed, ...] = ()  # found since the last batch


def settle(readings: Readings) -> tuple[Readings, Readings]:
    """Splits readings into those to use, sorted by time, and conflicts. Duplicates are in neither.

    Of different values for one sensor, channel and time, the least is used, so arrival order has no say.
    """
    readings = readings[np.lexsort((readings.sensor, readings.time_us))]
    if not _repeats_stamp(readings).any():
        return readings, readings[:0]

    readings = readings[np.lexsort((*readings.value.T[::-1], readings.sensor, readings.time_us))]
    missing = np.isnan(readings.value)
    duplicate = _repeats_stamp(readings)
    duplicate[1:] &= ((readings.value[1:] == readings.value[:-1]) | (missing[1:] & missing[:-1])).all(axis=1)
    readings, missing = readings[~duplicate], missing[~duplicate]

    # Records of one stamp may each carry different channels: a channel goes to the first that has it.
    opens = ~_repeats_stamp(readings)
    row = np.arange(len(readings))[:, None]
    first = np.minimum.reduceat(np.where(missing, len(readings) - 1, row), np.flatnonzero(opens))
    chosen = np.take_along_axis(readings.value, first, axis=0)[np.cumsum(opens) - 1]
    conflict = (~missing & (readings.value != chosen)).any(axis=1)
    return readings[~conflict], readings[conflict]


def _repeats_stamp(readings: Readings) -> Bools:
    repeats = np.zeros(len(readings), bool)
    repeats[1:] = (np.diff(readings.time_us) == 0) & (np.diff(readings.sensor) == 0)
    return repeats
