"""From snapshots to alerts about sensors, and to snapshots without those sensors' values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PCollection, TaggedOutput

from nodewake.connectors import monitoring
from nodewake.connectors.stopwatch import timed
from nodewake.models.alerts import Alert, FindingAlert
from nodewake.models.health.examiner import Examiner, HealthState
from nodewake.models.health.trouble import Trouble
from nodewake.models.stream.rehearsal import rehearse
from nodewake.models.stream.snapshots import Layout, Lull, Snapshots
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.snapshots import NetworkLull, NetworkSnapshots
from nodewake.pipelines.transforms.sources import KEYED

ALERTS = "alerts"
Inputs = tuple[PCollection[NetworkSnapshots], PCollection[NetworkLull]]


@dataclass
class HealthWatch:
    model: str
    layout: Layout
    state: HealthState


_STATE = beam.DoFn.StateParam(state_spec("health", HealthWatch))


class Examined(NamedTuple):
    snapshots: PCollection[NetworkSnapshots]
    alerts: PCollection[Alert]


class ExamineSensors(beam.PTransform[Inputs, Examined]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, inputs: Inputs) -> Examined:
        news = inputs | beam.Flatten().with_output_types(KEYED)
        examine = beam.ParDo(_Examine(self.networks)).with_output_types(KEYED)
        outputs = news | examine.with_outputs(ALERTS, main="snapshots")
        return Examined(outputs.snapshots, outputs[ALERTS])


class _Examine(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def setup(self) -> None:
        self.examiners = {it.name: (it.models.id, Examiner(it.layout, it.models.norms)) for it in self.networks}
        self.gauged: set[str] = set()
        for network, (_, examiner) in self.examiners.items():
            monitoring.TROUBLED.labels(network)
            monitoring.QUIET.labels(network)
            snapshots = rehearse(examiner.layout)
            examiner.advance(examiner.start(snapshots), snapshots)

    @timed("health")
    def process(self, element: tuple[str, Any], stored: Any = _STATE) -> Iterator[Any]:
        news: Snapshots | Lull
        network, news = element
        (model, examiner), watch = self.examiners[network], stored.read()
        if isinstance(news, Lull):
            if watch is None:
                return
            troubles = examiner.wait(watch.state, news)
        else:
            if watch is None or (watch.model, watch.layout) != (model, examiner.layout):
                yield from _alerts(network, watch, watch.state.abandon(int(news.time_us[0])) if watch else [])
                self.gauged.discard(network)
                watch = HealthWatch(model, examiner.layout, examiner.start(news))
            watch.layout = examiner.layout  # An equal one from a checkpoint is slow to compare.
            masked, troubles = examiner.advance(watch.state, news)
            yield network, masked
        stored.write(watch)
        if troubles or network not in self.gauged:
            self.gauged.add(network)
            monitoring.TROUBLED.labels(network).set(len(watch.state.troubles))
            monitoring.QUIET.labels(network).set(watch.state.silence.quiet)
            yield from _alerts(network, watch, troubles)


def _alerts(network: str, watch: HealthWatch, troubles: list[Trouble]) -> list[Any]:
    return [TaggedOutput(ALERTS, FindingAlert(network, watch.model, trouble)) for trouble in troubles]
