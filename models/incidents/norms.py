"""What a history teaches about a network: how its readings usually move, and how surprising an incident must be."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.graph import Graphs
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.incidents.habits import Habits, Moments, part_of_day, parts_of_day
from nodewake.models.incidents.neighbours import Neighbours
from nodewake.models.incidents.rehearsal import rehearse, stretches, thresholds
from nodewake.models.stream.snapshots import Snapshots


@dataclass(frozen=True)
class IncidentNorms:
    """The first four are `Habits`, for each part of the day."""

    unit: Floats  # [sensor, channel]
    usual: Floats  # [part of day, sensor, channel]
    swing: Floats  # [part of day, 2, sensor, channel]
    free: Floats  # [2, sensor, channel]
    threshold: Floats  # [channel], the surprise that raises an alert
    pairs: Ints  # [2, pair], of neighbours

    @staticmethod
    def fit(history: Snapshots, calendar: Calendar, scaling: Scaling, graphs: Graphs) -> IncidentNorms:
        neighbours = Neighbours.of(graphs, len(history.layout.sensors))
        parts = parts_of_day(calendar)
        part, rows = part_of_day(calendar, history.tick, parts), stretches(len(history))
        moments = [Moments.of(history[each], part[each], parts, scaling) for each in rows]
        total = sum(moments[1:], moments[0])
        # Judged by habits that it has helped to form, an incident would look tamer than those to come.
        others = [(total - own).habits(scaling) for own in moments]
        threshold = thresholds(rehearse(history, part, rows, others, neighbours), history.tick_s, neighbours)
        return IncidentNorms(*total.habits(scaling), threshold, neighbours.pairs)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.pairs)

    def at(self, part: int) -> Habits:
        return Habits(self.unit, self.usual[part], self.swing[part], self.free)
