"""Turns readings into snapshots, by deciding when each tick closes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.stream.arrivals import are_settled, contents, runs, uniform
from nodewake.models.stream.completeness import complete_ticks
from nodewake.models.stream.held import Held
from nodewake.models.stream.readings import Progress, Readings, settle
from nodewake.models.stream.snapshots import Layout, Lull, Snapshots
from nodewake.models.stream.ticks import NEVER, US, last_stamp_us, last_tick_before, tick_of
from nodewake.models.stream.timing import Timing, TimingSettings, gaps_us, infer_tick
from nodewake.models.stream.watermark import PAUSE_S, Votes, Watermark

CELLS_PER_BATCH = 2**16
STAMPS_TO_INFER_TICK = 10


@dataclass(frozen=True)
class Refused:
    late: Readings
    conflicts: Readings


@dataclass
class BuilderState:
    layout: Layout
    watermark: Watermark
    held: Held
    pending: Readings
    arrived_s: Floats  # [pending reading], on the wall clock
    tick_s: Fraction | None
    closed_tick: int = NEVER


@dataclass(frozen=True)
class SnapshotBuilder:
    layout: Layout
    settings: TimingSettings
    _timings: dict[tuple[int, int], Timing] = field(default_factory=dict, init=False, compare=False, repr=False)

    def start(self) -> BuilderState:
        sensors, channels = self.layout.shape
        watermark, held = Watermark(Votes.of(sensors)), Held.of(self.layout)
        return BuilderState(self.layout, watermark, held, Readings.none(channels), np.empty(0), self.settings.tick_s)

    def can_continue(self, state: BuilderState) -> bool:
        tick_s = self.settings.tick_s
        return tick_s is None or state.tick_s in (None, tick_s)

    def add(self, state: BuilderState, readings: Readings, progress: Progress) -> Iterator[Snapshots | Refused]:
        """Takes one batch, which may be empty, and yields what it settles. `state` changes as it goes."""
        if len(readings):
            yield from self._take(state, uniform(readings), progress.clock_s)
        if len(state.pending):
            state.tick_s = state.tick_s or self.settings.tick_s or self._infer_tick(state, progress)
            if state.tick_s is not None:
                yield from self._close(state, self._timing(state.tick_s), progress)

    def lull(self, state: BuilderState, progress: Progress) -> Lull | None:
        """How long the snapshots have paused by the wall clock. Only a live source with nothing unread can tell."""
        if progress.unread or progress.ordered or progress.ended or state.tick_s is None:
            return None
        if progress.clock_s - state.watermark.network.last_heard_s < PAUSE_S:
            return None
        last = int(state.held.tick[-1])
        overdue = self._last_overdue(state, self._timing(state.tick_s), progress.clock_s)
        following = int(tick_of(state.pending.time_us, state.tick_s).min(initial=overdue + 1))
        return Lull(state.tick_s, last, following) if NEVER < last < following - 1 else None

    @cached_property
    def _ticks_per_batch(self) -> int:
        return max(1, CELLS_PER_BATCH // math.prod(self.layout.shape))

    def _timing(self, tick_s: Fraction) -> Timing:
        if (ratio := tick_s.as_integer_ratio()) not in self._timings:
            self._timings[ratio] = self.settings.resolve(tick_s)
        return self._timings[ratio]

    def _watermark_us(self, state: BuilderState, progress: Progress) -> int:
        return state.watermark.time_us(progress, len(self.layout.sensors) - len(self.layout.switches))

    def _take(self, state: BuilderState, readings: Readings, clock_s: float) -> Iterator[Refused]:
        given, measured = contents(readings, self.layout)
        state.watermark.hear(readings, measured, clock_s)
        if np.count_nonzero(given) < len(readings):
            readings = readings[given]
        if state.tick_s is not None and state.closed_tick > NEVER:
            behind = readings.time_us <= last_stamp_us(state.closed_tick, state.tick_s)
            if np.count_nonzero(behind):
                past, readings = readings[behind], readings[~behind]
                late, conflict = state.held.judge(past, tick_of(past.time_us, state.tick_s))
                late[late] = ~state.held.catch_up(past[late], self.layout)
                yield Refused(past[late], past[conflict])
        state.pending = Readings.join([state.pending, readings]) if len(state.pending) else readings
        state.arrived_s = np.concatenate([state.arrived_s, np.full(len(readings), clock_s)])

    def _close(self, state: BuilderState, timing: Timing, progress: Progress) -> Iterator[Snapshots | Refused]:
        pending, tick = state.pending, tick_of(state.pending.time_us, timing.tick_s)
        state.closed_tick = self._last_closed(state, tick, timing, progress)
        due = tick <= state.closed_tick
        if not (count := np.count_nonzero(due)):
            return
        if count == len(due):
            used, state.pending, state.arrived_s = pending, Readings.none(self.layout.shape[1]), np.empty(0)
        else:
            used, state.pending, state.arrived_s, tick = pending[due], pending[~due], state.arrived_s[~due], tick[due]
        if not are_settled(used, self.layout):
            used, conflicts = settle(used)
            tick = tick_of(used.time_us, timing.tick_s)
            if len(conflicts):
                yield Refused(conflicts[:0], conflicts)
        bounds = runs(tick)
        for start in range(0, len(bounds) - 1, self._ticks_per_batch):
            part = bounds[start : start + self._ticks_per_batch + 1]
            yield state.held.advance(used, tick[part[:-1]], part, self.layout, timing)

    def _last_closed(self, state: BuilderState, tick: Ints, timing: Timing, progress: Progress) -> int:
        first, last = int(tick[tick.argmin()]), int(tick[tick.argmax()])  # far quicker than min() on a few
        if progress.ended:
            return last
        if progress.ordered:
            return last - 1
        passed = last_tick_before(self._watermark_us(state, progress) - timing.lateness_us, timing.tick_s)
        # Only ticks with readings close, so a watermark that jumps ahead and comes back has made nothing late.
        closed = int(tick[tick <= passed].max()) if first <= passed else state.closed_tick
        if closed == NEVER and passed + 1 == first:  # the first tick of all has none before it to wait for
            closed = passed
        # Behind unread records there is no hurry, and they may hold readings that nothing else hints at.
        if not progress.unread:
            closed = max(closed, self._last_silent(state, tick, timing, progress.clock_s))
            if first <= closed + 1 <= last:
                count, votes = min(last - closed, self._ticks_per_batch), state.watermark.network
                closed += complete_ticks(closed + 1, count, state.pending, tick, state.held, votes, self.layout, timing)
        return closed

    def _last_silent(self, state: BuilderState, tick: Ints, timing: Timing, clock_s: float) -> int:
        """The last tick that is overdue by the wall clock, with nothing arriving for it or an earlier one."""
        wait_s = max(timing.lateness_s, PAUSE_S)
        if clock_s - state.arrived_s[state.arrived_s.argmin()] < wait_s:
            return NEVER
        silent = clock_s - state.arrived_s >= wait_s
        overdue = self._last_overdue(state, timing, clock_s)
        return int(tick[(tick <= overdue) & (tick < tick[~silent].min(initial=-NEVER))].max(initial=NEVER))

    def _last_overdue(self, state: BuilderState, timing: Timing, clock_s: float) -> int:
        now_us = min(state.watermark.network.reached_us(clock_s), int(clock_s * US))
        return last_tick_before(now_us - timing.lateness_us, timing.tick_s)

    def _infer_tick(self, state: BuilderState, progress: Progress) -> Fraction | None:
        """Infers from the first few stamps, once they have all arrived, so that batching has no say."""
        readings = state.pending[contents(state.pending, self.layout)[1]]
        silent = not progress.unread and progress.clock_s - state.arrived_s[-1] >= PAUSE_S
        if not (progress.ended or progress.ordered or silent):
            lateness_us = round((self.settings.lateness_s or 0) * US)
            readings = readings[readings.time_us < self._watermark_us(state, progress) - lateness_us]
        stamps = np.unique(np.stack([readings.sensor, readings.time_us], axis=1), axis=0)
        rank = np.arange(len(stamps)) - np.searchsorted(stamps[:, 0], stamps[:, 0])
        enough_us = stamps[rank == STAMPS_TO_INFER_TICK - 1, 1]
        if len(enough_us):
            return infer_tick(gaps_us(readings[readings.time_us < enough_us.min()]))
        if progress.ended:
            return infer_tick(gaps_us(readings)) if rank.any() else Fraction(1)
        return None
