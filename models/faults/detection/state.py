"""What the fault finder remembers of a stream. Checkpoints hold these fields, so a new one needs a default."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from nodewake.models.arrays import Complexes, Floats, Ints
from nodewake.models.faults.detection.baseline import Baseline
from nodewake.models.faults.detection.change import Change
from nodewake.models.faults.detection.record import Record
from nodewake.models.faults.detection.topology import Closed
from nodewake.models.faults.fault import Fault
from nodewake.models.stream.ticks import NEVER, US

MAX_FAULT_US = 5 * US  # voltages that have not recovered by then are the new normal


@dataclass(frozen=True, eq=False)
class Finding:
    """A fault, with what it was located from."""

    fault: Fault
    change: Change
    closed: Closed
    record: Record | None = None

    def dated(self, onset_us: int) -> Finding:
        return replace(self, fault=replace(self.fault, onset_us=onset_us))

    def continuing(self, earlier: Finding) -> Finding:
        record = self.record.preceded_by(earlier.record) if self.record and earlier.record else self.record
        return replace(self.dated(earlier.fault.onset_us), record=record)


@dataclass(frozen=True, eq=False)
class Before:
    """The grid as it stood until a jump."""

    until_us: int
    baseline: Baseline
    closed: Closed
    lead_us: int = NEVER  # the first frame of the records of what follows


@dataclass
class Event:
    """A jump that is being measured."""

    start_us: int
    reported: Fault | None = None
    before: Before | None = None
    record: Record | None = None  # of what was reported


@dataclass
class Sag:
    """A fault that has not cleared. Whatever happens meanwhile is measured against the grid before it."""

    until_us: int
    before_pu: Floats  # [probe], magnitudes
    depth: Floats  # [probe], their relative change
    before: Before | None = None  # like `finding`, None after a reclosure
    finding: Finding | None = None
    held: bool = False  # back from being reported, since a switch may yet explain it

    @staticmethod
    def of(change: Change, start_us: int) -> Sag:
        return Sag(start_us + MAX_FAULT_US, np.abs(change.steady_pu), change.depth)


@dataclass
class Recent:
    """A reported fault that a breaker may yet reclose onto."""

    finding: Finding
    last_shot_us: int


@dataclass
class FaultState:
    time_us: Ints  # [time], the latest frames
    magnitude_pu: Floats  # [time, probe]
    angle_rad: Floats  # [time, probe]
    steady_since_us: int
    event: Event | None = None
    sag: Sag | None = None
    recent: list[Recent] = field(default_factory=list)  # the latest shot last
    closed: Closed | None = None
    switched_us: int = NEVER
    switches_report: bool = False

    @staticmethod
    def blank(probes: int) -> FaultState:
        none = np.empty((0, probes))
        return FaultState(np.empty(0, np.int64), none, none, NEVER)

    def extend(self, time_us: Ints, magnitude_pu: Floats, angle_rad: Floats) -> None:
        self.time_us = np.concatenate([self.time_us, time_us])
        self.magnitude_pu = np.concatenate([self.magnitude_pu, magnitude_pu])
        self.angle_rad = np.concatenate([self.angle_rad, angle_rad])

    def keep(self, rows: slice) -> None:
        self.time_us, self.magnitude_pu, self.angle_rad = (
            self.time_us[rows].copy(),
            self.magnitude_pu[rows].copy(),
            self.angle_rad[rows].copy(),
        )

    def trim(self, frames: int) -> None:
        """Keeps so many of the latest, and all that a record may yet need."""
        ongoing = self.sag or self.event
        needed = self.row_of(ongoing.before.lead_us) if ongoing and ongoing.before else len(self.time_us)
        self.keep(slice(min(needed, max(len(self.time_us) - frames, 0)), None))

    def row_of(self, time_us: int) -> int:
        return int(self.time_us.searchsorted(time_us))

    def frames(self, rows: slice, origin_us: int) -> tuple[Floats, Complexes]:
        return (self.time_us[rows] - origin_us) / US, self.magnitude_pu[rows] * np.exp(1j * self.angle_rad[rows])
