"""Which networks have a record's sensor, at a cost that does not grow with the number of networks."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, repeat

import numpy as np
import pyarrow as pa

from nodewake.connectors.readings.columns import factorize
from nodewake.connectors.readings.records import Records
from nodewake.models.arrays import Ints
from nodewake.models.stream.snapshots import Layout

Address = tuple[str | None, str | None]  # the network, if the record names one, and the sensor


class Directory:
    """Numbers the sensors of all networks in one sequence of slots."""

    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        sizes = [len(layout.sensors) for layout in layouts.values()]
        self.network: Ints = np.repeat(np.arange(len(sizes)), sizes)  # [slot]
        self.sensor: Ints = np.concatenate([np.arange(size) for size in sizes])  # [slot], along its network's layout
        self._layouts = layouts
        self._first_slot = dict(zip(layouts, np.cumsum([0, *sizes[:-1]]).tolist(), strict=True))
        self._networks_of: defaultdict[str, set[str]] = defaultdict(set)
        for network, layout in layouts.items():
            for sensor in layout.sensors:
                self._networks_of[sensor.lower()].add(network)
        self._found: dict[Address, tuple[int, ...]] = {}

    def claims(self, records: Records) -> tuple[Ints, Ints]:
        """A row and a slot for each network that takes each record, in order of the rows."""
        addresses, code = _addresses(records)
        slots = [self._found.get(address) or self._find(address) for address in addresses]
        counts = np.fromiter(map(len, slots), np.int64, len(slots))
        flat = np.fromiter(chain.from_iterable(slots), np.int64)
        count = counts[code]  # [record]
        row = np.arange(len(code)).repeat(count)
        # A record's claims end where its address's slots end.
        shift = counts.cumsum()[code] - count.cumsum()
        return row, flat[np.arange(len(row)) + shift[row]]

    def _find(self, address: Address) -> tuple[int, ...]:
        named, sensor = address[0], address[1] or ""
        holders = self._networks_of.get(sensor.lower(), set())
        networks = holders if named is None else holders & {named}
        indices = ((network, self._layouts[network].index_of(sensor)) for network in networks)
        slots = tuple(sorted(self._first_slot[network] + index for network, index in indices if index >= 0))
        if slots:  # unknown names are without number
            self._found[address] = slots
        return slots


def _addresses(records: Records) -> tuple[list[Address], Ints]:
    """The distinct addresses, and which of them each record has."""
    sensors, networks = records.sensor, records.network
    if networks is None:
        return list(zip(repeat(None), sensors.distinct)), sensors.code
    pairs, code = factorize(pa.array(networks.code * len(sensors.distinct) + sensors.code))
    network, sensor = np.divmod(pairs.to_numpy(), len(sensors.distinct))
    codes = zip(network.tolist(), sensor.tolist(), strict=True)
    return [(networks.distinct[network], sensors.distinct[sensor]) for network, sensor in codes], code
