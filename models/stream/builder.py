"""Turns readings into snapshots, by deciding when each tick closes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.stream.held import Held
from nodewake.models.stream.readings import Progress, Readings, settle
from nodewake.models.stream.snapshots import Layout, Lull, Snapshots
from nodewake.models.stream.ticks import NEVER, US, last_tick_before, tick_of, time_of, tolerance_us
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

    def start(self) -> BuilderState:
        sensors, channels = self.layout.shape
        watermark, held = Watermark(Votes.of(sensors)), Held.of(self.layout)
        return BuilderState(self.layout, watermark, held, Readings.none(channels), np.empty(0), self.settings.tick_s)

    def can_continue(self, state: BuilderState) -> bool:
        return len({self.settings.tick_s, state.tick_s} - {None}) < 2

    def add(self, state: BuilderState, readings: Readings, progress: Progress) -> Iterator[Snapshots | Refused]:
        """Takes one batch, which may be empty, and yields what it settles. `state` changes as it goes."""
        readings = readings[np.flatnonzero(~np.isnan(readings.value).all(axis=1))]
        state.watermark.hear(readings[self.layout.is_measurement(readings)], progress.clock_s)
        if state.tick_s is not None:
            tick = tick_of(readings.time_us, state.tick_s)
            behind = tick <= state.closed_tick
            if behind.any():
                late, conflict = state.held.judge(readings[behind], tick[behind])
                late[late] = ~state.held.catch_up(readings[behind][late], self.layout)
                yield Refused(readings[behind][late], readings[behind][conflict])
                readings = readings[~behind]
        if len(readings):
            state.pending = Readings.join([state.pending, readings])
            state.arrived_s = np.append(state.arrived_s, np.full(len(readings), progress.clock_s))
        if len(state.pending):
            state.tick_s = state.tick_s or self.settings.tick_s or self._infer_tick(state, progress)
            if state.tick_s is not None:
                yield from self._close(state, self.settings.resolve(state.tick_s), progress)

    def lull(self, state: BuilderState, progress: Progress) -> Lull | None:
        """How long the snapshots have paused by the wall clock. Only a live source with nothing unread can tell."""
        last = int(state.held.tick[-1])
        if progress.unread or progress.ordered or progress.ended or state.tick_s is None or last == NEVER:
            return None
        if progress.clock_s - state.watermark.network.heard_s.max() < PAUSE_S:
            return None
        overdue = self._last_overdue(state, self.settings.resolve(state.tick_s), progress.clock_s)
        following = int(tick_of(state.pending.time_us, state.tick_s).min(initial=overdue + 1))
        return Lull(state.tick_s, last, following) if following > last + 1 else None

    @property
    def _ticks_per_batch(self) -> int:
        return max(1, CELLS_PER_BATCH // math.prod(self.layout.shape))

    def _watermark_us(self, state: BuilderState, progress: Progress) -> int:
        return state.watermark.time_us(progress, len(self.layout.sensors) - len(self.layout.switches))

    def _close(self, state: BuilderState, timing: Timing, progress: Progress) -> Iterator[Snapshots | Refused]:
        tick = tick_of(state.pending.time_us, timing.tick_s)
        state.closed_tick = self._last_closed(state, tick, timing, progress)
        due = tick <= state.closed_tick
        if not due.any():
            return
        used, conflicts = settle(state.pending[due])
        state.pending, state.arrived_s = state.pending[~due], state.arrived_s[~due]
        if len(conflicts):
            yield Refused(conflicts[:0], conflicts)
        tick = tick_of(used.time_us, timing.tick_s)
        starts = np.unique(tick, return_index=True)[1][:: self._ticks_per_batch]
        for start, stop in pairwise([*starts, len(used)]):
            yield state.held.advance(used[start:stop], tick[start:stop], self.layout, timing)

    def _last_closed(self, state: BuilderState, tick: Ints, timing: Timing, progress: Progress) -> int:
        if progress.ended:
            return int(tick.max())
        if progress.ordered:
            return int(tick.max()) - 1
        passed = last_tick_before(self._watermark_us(state, progress) - timing.lateness_us, timing.tick_s)
        # Only ticks with readings close, so a watermark that jumps ahead and comes back has made nothing late.
        closed = int(tick[tick <= passed].max(initial=state.closed_tick))
        if closed == NEVER and passed + 1 == tick.min():  # the first tick of all has none before it to wait for
            closed = passed
        # Behind unread records there is no hurry, and they may hold readings that nothing else hints at.
        if not progress.unread:
            closed = max(closed, self._last_silent(state, tick, timing, progress.clock_s))
            closed += self._complete_ticks_after(closed, state, tick, timing)
        return closed

    def _last_silent(self, state: BuilderState, tick: Ints, timing: Timing, clock_s: float) -> int:
        """The last tick that is overdue by the wall clock, with nothing arriving for it or an earlier one."""
        silent = clock_s - state.arrived_s >= max(timing.lateness_s, PAUSE_S)
        if not silent.any():
            return NEVER
        overdue = self._last_overdue(state, timing, clock_s)
        return int(tick[(tick <= overdue) & (tick < tick[~silent].min(initial=-NEVER))].max(initial=NEVER))

    def _last_overdue(self, state: BuilderState, timing: Timing, clock_s: float) -> int:
        now_us = min(state.watermark.network.reached_us(clock_s), int(clock_s * US))
        return last_tick_before(now_us - timing.lateness_us, timing.tick_s)

    def _complete_ticks_after(self, closed: int, state: BuilderState, tick: Ints, timing: Timing) -> int:
        """How many ticks in a row have every live reading. One that skips a tick must wait for that one."""
        pending, held = state.pending, state.held
        on_tick = time_of(tick, timing.tick_s) - pending.time_us <= tolerance_us(timing.tick_s)
        next_up = on_tick & (tick > closed) & (tick <= closed + self._ticks_per_batch)
        if not (tick[next_up] == closed + 1).any():
            return 0
        row = tick[next_up] - closed - 1
        present = np.zeros((row.max() + 2, *self.layout.shape), bool)
        reading, channel = np.nonzero(~np.isnan(pending.value[next_up]))
        present[row[reading], pending.sensor[next_up][reading], channel] = True

        # A sensor is awaited on the channels it has used, or on all until it uses one, up to a silence of max_gap_s.
        stamp_us = held.stamp_us[-1].copy()
        reading, channel = np.nonzero(~np.isnan(pending.value))
        np.maximum.at(stamp_us, (pending.sensor[reading], channel), pending.time_us[reading])
        measured = ~self.layout.is_state
        heard = measured & (stamp_us > NEVER)
        awaited = heard | (measured & ~heard.any(axis=1, keepdims=True))
        since_us = int((closed + 1 - timing.max_gap_ticks) * timing.tick_s * US)
        restarting = held.restart_us > since_us or closed + 1 - held.measured_tick >= timing.max_gap_ticks
        live = awaited & ((stamp_us > since_us) | restarting)
        # One that is new, or back from a silence, may have sent only late readings: unless awaited, it always would.
        votes = state.watermark.network
        live |= awaited & ((votes.turn > 0) & (votes.stamp_us > since_us) & ~live.any(axis=1))[:, None]
        return int(np.argmin(present[:, live].all(axis=1) & live.any()))

    def _infer_tick(self, state: BuilderState, progress: Progress) -> Fraction | None:
        """Infers from the first few stamps, once they have all arrived, so that batching has no say."""
        readings = state.pending[self.layout.is_measurement(state.pending)]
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
