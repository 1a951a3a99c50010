"""What a new model takes over from an earlier one. Sensors and edges are matched by their IDs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Floats, Ints
from nodewake.models.errors import InputError
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.recent import RecentDays
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.forecast.settings import Settings
from nodewake.models.stream.snapshots import Layout, Snapshots


@dataclass(frozen=True)
class Inheritance:
    earlier: Forecaster
    layout: Layout  # the new one, with the same channels

    @staticmethod
    def of(earlier: Forecaster, history: Snapshots, settings: Settings) -> "Inheritance":
        fixed = {
            "channels": (", ".join(earlier.layout.channels), ", ".join(history.layout.channels)),
            "tick in seconds": (earlier.tick_s, history.tick_s),
            "horizon": (earlier.horizon, settings.horizon),
            "zone": (earlier.timezone, settings.timezone),
            "parts left out": (earlier.architecture.without, settings.architecture.without),
        }
        for what, (old, new) in fixed.items():
            if old != new:
                raise InputError(f"Training cannot go on from a model with other {what}: it has {old}, and this {new}.")
        return Inheritance(earlier, history.layout)

    @cached_property
    def origin(self) -> Ints:
        """[sensor], each one's number in the earlier model, or −1."""
        return np.array([self.earlier.layout.sensor_index.get(sensor, -1) for sensor in self.layout.sensors])

    @property
    def pace(self) -> Floats:
        return self.earlier.encoder.pace

    def scaling(self, fitted: Scaling) -> Scaling:
        """The weights and the profile hold for the earlier scales."""
        old = self.earlier.encoder.scaling
        centre, scale = self._kept(old.centre, fitted.centre), self._kept(old.scale, fitted.scale)
        now = (fitted.centre + fitted.scale * fitted.extremes[:, None] - centre) / scale
        ends = np.concatenate([np.median(now, axis=1), old.extremes])
        return Scaling(centre, scale, np.stack([ends.min(0), ends.max(0)]))

    def calendar(self, fitted: Calendar) -> Calendar:
        calendars = [each for each in (self.earlier.encoder.calendar, fitted) if each.weekdays] or [fitted]
        return replace(calendars[0], weekdays=tuple(sorted({day for each in calendars for day in each.weekdays})))

    def profile(self) -> Profile | None:
        if not self.earlier.encoder.calendar.weekdays:
            return None
        table = self.earlier.encoder.profile.table.cpu().numpy()
        return Profile(torch.as_tensor(np.moveaxis(self._kept(np.moveaxis(table, -1, 0), np.nan), 0, -1)))

    def recent(self, calendar: Calendar, first_tick: int) -> RecentDays | None:
        """None where they overlap the new history, whose future they would give away."""
        old = self.earlier.encoder.recent
        if old.table.shape[1] != calendar.slots or first_tick <= self.earlier.trained_until:
            return None
        return RecentDays(self._kept(old.table, np.nan), old.slots, self._kept(old.levels, np.nan))

    def graphs(self, found: Graphs) -> Graphs:
        """Given edges stay unless new ones are given. A sensor keeps its learned ones, and new sensors bring theirs."""
        old, new = self.earlier.graphs, found.learned
        added = (self.origin[new.source] < 0) | (self.origin[new.target] < 0)
        kept = self._renumbered(old.learned)
        learned = Graph(
            *(np.concatenate([a, b[added]]) for a, b in zip(vars(kept).values(), vars(new).values(), strict=True))
        )
        return Graphs(found.given or (old.given and self._renumbered(old.given)), learned)

    @torch.no_grad()
    def endow(self, network: GcdeGru, member: int) -> None:
        """Copies a member's weights. Those of new sensors and new edges stay as they start."""
        old = self.earlier.members[member % len(self.earlier.members)]
        shared = {
            name: weights
            for name, weights in old.state_dict().items()
            if not name.startswith(("embedding", "relations"))
        }
        network.load_state_dict(shared, strict=False)
        origin = torch.as_tensor(self.origin, device=network.embedding.device)
        network.embedding[origin >= 0] = old.embedding[origin[origin >= 0]]
        for new_relation, old_relation in zip(network.edge_relations, old.edge_relations, strict=True):
            ends = origin[new_relation.edges]
            wanted, known = (_keys(each, old_relation.sensors) for each in (ends, old_relation.edges))
            kept = (ends >= 0).all(0) & torch.isin(wanted, known)
            new_relation.affinity[kept] = old_relation.affinity[torch.searchsorted(known, wanted[kept])]

    def _kept(self, old: Floats, otherwise: Floats | float) -> Floats:
        """[..., sensor, channel]"""
        return np.where(self.origin[:, None] >= 0, old[..., self.origin, :], otherwise)

    def _renumbered(self, graph: Graph) -> Graph:
        number = np.array([self.layout.sensor_index.get(sensor, -1) for sensor in self.earlier.layout.sensors])
        source, target = number[graph.source], number[graph.target]
        kept = (source >= 0) & (target >= 0)
        return Graph(source[kept], target[kept], graph.weight[kept])


def _keys(edges: Tensor, sensors: int) -> Tensor:
    return edges[0] * sensors + edges[1]
