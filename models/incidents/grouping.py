"""Gives each sensor that has just left its forecast to an open incident nearby, or to a new one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from statistics import median

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.incidents.episode import Episode, Member
from nodewake.models.incidents.habits import STAY
from nodewake.models.incidents.incident import Incident
from nodewake.models.incidents.neighbours import Neighbours
from nodewake.models.incidents.recent import Recent
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.ticks import US, time_of

JOINS = 1.8  # the size of a move that is taken for part of an incident next to it
SPREADING_TICKS = 12  # After that it takes a surprise to join, or an incident would creep along with the rush hour.
WIDESPREAD_SENSORS = 4  # and over half of all: then no edges are needed


@dataclass(frozen=True)
class Departures:
    """How each sensor stands at one snapshot."""

    layout: Layout
    tick_s: Fraction
    onset_tick: Ints  # [onset], the first being now
    size: Floats  # [onset, sensor, channel], of the move
    strength: Floats  # likewise: its surprise over the threshold, and 0 inside the forecast's interval
    forecast: Floats  # [onset, sensor, channel]
    recent: Recent
    usual: Floats  # [sensor, channel]

    @cached_property
    def strongest(self) -> Floats:  # [sensor]
        return np.asarray(self.strength.max(0).max(1))

    def onset_and_channel(self, sensor: int) -> tuple[int, int]:
        measure = self.strength if self.strongest[sensor] > 1 else self.size
        return divmod(int(measure[:, sensor].argmax()), len(self.layout.channels))

    def member(self, sensor: int) -> Member:
        onset, channel = self.onset_and_channel(sensor)
        held = self.recent.held[:, sensor, channel].tolist()
        latest, before = held[0], median(held[onset + 1 : onset + 1 + STAY])
        return Member(sensor, channel, latest - before, before, float(self.usual[sensor, channel]))

    def episode(self, sensor: int) -> Episode:
        """One that begins at this sensor, with no members yet."""
        onset, channel = self.onset_and_channel(sensor)
        ticks = self.onset_tick[[0, onset]]
        now_us, onset_us = time_of(ticks, self.tick_s).tolist()
        # A float32 is printed as the short decimal that it stands for.
        value, expected = (float(str(each[sensor, channel])) for each in (self.recent.held[0], self.forecast[onset]))
        name, after_s = self.layout.sensors[sensor], (now_us - onset_us) / US
        untold = Incident(onset_us, name, 0, "firing", self.layout.channels[channel], value, expected, (), after_s, 0)
        return Episode(untold, *ticks.tolist())


def group(departures: Departures, open_episodes: Sequence[Episode], neighbours: Neighbours) -> list[Episode]:
    """Adds members to the open episodes, oldest first, and returns the new ones."""
    strongest = departures.strongest
    strong = set((strongest > 1).nonzero()[0].tolist())
    if not (strong or open_episodes):
        return []
    # Sets, so that the work on an incident does not grow with the network.
    leaving = strong.union((departures.size.max(0) > JOINS).nonzero()[0].tolist())
    unheard = set((departures.recent.held_for[0] >= STAY).all(1).nonzero()[0].tolist())
    widespread = max(len(strongest) // 2 + 1, WIDESPREAD_SENSORS)

    def reach(front: set[int], among: set[int]) -> list[int]:
        is_widespread = len(among) + len(front - among) >= widespread
        return _in_order(departures, among if is_widespread else _reach(front, among, unheard, neighbours))

    def take(episode: Episode, sensors: list[int]) -> None:
        episode.join([departures.member(sensor) for sensor in sensors], departures.layout.sensors)
        leaving.difference_update(sensors)
        strong.difference_update(sensors)

    for episode in open_episodes:
        spreading = departures.onset_tick[0] - episode.onset_tick <= SPREADING_TICKS
        if (among := leaving if spreading else strong) and (reached := reach(set(episode.sensors), among)):
            take(episode, reached)
    new = []
    for sensor in sorted(strong, key=lambda sensor: (-strongest[sensor], sensor)):
        if sensor in strong:
            reached = reach({sensor}, leaving)
            new.append(departures.episode(reached[0]))
            take(new[-1], reached)
    return new


def _in_order(departures: Departures, sensors: set[int]) -> list[int]:
    """Those that could raise an alert alone come first; then the earliest, and then the strongest."""
    strongest = departures.strongest
    return sorted(
        sorted(sensors),
        key=lambda sensor: (strongest[sensor] <= 1, -departures.onset_and_channel(sensor)[0], -strongest[sensor]),
    )


def _reach(front: set[int], leaving: set[int], unheard: set[int], neighbours: Neighbours) -> set[int]:
    """Those of `leaving` that are joined to the front: directly, through each other, or past one that is unheard."""
    reached: set[int] = set()
    while front:
        near = neighbours.around(front)
        front = ((near | neighbours.around(near & unheard)) & leaving) - reached
        reached |= front
    return reached
