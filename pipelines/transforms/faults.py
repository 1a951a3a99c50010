"""From snapshots to alerts about faults."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors.stopwatch import timed
from nodewake.models.alerts import Alert, OpenAlerts
from nodewake.models.faults.detection.state import FaultState
from nodewake.models.stream.rehearsal import rehearse
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.snapshots import NetworkSnapshots

log = logging.getLogger(__name__)


@dataclass
class FaultWatch:
    model: str
    finding: FaultState | None
    alerts: OpenAlerts


_STATE = beam.DoFn.StateParam(state_spec("faults", FaultWatch))


class LocateFaults(beam.PTransform[PCollection[NetworkSnapshots], PCollection[Alert]]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, snapshots: PCollection[NetworkSnapshots]) -> PCollection[Alert]:
        return snapshots | beam.ParDo(_Locate(self.networks))


class _Locate(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def setup(self) -> None:
        self.finders = {it.name: it.models.grid.load() for it in self.networks if it.models.grid}
        self.checked: set[str] = set()
        for network in self.networks:
            if finder := self.finders.get(network.name):
                finder.advance(None, rehearse(network.layout))

    @timed("faults")
    def process(self, element: NetworkSnapshots, stored: Any = _STATE) -> Iterator[Alert]:
        network, snapshots = element
        if not (finder := self.finders.get(network)):
            return
        watch = stored.read() or FaultWatch(finder.id, None, OpenAlerts())
        finding = watch.finding if watch.model == finder.id else None
        if network not in self.checked and snapshots.fresh[:, ~snapshots.layout.is_switch].any():
            self.checked.add(network)
            if cause := finder.why_blind(snapshots):
                log.warning("%s: no fault can be found in its first readings, since %s.", network, cause)
        finding, faults = finder.advance(finding, snapshots)
        alerts = watch.alerts.update(network, finder.id, faults, int(snapshots.time_us[-1]))
        stored.write(FaultWatch(finder.id, finding, watch.alerts))
        yield from alerts
