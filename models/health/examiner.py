"""Judges a network's sensors at each snapshot, masks the bad ones, and keeps one alert for each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from nodewake.models.arrays import Bools, Ints
from nodewake.models.health.drift import Drift, ticks_per_hour
from nodewake.models.health.norms import HealthNorms, fresh_values, heard_sensors
from nodewake.models.health.repeats import Repeats
from nodewake.models.health.silence import Silence
from nodewake.models.health.trouble import WHOLE_FEED, Condition, Outcome, Trouble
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

    def abandon(self) -> list[Trouble]:
        """Resolves all that is firing, when this state cannot go on."""
        return [_resolved(trouble, "reset") for trouble in (self.feed_trouble, *self.troubles.values()) if trouble]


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
        measuring, known = np.flatnonzero(~self.layout.is_switch), tuple(map(slice, self._known_shape))
        heard, value = heard_sensors(snapshots)[:, measuring], fresh_values(snapshots)
        bad, messages = np.zeros_like(snapshots.fresh), list[Trouble]()
        for row, tick in enumerate(snapshots.tick.tolist()):
            state.tick, verdict = tick, np.zeros_like(state.verdict)
            state.silence.skip_to(tick)
            messages += _report_feed(state, snapshots.tick_s)
            frozen = self.norms is not None and state.repeats.hear(tick, value[row][known], self.norms.repeats)
            if heard[row].any() and not frozen:
                state.silence.hear(tick, heard[row])
                messages += _report_feed(state, snapshots.tick_s)
            if self.norms:
                hour_ticks = ticks_per_hour(snapshots.tick_s)
                news = np.where(frozen, np.nan, value[row][known])
                state.drift.hear(tick, news, state.repeats.stuck, self.norms.drift, hour_ticks)
                verdict[known] = np.where(state.repeats.stuck, STUCK, DRIFTING * state.drift.drifting)
            bad[row] = verdict.astype(bool) | (frozen and state.silence.quiet)
            bad[row, measuring[state.silence.overdue]] = True
            verdict[measuring[state.silence.silent]] = SILENT
            changed, state.verdict = np.flatnonzero((verdict != state.verdict).any(axis=1)), verdict
            for sensor in changed.tolist():
                messages += self._report(state, sensor, snapshots)
        return _masked(snapshots, bad & ~self.layout.is_state), messages

    def wait(self, state: HealthState, lull: Lull) -> list[Trouble]:
        if lull.after_tick == state.tick:  # Otherwise it has overtaken a snapshot, or fallen behind one.
            state.silence.wait_for(lull.next_tick)
        return list(_report_feed(state, lull.tick_s))

    @property
    def _known_shape(self) -> tuple[int, ...]:
        return self.norms.shape if self.norms else (0, 0)

    def _report(self, state: HealthState, sensor: int, snapshots: Snapshots) -> Iterator[Trouble]:
        verdict, earlier = state.verdict[sensor], state.troubles.get(sensor)
        if earlier and not verdict.any():
            state.cleared_tick[sensor] = state.tick
            accepted = earlier.condition == "drifting" and state.drift.accepted[sensor].any()
            yield _resolved(state.troubles.pop(sensor), "accepted" if accepted else "recovered")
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
        yield _resolved(state.feed_trouble, "recovered")
        state.feed_trouble = None


def _resolved(trouble: Trouble, outcome: Outcome) -> Trouble:
    return replace(trouble, outcome=outcome, revision=trouble.revision + 1, status="resolved")


def _masked(snapshots: Snapshots, bad: Bools) -> Snapshots:
    if not bad.any():
        return snapshots
    value, age_s = np.where(bad, np.nan, snapshots.value), np.where(bad, np.inf, snapshots.age_s)
    return replace(snapshots, value=value, fresh=snapshots.fresh & ~bad, age_s=age_s)
