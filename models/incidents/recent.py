"""The last few snapshots of a network, each of which may turn out to be the onset of an incident."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodewake.models.arrays import Floats, Ints
from nodewake.models.incidents.habits import STAY, Habits
from nodewake.models.incidents.neighbours import Neighbours
from nodewake.models.stream.snapshots import Snapshots

ONSETS = 5
SILENT_TICKS = 24
MAX_UNITS = 8.0  # so that an absurd reading is soon forgotten
UNREST_READINGS = 4
HEARD_SNAPSHOTS = 24
LARGEST = 1e20  # leaves float32 room to compute


@dataclass(frozen=True)
class Recent:
    """Arrays are [snapshot, sensor, channel], newest first."""

    reading: Floats  # ONSETS of them, NaN where none was fresh
    held: Floats  # ONSETS + STAY: the latest reading at the time, or NaN
    held_for: Floats  # ONSETS + 1: ticks from that reading until now, or infinity
    unrest: Floats  # ONSETS + 1: the running mean of the steps between readings, in units
    astray: Floats  # ONSETS + 1: how far the neighbours had strayed on a one-sided channel, in units
    heard: Floats  # [sensor, channel], the running share of snapshots with a reading

    @staticmethod
    def blank(shape: tuple[int, ...]) -> Recent:
        def rows(more: int, fill: float) -> Floats:
            return np.full((ONSETS + more, *shape), fill, np.float32)

        heard = np.ones(shape, np.float32)
        return Recent(rows(0, np.nan), rows(STAY, np.nan), rows(1, np.inf), rows(1, 1), rows(1, 0), heard)

    def after(self, reading: Floats, ticks: Floats | float, habits: Habits, neighbours: Neighbours) -> Recent:
        """With a snapshot that comes `ticks` later, which is infinite at a restart."""
        fresh, held_for = ~np.isnan(reading), self.held_for + ticks
        held, silent_for = np.where(fresh, reading, self.held[0]), np.where(fresh, 0, held_for[0])
        step = np.minimum(np.abs(reading - self.held[0]) / habits.unit, MAX_UNITS)
        unrest = self.unrest[0] + np.where(fresh & (held_for[0] < np.inf), step - self.unrest[0], 0) / UNREST_READINGS
        above = np.where(silent_for < SILENT_TICKS, (held - habits.usual) / habits.unit, 0)
        astray = np.abs(above) * np.isfinite(np.where(above > 0, *habits.free))
        return Recent(
            pushed(self.reading, reading),
            pushed(self.held, held),
            pushed(held_for, silent_for),
            pushed(self.unrest, unrest),
            pushed(self.astray, neighbours.mean(np.minimum(astray, MAX_UNITS))),
            self.heard + (fresh - self.heard) / HEARD_SNAPSHOTS,
        )


def pushed(rows: NDArray[Any], newest: NDArray[Any]) -> NDArray[Any]:
    """Without the oldest."""
    return np.concatenate([newest[None], rows[:-1]], dtype=rows.dtype)


def fresh_readings(snapshots: Snapshots, row: slice | Ints) -> Floats:
    """[..., sensor, channel], NaN where there is none. A switch that changes or an angle that turns is no incident."""
    counted = snapshots.fresh[row] & ~snapshots.layout.is_state & ~snapshots.layout.is_angle
    return np.where(counted, snapshots.value[row].clip(-LARGEST, LARGEST), np.nan).astype(np.float32)
