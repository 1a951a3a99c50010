"""From snapshots to alerts about faults."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors.stopwatch import timed
from nodewake.models.alerts import Alert, OpenAlerts
from nodewake.models.faults.detection.state import FaultState
from nodewake.models.stream.rehearsal import rehearse
from nodewake.models.stream.snapshots import Snapshots
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.guard import ALERTS, Guard, breakdown_state
from nodewake.pipelines.transforms.snapshots import NetworkSnapshots

log = logging.getLogger(__name__)


@dataclass
class FaultWatch:
    model: str
    finding: FaultState | None
    alerts: OpenAlerts


_STATE = beam.DoFn.StateParam(state_spec("faults", FaultWatch))
_BREAKDOWN = breakdown_state("faults")


class LocateFaults(beam.PTransform[PCollection[NetworkSnapshots], PCollection[Alert]]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, snapshots: PCollection[NetworkSnapshots]) -> PCollection[Alert]:
        outputs = snapshots | beam.ParDo(_Locate(self.networks)).with_outputs(ALERTS, main="faults")
        return (outputs.faults, outputs[ALERTS]) | beam.Flatten()


class _Locate(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = {network.name: network for network in networks}

    def setup(self) -> None:
        self.finders = {name: it.models.grid.load() for name, it in self.networks.items() if it.models.grid}
        self.checked: set[str] = set()
        for name, finder in self.finders.items():
            finder.advance(None, rehearse(self.networks[name].layout))

    @timed("faults")
    def process(self, element: NetworkSnapshots, stored: Any = _STATE, broken: Any = _BREAKDOWN) -> Iterator[Any]:
        network, snapshots = element
        if finder := self.finders.get(network):
            advance, forget = partial(self._advance, network, stored), partial(_forget, stored)
            yield from Guard(self.networks[network], "faults", finder.id, broken, advance, forget).run(snapshots)

    def _advance(self, network: str, stored: Any, snapshots: Snapshots) -> list[Any]:
        finder = self.finders[network]
        watch = stored.read() or FaultWatch(finder.id, None, OpenAlerts())
        finding = watch.finding if watch.model == finder.id else None
        if network not in self.checked and snapshots.fresh[:, ~snapshots.layout.is_switch].any():
            self.checked.add(network)
            if cause := finder.why_blind(snapshots):
                log.warning("%s: no fault can be found in its first readings, since %s.", network, cause)
        finding, faults = finder.advance(finding, snapshots)
        for fault in faults:
            if math.isnan(fault.ohm + sum(candidate.probability for candidate in fault.candidates)):
                raise FloatingPointError("it found a fault, but its place or resistance is NaN")
        alerts = watch.alerts.update(network, finder.id, faults, int(snapshots.time_us[-1]))
        stored.write(FaultWatch(finder.id, finding, watch.alerts))
        return alerts


def _forget(stored: Any, _now_us: int) -> list[Any]:
    """Its open alerts stay."""
    if watch := stored.read():
        stored.write(FaultWatch(watch.model, None, watch.alerts))
    return []
