"""How surprising it is that a reading has moved as far as it has, and stayed there.

Each of the last few snapshots is tried as the onset, and the move since then is set against the moves to be expected.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.incidents.neighbours import Neighbours
from nodewake.models.stream.snapshots import Snapshots

ONSETS = 5
STAY = 3  # readings that it takes to stay out
# The weights below were chosen on simulated jams in the histories of two road networks.
ABRUPT = 0.9  # of the first reading's move, beside the latest's
GRADUAL = 0.45  # of a move that has held for STAY snapshots, however it began
REBOUND = 2.0  # A dip that is already closing will be over before anyone can act.
LONE = 0.25  # Fewer readings than STAY count as this power of their share.
SLIGHT = 2.5  # units; a smaller move is discounted, however quiet the hour
FLOOR, UNREST, ASTRAY = 0.05, 0.65, 0.6
MAX_ASTRAY = 8.0  # units
MAX_STEP = 8.0  # units, so that an absurd reading is soon forgotten
UNREST_READINGS = 4
HEARD_SNAPSHOTS = 24
SILENT_TICKS = 24
LARGEST = 1e20  # leaves float32 room to compute


class Habits(NamedTuple):
    """What is ordinary at one time of day, in the units of the readings."""

    unit: Floats  # [sensor, channel], the typical move in STAY snapshots, over the whole channel and the whole day
    usual: Floats  # [sensor, channel]
    swing: Floats  # [2, sensor, channel], the typical fall and rise in STAY snapshots
    free: Floats  # [2, sensor, channel]: down to the first a fall is only a recovery, as is a rise up to the second


class Moves(NamedTuple):
    """[onset, sensor, channel], newest onset first, and 0 where there is nothing to judge."""

    size: Floats  # in typical moves at this time of day
    surprise: Floats


@dataclass(frozen=True)
class Recent:
    """The latest snapshots, newest first. Arrays are [ONSETS + 1, sensor, channel]."""

    reading: Floats  # NaN where none was fresh
    held: Floats  # the latest reading at the time
    held_for: Floats  # ticks from that reading until now; infinite when there is none
    unrest: Floats  # the running mean of the steps between readings, in units
    astray: Floats  # how far the neighbours had strayed on a one-sided channel, in units
    heard: Floats  # [sensor, channel], the running share of snapshots with a reading

    @staticmethod
    def blank(shape: tuple[int, ...]) -> Recent:
        reading, held, held_for, unrest, astray = (
            np.full((ONSETS + 1, *shape), fill, np.float32) for fill in (np.nan, 0, np.inf, 0, 0)
        )
        return Recent(reading, held, held_for, unrest, astray, np.ones(shape, np.float32))

    def after(self, reading: Floats, ticks: Floats | float, habits: Habits, neighbours: Neighbours) -> Recent:
        """With a snapshot that comes `ticks` later, which is infinite at a restart."""
        fresh, held_for = ~np.isnan(reading), self.held_for + ticks
        step = np.minimum(np.abs(reading - self.held[0]) / habits.unit, MAX_STEP)
        unrest = self.unrest[0] + np.where(fresh & (held_for[0] < np.inf), step - self.unrest[0], 0) / UNREST_READINGS
        held, silent_for = np.where(fresh, reading, self.held[0]), np.where(fresh, 0, held_for[0])
        # Where traffic is already slower than usual, it is likely to slow further.
        above = (held - habits.usual) / habits.unit * (silent_for < SILENT_TICKS)
        astray = np.where(above > 0, above * np.isfinite(habits.free[0]), -above * np.isfinite(habits.free[1]))
        return Recent(
            pushed(self.reading, reading),
            pushed(self.held, held),
            pushed(held_for, silent_for),
            pushed(self.unrest, unrest),
            pushed(self.astray, neighbours.mean(np.minimum(astray, MAX_ASTRAY))),
            self.heard + (fresh - self.heard) / HEARD_SNAPSHOTS,
        )

    def judge(self, habits: Habits, forecast: Floats | None = None) -> Moves:
        """With the `forecast` of the latest reading from before each onset, what was foreseen does not count."""
        since, latest, before, span = self.reading[:-1], self.reading[0], self.held[1:], self.held_for[1:]
        rising = latest > before
        sign = np.where(rising, np.float32(1), np.float32(-1))
        start = np.where(rising, np.maximum(before, habits.free[1]), np.minimum(before, habits.free[0]))
        farthest = np.where(rising, np.fmax.accumulate(since), np.fmin.accumulate(since))
        nearest = np.where(rising, self.held[:STAY].min(0), self.held[:STAY].max(0))
        swing = np.where(rising, habits.swing[1], habits.swing[0])

        first, move = sign * (since - start), sign * (latest - start)
        if forecast is not None:
            move = np.minimum(move, sign * (latest - forecast))
        move = np.where((first > 0) & (span < np.inf), move.clip(0), 0)
        kept = np.fmax(move - REBOUND * np.abs(farthest - latest), 0)
        abrupt = (1 - ABRUPT) * kept + ABRUPT * np.fmin(first, kept).clip(0)
        gradual = GRADUAL * np.minimum(sign * (nearest - start), kept)
        weighed = np.maximum(abrupt / np.maximum(span / STAY, 1), gradual / np.maximum(span / ONSETS, 1))
        weighed *= np.minimum(kept / (SLIGHT * habits.unit), 1)

        expected = swing + habits.unit * (FLOOR + UNREST * self.unrest[1:] + ASTRAY * self.astray[1:])
        # A sensor that skips most ticks cannot be waited for.
        readings = np.cumsum(~np.isnan(since), axis=0, dtype=np.float32)
        evidence = (readings >= np.rint(STAY * self.heard)) * np.minimum(readings / STAY, 1) ** LONE
        return Moves(np.fmax(move, 0) / (habits.unit + swing), evidence * weighed / expected)


def pushed(rows: Floats, newest: Floats) -> Floats:
    """Without the oldest."""
    return np.concatenate([newest[None], rows[:-1]], dtype=rows.dtype)


def fresh_readings(snapshots: Snapshots, row: int | Ints) -> Floats:
    """[..., sensor, channel], NaN where there is none. A switch that changes is no incident."""
    counted = snapshots.fresh[row] & ~snapshots.layout.is_state
    return np.where(counted, snapshots.value[row].clip(-LARGEST, LARGEST), np.nan).astype(np.float32)
