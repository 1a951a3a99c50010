"""From snapshots to alerts about faults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors import monitoring
from nodewake.models.alerts import Alert, OpenAlerts
from nodewake.models.faults.finder import FaultState
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.snapshots import NetworkSnapshots


@dataclass
class _Carried:
    model: str
    watch: FaultState | None
    alerts: OpenAlerts


_STATE = beam.DoFn.StateParam(state_spec("faults", _Carried))


class LocateFaults(beam.PTransform[PCollection[NetworkSnapshots], PCollection[Alert]]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, snapshots: PCollection[NetworkSnapshots]) -> PCollection[Alert]:
        return snapshots | beam.ParDo(_Locate(self.networks))


class _Locate(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.models = {network.name: network.models.grid for network in networks if network.models.grid}

    def process(self, element: NetworkSnapshots, stored: Any = _STATE) -> Iterator[Alert]:
        network, snapshots = element
        if network not in self.models:
            return
        finder = self.models[network].load()
        carried = stored.read() or _Carried(finder.id, None, OpenAlerts())
        watch = carried.watch if carried.model == finder.id else None
        watch, faults = finder.advance(watch, snapshots.select(finder.layout))
        alerts = carried.alerts.update(network, finder.id, faults, int(snapshots.time_us[-1]))
        stored.write(_Carried(finder.id, watch, carried.alerts))
        monitoring.ALERTS.labels(network, "fault").inc(sum(alert.revision == 1 for alert in alerts))
        yield from alerts
