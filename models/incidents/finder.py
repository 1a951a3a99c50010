"""From snapshots and their forecasts to the messages about incidents."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.incidents.episode import Episode
from nodewake.models.incidents.grouping import Departures, group
from nodewake.models.incidents.habits import part_of_day
from nodewake.models.incidents.incident import Ending, Incident
from nodewake.models.incidents.norms import IncidentNorms
from nodewake.models.incidents.outlook import Outlook
from nodewake.models.incidents.recent import Recent, fresh_readings, pushed
from nodewake.models.incidents.surprise import judge
from nodewake.models.stream.snapshots import Layout, Snapshots
from nodewake.models.stream.ticks import NEVER


@dataclass
class IncidentState:
    """In the units of the readings, so it outlives a change to another model of the same sensors."""

    layout: Layout
    tick_s: Fraction
    recent: Recent
    outlook: Outlook
    accounted: Ints  # [sensor], the last tick at which it was part of an incident
    open: list[Episode] = field(default_factory=list)

    @staticmethod
    def blank(layout: Layout, tick_s: Fraction) -> IncidentState:
        accounted = np.full(len(layout.sensors), NEVER)
        return IncidentState(layout, tick_s, Recent.blank(layout.shape), Outlook.blank(layout.shape), accounted)


@dataclass(frozen=True)
class IncidentFinder:
    """Keeps no state of its own, so networks can share one."""

    norms: IncidentNorms
    calendar: Calendar

    def advance(
        self, state: IncidentState | None, snapshots: Snapshots, forecasts: Forecasts
    ) -> tuple[IncidentState, list[Incident]]:
        """`forecasts` were issued at these snapshots, which have the model's layout. `state` is changed."""
        layout, tick_s = snapshots.layout, snapshots.tick_s
        state = state or IncidentState.blank(layout, tick_s)
        parts = part_of_day(self.calendar, snapshots.tick, len(self.norms.usual))
        readings, messages = fresh_readings(snapshots, slice(None)), list[Incident]()
        for row, (tick, now_us) in enumerate(zip(snapshots.tick.tolist(), snapshots.time_us.tolist(), strict=True)):
            other_model = row == 0 and (state.layout, state.tick_s) != (layout, tick_s)
            if other_model or snapshots.restart[row]:
                ending: Ending = "model" if other_model else "restart"
                messages += [episode.tell(tick, now_us, ending) for episode in state.open]
                state = IncidentState.blank(layout, tick_s)
            messages += self._step(state, readings[row], int(parts[row]), tick, now_us)
            state.outlook.add(forecasts, row)
        state.layout = layout  # An equal one from a checkpoint is slow to compare.
        return state, messages

    def _step(self, state: IncidentState, reading: Floats, part: int, tick: int, now_us: int) -> Iterator[Incident]:
        habits, neighbours = self.norms.at(part), self.norms.neighbours
        ticks = float(tick - state.outlook.issued[0])
        recent = state.recent = state.recent.after(reading, ticks, habits, neighbours)
        if state.open:
            state.accounted[[sensor for episode in state.open for sensor in episode.sensors]] = tick

        # 1. Sensors that have left the forecast from before some onset join an open incident, or begin one.
        value, low, high = state.outlook.of(tick)
        onset_ticks = pushed(state.outlook.issued, np.array(tick))
        unaccounted, outside = (onset_ticks[:, None] > state.accounted)[..., None], (reading < low) | (reading > high)
        moves = judge(recent, habits, value)
        size, strength = moves.size * unaccounted, moves.surprise * (unaccounted & outside) / self.norms.threshold
        departures = Departures(state.layout, state.tick_s, onset_ticks, size, strength, value, recent, habits.usual)
        state.open += group(departures, state.open, neighbours)

        # 2. Incidents end, or have spread.
        for episode in state.open:
            ending = episode.follow(tick, now_us, reading, recent.held_for[0], habits.usual)
            if ending or episode.has_news(tick):
                yield episode.tell(tick, now_us, ending)
        state.open = [episode for episode in state.open if episode.told.status == "firing"]
