"""What is known of each network now. The job, or a reader of its topics, writes here, and the web server reads."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import Literal

import numpy as np

from nodewake.connectors.dashboard.subject import Subject
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.track import Track, ticks_to_keep
from nodewake.models.stream.snapshots import Snapshots
from nodewake.models.stream.ticks import US

MAX_TRACK_BYTES = 2**27  # of all networks together
STALE_TICKS, MIN_STALE_S = 3, 5.0
ARRIVING_S = 10.0
CURRENT_S = 3600.0

Feed = Literal["waiting", "live", "behind", "stale"]


@dataclass
class Pane:
    subject: Subject
    track: Track | None
    clock_s: Callable[[], float] = time.time  # the present, in the network's own time
    latest: Snapshots | None = None
    arrived_s: float = 0.0  # on that clock
    version: int = 0  # rises with each change
    lock: Lock = field(default_factory=Lock)  # of the track

    @staticmethod
    def of(subject: Subject, max_bytes: int) -> "Pane":
        if not (outlook := subject.outlook):
            return Pane(subject, None)
        length = ticks_to_keep(outlook.layout, outlook.horizon, max_bytes)
        return Pane(subject, Track.empty(outlook.layout, outlook.horizon, length))

    def add_snapshots(self, snapshots: Snapshots) -> None:
        if self.track:
            with self.lock:
                self.track.add_snapshots(snapshots)
        # The latest is the last to come, even if it is older: the job has started afresh, and is behind.
        self.latest, self.arrived_s = snapshots, self.clock_s()
        self.version += 1

    def add_snapshot_part(self, snapshots: Snapshots) -> None:
        """From a message or a row group, which may hold nothing of this network's, or the rest of the last tick."""
        if not snapshots:
            return
        if self.latest and self.latest.time_us[-1] == snapshots.time_us[0]:
            np.copyto(snapshots.value[0], self.latest.value[-1], where=np.isnan(snapshots.value[0]))
        self.add_snapshots(snapshots)

    def add_forecasts(self, forecasts: Forecasts) -> None:
        if self.track:
            with self.lock:
                self.track.add_forecasts(forecasts)
            self.version += 1

    @property
    def time_us(self) -> int | None:
        return None if self.latest is None else int(self.latest.time_us[-1])

    @property
    def age_s(self) -> float | None:
        """Of the latest snapshot. Stamps from a clock that is ahead do not keep it young."""
        time_us = self.time_us
        return None if time_us is None else self.clock_s() - min(time_us / US, self.arrived_s)

    @property
    def feed(self) -> Feed:
        latest, age_s = self.latest, self.age_s
        if latest is None or age_s is None:
            return "waiting"
        if age_s <= max(MIN_STALE_S, STALE_TICKS * float(latest.tick_s)) + self.subject.lateness_s:
            return "live"
        return "behind" if self.clock_s() - self.arrived_s < ARRIVING_S else "stale"


class Board:
    def __init__(self, subjects: list[Subject]) -> None:
        share = MAX_TRACK_BYTES // max(1, sum(subject.outlook is not None for subject in subjects))
        self.panes = {subject.name: Pane.of(subject, share) for subject in subjects}

    def add_snapshots(self, element: tuple[str, Snapshots]) -> None:
        self.panes[element[0]].add_snapshots(element[1])

    def add_forecasts(self, output: NetworkForecasts) -> None:
        self.panes[output.network].add_forecasts(output.forecasts)

    def is_current(self, network: str) -> bool:
        """Whether the job has caught up with the network's last hour."""
        pane = self.panes.get(network)
        return pane is not None and (pane.feed == "live" or (pane.age_s or CURRENT_S) < CURRENT_S)

    def pane(self, network: str, at_us: int | None = None, brief: bool = False) -> Pane:
        """A live board has only the present."""
        return self.panes[network]
