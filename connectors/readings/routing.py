"""Hands each record to the network that has its sensor, or rejects it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nodewake.connectors.readings.columns import as_numbers
from nodewake.connectors.readings.directory import Directory
from nodewake.connectors.readings.records import UNNAMED_CHANNEL, Records
from nodewake.connectors.readings.rejects import Code
from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.stream.readings import Readings
from nodewake.models.stream.snapshots import SWITCH_CHANNEL, Layout
from nodewake.models.stream.ticks import US

log = logging.getLogger(__name__)

MAX_AHEAD_S = 86_400
MAX_IGNORED_FIELDS_LOGGED = 20

Channels = tuple[str, ...]
# Told the records, the network if one is to blame, the code, and a reason in which {sensor} and {network} are theirs.
RefuseRecords = Callable[[Records, str | None, Code, str], None]
Flaw = tuple[Bools, Code, str]  # the records that have it, and what to tell of them


class Router:
    """The networks that share one source. Those with the same channels are served together, by slot."""

    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        self.networks, self.directory = list(layouts), Directory(layouts)
        self.sole_network = self.networks[0] if len(layouts) == 1 else None
        self._nothing = {name: Readings.none(len(layout.channels)) for name, layout in layouts.items()}
        self._slots_with: dict[Channels, Bools] = {
            channels: np.array([it.channels == channels for it in layouts.values()])[self.directory.network]
            for channels in dict.fromkeys(layout.channels for layout in layouts.values())
        }
        self._ignored: set[str] = set()

    def route(self, batches: Iterable[Records], clock_s: float, refuse: RefuseRecords) -> dict[str, Readings]:
        """Every network's readings, in their order of arrival, even when it has none."""
        parts: defaultdict[Channels, list[Readings]] = defaultdict(list)
        for records in batches:
            row, slot = self.directory.claims(records)
            self._refuse_unclaimed(records, row, refuse)
            for channels, slots in self._slots_with.items():
                if len(own := slots[slot].nonzero()[0]):
                    parts[channels].append(self._readings(channels, records, row[own], slot[own], clock_s, refuse))
        return self._nothing | {name: own for some in parts.values() for name, own in self._deal(Readings.join(some))}

    def _refuse_unclaimed(self, records: Records, claimed: Ints, refuse: RefuseRecords) -> None:
        unclaimed = np.bincount(claimed, minlength=len(records)) == 0
        if not unclaimed.any():
            return
        here = records.network.among({None, *self.networks}) if records.network else np.ones(len(records), bool)
        if len(rows := np.flatnonzero(~here)):
            refuse(records.take(rows), None, "unknown_network", "No network named {network} reads this source.")
        if len(rows := np.flatnonzero(unclaimed & here)):
            refuse(records.take(rows), self.sole_network, "unknown_sensor", "The network has no sensor {sensor}.")

    def _readings(
        self, channels: Channels, records: Records, row: Ints, slot: Ints, clock_s: float, refuse: RefuseRecords
    ) -> Readings:
        """With slots in place of sensors."""
        value, flaws = self._values(channels, records, self.networks[self.directory.network[slot[0]]])
        future = records.time_us > (clock_s + MAX_AHEAD_S) * US
        flaws = [(future, "future", "Its time is more than a day ahead of the clock."), *flaws]
        for flawed, code, reason in (*flaws, *_bad_values(channels, value)):
            if flawed.any():
                bad, network = flawed[row], self.directory.network[slot]
                for number in np.unique(network[bad]).tolist():
                    refuse(records.take(row[bad & (network == number)]), self.networks[number], code, reason)
                row, slot = row[~bad], slot[~bad]
        return Readings(records.time_us[row], slot, value.take(row, 0), records.partition[row], records.offset[row])

    def _values(self, channels: Channels, records: Records, network: str) -> tuple[Floats, list[Flaw]]:
        others = {name.lower(): name for name in records.fields}
        value = np.full((len(records), len(channels)), np.nan, np.float32)  # [record, channel]
        matched = [others.pop(channel.lower(), None) for channel in channels]
        for index, name in enumerate(matched):
            if name is not None:
                value[:, index] = as_numbers(records.fields[name], channels[index])
        if not others or any(matched):
            self._mention(network, others.values())
            return value, []

        extra = np.stack([as_numbers(records.fields[name], name) for name in others.values()], axis=1)
        if channels != (UNNAMED_CHANNEL,):
            given = np.asarray(~np.isnan(extra).all(axis=1))
            return value, [(given, "unknown_channel", f"It has none of the network's channels: {', '.join(channels)}.")]
        # Text is no channel, but an empty field may be one, and then a number beside it is another.
        several = (~np.isinf(extra)).sum(axis=1) > 1
        value = extra.min(axis=1, keepdims=True, where=~np.isinf(extra), initial=np.inf)
        reason = f"The model takes one channel, and it has {', '.join(others.values())}."
        return value, [(several, "unknown_channel", reason)]

    def _deal(self, readings: Readings) -> Iterator[tuple[str, Readings]]:
        """From readings by slot to each network's own."""
        readings = readings[np.lexsort((readings.offset, self.directory.network[readings.sensor]))]
        bounds = self.directory.network[readings.sensor].searchsorted(np.arange(len(self.networks) + 1)).tolist()
        ordered = replace(readings, sensor=self.directory.sensor[readings.sensor])
        for network, (start, stop) in zip(self.networks, pairwise(bounds), strict=True):
            if start < stop:
                yield network, ordered[start:stop]

    def _mention(self, network: str, fields: Iterable[str]) -> None:
        for name in fields:
            if name not in self._ignored and len(self._ignored) < MAX_IGNORED_FIELDS_LOGGED:
                self._ignored.add(name)
                log.info("%s: the field %r is not a channel, and is left out.", network, name[:100])


def _bad_values(channels: Channels, value: Floats) -> Iterator[Flaw]:
    bad = np.isinf(value)
    for index, channel in enumerate(channels if bad.any() else ()):
        expected = "0 or 1" if channel == SWITCH_CHANNEL else "a finite number"
        yield bad[:, index], "bad_value", f"Its {channel} is not {expected}."
