"""Follows a stream of snapshots, and reports each fault once."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from nodewake.models.arrays import Bools
from nodewake.models.faults.detection.baseline import BASELINE_FRAMES, LIVE_PU
from nodewake.models.faults.detection.event import MAX_EVENT_FRAMES
from nodewake.models.faults.detection.intake import Intake, switch_layout
from nodewake.models.faults.detection.state import FaultState, Finding
from nodewake.models.faults.detection.topology import Topologies
from nodewake.models.faults.detection.tracker import Tracker
from nodewake.models.faults.detection.trigger import MEMORY_FRAMES, UNWATCHED, jumps
from nodewake.models.faults.fault import Fault
from nodewake.models.faults.locator import Locator, Ranker
from nodewake.models.faults.physics.grid import Grid
from nodewake.models.faults.physics.probes import Sensor
from nodewake.models.stream.snapshots import LAYOUTS, Snapshots
from nodewake.models.stream.ticks import span_us

KEPT_FRAMES = max(MEMORY_FRAMES, BASELINE_FRAMES, MAX_EVENT_FRAMES)
FRAMES_AT_ONCE = 1024  # keeps the trigger's arrays in the processor's cache
SILENT_TICKS = 6  # without a voltage, after which an event is judged on what it has


class FaultFinder:
    """Holds nothing of any stream, so networks may share one."""

    def __init__(self, grid: Grid, sensors: Sequence[Sensor], ranker: Ranker | None = None) -> None:
        self._topologies = Topologies(grid, sensors, lambda switched: Locator(switched, sensors, ranker))
        self.grid, self.sensors, self.probes = grid, tuple(sensors), self._topologies.probes
        self._intake = lru_cache(LAYOUTS)(partial(Intake, grid, self.probes))
        self._channel = np.where(self.probes.is_current, UNWATCHED, self.probes.cell % self.probes.layout.shape[1])
        self.layout = self.probes.layout | switch_layout(grid)
        self.assumptions = grid.assumptions
        self.id = f"locator-{_digest(grid, sensors)}-{ranker.id}" if ranker else f"physics-{_digest(grid, sensors)}"

    def advance(self, state: FaultState | None, snapshots: Snapshots) -> tuple[FaultState, list[Fault]]:
        """The faults that these snapshots reveal. One with the onset of an earlier one replaces it."""
        state = state if state and state.magnitude_pu.shape[1] == len(self.probes.cell) else self._blank()
        tracker = Tracker(self._topologies, state, with_evidence=True)
        self._advance(tracker, state, snapshots)
        return state, tracker.ledger.news

    def review(self, recording: Iterable[Snapshots]) -> list[Finding]:
        """The last word on each fault in a whole recording, with the change and the switch states behind it."""
        state = self._blank()
        tracker = Tracker(self._topologies, state, with_evidence=False)
        for snapshots in recording:
            self._advance(tracker, state, snapshots)
        tracker.interrupt(len(state.time_us) - 1)
        return [finding for finding in tracker.ledger.findings.values() if not finding.fault.withdrawn]

    def why_blind(self, snapshots: Snapshots) -> str | None:
        """Why no fault could show in snapshots like these, if none could."""
        snapshots = snapshots.select(self.probes.layout)
        magnitude_pu = self._intake(snapshots.layout).phasors(snapshots).magnitude_pu[:, ~self.probes.is_current]
        if not snapshots.fresh.any() or (magnitude_pu > LIVE_PU).any():
            return None
        if np.isnan(magnitude_pu).all():
            return "no reading has both a magnitude within ten times the grid model's and an angle"
        return "every voltage is far below the grid model's. Either the grid is dead, or they are not in volts"

    def _blank(self) -> FaultState:
        return FaultState.blank(len(self.probes.cell))

    def _advance(self, tracker: Tracker, state: FaultState, snapshots: Snapshots) -> None:
        starts = {*snapshots.restart.nonzero()[0].tolist(), *range(0, len(snapshots), FRAMES_AT_ONCE)}
        for start, stop in pairwise([*sorted(starts), len(snapshots)]):
            if snapshots.restart[start]:
                tracker.interrupt(len(state.time_us) - 1)
                state.keep(slice(0))
                state.sag = None
            self._follow(tracker, state, snapshots if len(starts) == 1 else snapshots[start:stop])
            state.trim(KEPT_FRAMES)

    def _follow(self, tracker: Tracker, state: FaultState, snapshots: Snapshots) -> None:
        intake, time_us, kept = self._intake(snapshots.layout), snapshots.time_us, len(state.time_us)
        magnitude_pu, angle_rad, measured = intake.phasors(snapshots)
        frames = measured.nonzero()[0]
        state.extend(time_us[frames], magnitude_pu.take(frames, axis=0), angle_rad.take(frames, axis=0))
        jumped = np.zeros(len(snapshots), bool)
        jumped[frames] = jumps(state.time_us, state.magnitude_pu, state.angle_rad, self._channel, kept)
        if state.closed is None or len(state.closed) != len(self._topologies.grid.closed):
            state.closed = self._topologies.grid.closed
        closed, moved, reported = intake.switches(snapshots, state.closed)

        for index in _eventful(state, jumped | moved):
            now_us, row = int(time_us[index]), kept - 1 + int(frames.searchsorted(index))  # of the frame before
            state.switches_report = bool(reported[index])
            if moved[index]:
                state.switched_us = now_us
            if (state.event or state.sag) and now_us - state.time_us[row] > span_us(SILENT_TICKS, snapshots.tick_s):
                tracker.interrupt(row)
            if measured[index]:
                tracker.take(row + 1, bool(jumped[index]))
            if moved[index]:  # only now, since an event is located on the grid as it stood before
                state.closed = tuple(closed[index].tolist())


def _eventful(state: FaultState, notable: Bools) -> Iterator[int]:
    """The snapshots that are notable, or that come while the state follows an event or a sag."""
    index, stops = 0, [*notable.nonzero()[0].tolist(), len(notable)]
    while (index := index if state.event or state.sag else stops[bisect_left(stops, index)]) < len(notable):
        yield index
        index += 1


def _digest(grid: Grid, sensors: Sequence[Sensor]) -> str:
    # Single precision hides the last bits, in which machines differ.
    sizes = [np.abs(branch.admittance).max() for branch in grid.branches] + np.abs(grid.loads.power_va).tolist()
    wiring = [(branch.name, branch.nodes.tolist()) for branch in grid.branches]
    content = repr((grid.buses, wiring, list(sensors))).encode() + np.float32(sizes).tobytes()
    return hashlib.sha256(content).hexdigest()[:12]
