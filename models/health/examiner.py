"""Judges a network's sensors at each snapshot, masks the bad ones, and keeps one alert for each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.health.drift import Drift, ticks_per_hour
from nodewake.models.health.norms import HealthNorms, fresh_values, heard_sensors
from nodewake.models.health.repeats import Repeats
from nodewake.models.health.silence import Silence
from nodewake.models.health.trouble import WHOLE_FEED, Condition, Trouble
from nodewake.models.stream.snapshots import Layout, Lull, Snapshots
from nodewake.models.stream.ticks import NEVER, time_of

SILENT, STUCK, DRIFTING = 1, 2, 3
CONDITIONS: dict[int, Condition] = {SILENT: "silent", STUCK: "stuck", DRIFTING: "drifting"}


@dataclass
class HealthState:
    silence: Silence  # of the sensors that are not switches
    repeats: Repeats
    drift: Drift
    verdict: Ints  # [sensor, channel], a key of CONDITIONS, or 0
    cleared_tick: Ints  # [sensor], when its last alert resolved
    tick: int  # of the last snapshot
    troubles: dict[int, Trouble] = field(default_factory=dict)  # by sensor
    feed_trouble: Trouble | None = None
    time_us: int = NEVER  # of the last snapshot

    @property
    def firing(self) -> list[Trouble]:
        return [it for it in (self.feed_trouble, *self.troubles.values()) if it]

    def abandon(self, now_us: int) -> list[Trouble]:
        """Resolves all that is firing, at the first snapshot that this state cannot take."""
        return [it.resolved("reset", now_us) for it in self.firing]


@dataclass(frozen=True)
class Examiner:
    """Its methods change the state that they are given, and return the messages to send."""

    layout: Layout
    # Of the layout's first sensors and channels. Without them, only silence is noticed.
    norms: HealthNorms | None = None

    def start(self, snapshots: Snapshots) -> HealthState:
        first, sensors, shape = int(snapshots.tick[0]), len(self.layout.sensors), self._known_shape
        gap_rounds, feed_gap_ticks = np.zeros(sensors), np.zeros(1)
        if self.norms:
            gap_rounds[: shape[0]], feed_gap_ticks[:] = self.norms.gap_rounds, self.norms.feed_gap_ticks
        silence = Silence.of(gap_rounds[~self.layout.is_switch], feed_gap_ticks, first, snapshots.tick_s)
        verdict, cleared_tick = np.zeros(self.layout.shape, np.int8), np.full(sensors, NEVER)
        return HealthState(silence, Repeats.of(shape), Drift.of(shape, first), verdict, cleared_tick, NEVER)

    def advance(self, state: HealthState, snapshots: Snapshots) -> tuple[Snapshots, list[Trouble]]:
        """Also returns the snapshots, in which whatever is bad has not been heard."""
        tick, measuring = np.array(snapshots.tick, np.int64), self._measuring
        heard = heard_sensors(snapshots).take(measuring, axis=1)
        bad, overdue = np.zeros(snapshots.fresh.shape, bool), np.zeros(heard.shape, bool)
        value = fresh_values(snapshots)[:, *self._known] if self.norms else None
        row, time_us, messages = 0, snapshots.time_us, list[Trouble]()
        while row < len(tick):
            state.silence.skip_to(int(tick[row]))
            messages += _report_feed(state, snapshots.tick_s)
            # Values are judged a snapshot at a time. Silence alone is followed until there is news.
            rows = slice(row, row + 1 if self.norms else None)
            frozen = value is not None and self._hear_values(state, int(tick[row]), value[row], snapshots.tick_s)
            if frozen:
                heard[row] = False
            count, changed = state.silence.hear(tick[rows], heard[rows], overdue[rows])
            row += count
            state.tick, state.time_us = int(tick[row - 1]), int(time_us[row - 1])
            messages += _report_feed(state, snapshots.tick_s)
            if changed or self.norms:
                verdict = np.zeros(self.layout.shape, np.int8)
                verdict[self._known] = np.where(state.repeats.stuck, STUCK, DRIFTING * state.drift.drifting)
                bad[row - 1] = (frozen and state.silence.quiet) or verdict
                verdict[measuring[state.silence.silent]] = SILENT
                messages += self._revise(state, verdict, snapshots)
        if np.count_nonzero(overdue):
            bad[:, measuring] |= overdue[..., None]
        return _masked(snapshots, bad), messages

    def wait(self, state: HealthState, lull: Lull) -> list[Trouble]:
        if lull.after_tick == state.tick:  # Otherwise it has overtaken a snapshot, or fallen behind one.
            state.silence.wait_for(lull.next_tick)
        return list(_report_feed(state, lull.tick_s))

    @property
    def _known_shape(self) -> tuple[int, ...]:
        return self.norms.shape if self.norms else (0, 0)

    @cached_property
    def _known(self) -> tuple[slice, ...]:
        return tuple(map(slice, self._known_shape))

    @cached_property
    def _measuring(self) -> Ints:
        return np.flatnonzero(~self.layout.is_switch)

    def _hear_values(self, state: HealthState, tick: int, value: Floats, tick_s: Fraction) -> bool:
        """True if the snapshot only repeats the whole feed."""
        assert self.norms
        frozen = state.repeats.hear(tick, value, self.norms.repeats)
        news = np.full_like(value, np.nan) if frozen else value
        state.drift.hear(tick, news, state.repeats.stuck, self.norms.drift, ticks_per_hour(tick_s))
        return frozen

    def _revise(self, state: HealthState, verdict: Ints, snapshots: Snapshots) -> Iterator[Trouble]:
        changed, state.verdict = (verdict != state.verdict).nonzero()[0], verdict
        for sensor in dict.fromkeys(changed.tolist()):
            yield from self._report(state, sensor, snapshots)

    def _report(self, state: HealthState, sensor: int, snapshots: Snapshots) -> Iterator[Trouble]:
        verdict, earlier = state.verdict[sensor], state.troubles.get(sensor)
        if earlier and not verdict.any():
            state.cleared_tick[sensor] = state.tick
            accepted = earlier.condition == "drifting" and state.drift.accepted[sensor].any()
            yield state.troubles.pop(sensor).resolved("accepted" if accepted else "recovered", state.time_us)
            return
        gravest = int(verdict[verdict > 0].min())
        channels = [] if gravest == SILENT else np.flatnonzero(verdict == gravest).tolist()
        condition, names = CONDITIONS[gravest], tuple(self.layout.channels[channel] for channel in channels)
        if earlier and (earlier.condition, earlier.channels) == (condition, names):
            return
        cell = (sensor, *channels[:1])
        if gravest == SILENT:
            tick, value = state.silence.heard_tick[np.count_nonzero(~self.layout.is_switch[:sensor])] + 1, None
        elif gravest == STUCK:
            tick, value = state.repeats.since_tick[cell], float(str(state.repeats.value[cell]))
        else:
            tick, value = state.drift.since_tick[cell], float(f"{state.drift.shift[cell]:.2g}")
        # Never before the end of the last alert, or the two could share an ID.
        onset_us = int(time_of(np.maximum(tick, state.cleared_tick[sensor]), snapshots.tick_s))
        trouble = Trouble(onset_us, self.layout.sensors[sensor], condition, names, value)
        if earlier:
            trouble = replace(trouble, onset_us=earlier.onset_us, revision=earlier.revision + 1)
        state.troubles[sensor] = trouble
        yield trouble


def _report_feed(state: HealthState, tick_s: Fraction) -> Iterator[Trouble]:
    if state.silence.quiet and not state.feed_trouble:
        state.feed_trouble = Trouble(int(time_of(np.array(state.silence.feed_tick + 1), tick_s)), WHOLE_FEED, "silent")
        yield state.feed_trouble
    elif state.feed_trouble and not state.silence.quiet:
        yield state.feed_trouble.resolved("recovered", state.time_us)
        state.feed_trouble = None


def _masked(snapshots: Snapshots, bad: Bools) -> Snapshots:
    if not np.count_nonzero(bad):
        return snapshots
    bad = bad & ~snapshots.layout.is_state
    value, age_s = np.where(bad, np.nan, snapshots.value), np.where(bad, np.inf, snapshots.age_s)
    return replace(snapshots, value=value, fresh=snapshots.fresh & ~bad, age_s=age_s)
