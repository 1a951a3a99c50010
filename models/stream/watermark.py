"""How far event time has come. Sensors vote on it, so that no single clock can move it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.compiled import compiled_exactly
from nodewake.models.stream.readings import Progress, Readings
from nodewake.models.stream.ticks import NEVER, US

# A sender that pauses for less than this on the wall clock is still sending.
PAUSE_S = 2.0
# A sensor loses its vote after this many readings, for each voter, that were all from others.
VOTE_ROUNDS = 256


@dataclass
class Votes:
    """Each sensor votes with the stamp that it sent last, so its next reading corrects a wrong one."""

    stamp_us: Ints  # [sensor]
    heard_s: Floats  # [sensor], on the wall clock
    turn: Ints  # [sensor], how many readings had arrived with its last; 0 when it has sent none
    last_two_us: Ints  # the last two different stamps from any sensor

    @staticmethod
    def of(sensors: int) -> Votes:
        return Votes(np.zeros(sensors, np.int64), np.zeros(sensors), np.zeros(sensors, np.int64), np.full(2, NEVER))

    def hear(self, readings: Readings, counted: Bools, clock_s: float) -> None:
        cast = readings.sensor, readings.time_us, counted, float(clock_s)
        _cast(*cast, self.stamp_us, self.heard_s, self.turn, self.last_two_us)

    @property
    def last_heard_s(self) -> float:
        return float(self.heard_s[self.heard_s.argmax()])

    def tally(self, clock_s: float | None = None) -> tuple[int, int]:
        """The latest time that most voters have reached, and how many vote.

        Given a clock, it counts the time since each was heard.
        """
        stamps = np.empty(len(self.turn), np.int64)
        clock_s = math.nan if clock_s is None else float(clock_s)
        voters = _collect(self.stamp_us, self.heard_s, self.turn, self.last_two_us, clock_s, stamps)
        stamps[:voters].sort()
        return int(stamps[(voters - 1) // 2]) if voters else NEVER, voters

    def reached_us(self, clock_s: float | None = None) -> int:
        return self.tally(clock_s)[0]


@dataclass
class Watermark:
    network: Votes
    partitions: dict[int, Votes] = field(default_factory=dict)
    first_heard_s: float | None = None

    def hear(self, readings: Readings, counted: Bools, clock_s: float) -> None:
        """Only those that are `counted` vote."""
        partitions = sorted(set(readings.partition[counted].tolist()))
        if not partitions:
            return
        if self.first_heard_s is None:
            self.first_heard_s = clock_s
        self.network.hear(readings, counted, clock_s)
        for partition in partitions:
            if partition not in self.partitions:
                self.partitions[partition] = Votes.of(len(self.network.turn))
            self.partitions[partition].hear(readings, counted & (readings.partition == partition), clock_s)

    def time_us(self, progress: Progress, sensors: int) -> int:
        """`sensors` is how many could vote."""
        time_us, voters = self.network.tally()
        if voters <= sensors / 2:  # the few that report may be those whose clocks are wrong
            time_us = min(time_us, int(progress.clock_s * US))
        for partition in progress.partitions:
            if (limit_us := self._limit_us(partition, progress)) is not None:
                time_us = min(time_us, limit_us)
        return time_us

    def _limit_us(self, partition: int, progress: Progress) -> int | None:
        """How far one partition lets the watermark go. An idle one sets no limit."""
        votes = self.partitions.get(partition)
        if partition in progress.unread:
            return votes.reached_us() if votes else NEVER
        # A sender that runs faster than real time fills partitions in turns, so a drained one may still be behind.
        heard_s = votes.last_heard_s if votes else self.first_heard_s
        if heard_s is not None and progress.clock_s - heard_s < PAUSE_S:
            return votes.reached_us(progress.clock_s) if votes else NEVER
        return None


@compiled_exactly
def _cast(
    sensor: Ints,
    time_us: Ints,
    counted: Bools,
    clock_s: float,
    stamp_us: Ints,
    heard_s: Floats,
    turn: Ints,
    last_two_us: Ints,
) -> None:
    turns = 0
    for one in turn:
        turns = max(turns, one)
    for reading in range(len(sensor)):
        if counted[reading]:
            voter, turns = sensor[reading], turns + 1
            stamp_us[voter], heard_s[voter], turn[voter] = time_us[reading], clock_s, turns
            if time_us[reading] != last_two_us[1]:
                last_two_us[0], last_two_us[1] = last_two_us[1], time_us[reading]


@compiled_exactly
def _collect(stamp_us: Ints, heard_s: Floats, turn: Ints, last_two_us: Ints, clock_s: float, stamps: Ints) -> int:
    """Puts the voters' stamps first in `stamps`, and counts them. The clock may be NaN."""
    turns = heard = voters = 0
    for one in turn:
        turns, heard = max(turns, one), heard + (one > 0)
    waited_us = 0
    for sensor in range(len(turn)):
        if turn[sensor] > 0 and turns - turn[sensor] < VOTE_ROUNDS * heard:
            waited_us = 0 if np.isnan(clock_s) else int((clock_s - heard_s[sensor]) * US)
            stamps[voters] = stamp_us[sensor] + waited_us
            voters += 1
    if voters == 1:  # a lone sensor has to confirm itself
        stamps[0] = min(last_two_us[0], last_two_us[1]) + waited_us
    return voters
