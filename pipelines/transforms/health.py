"""From snapshots to alerts about sensors, and to snapshots without those sensors' values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors import monitoring
from nodewake.connectors.stopwatch import timed
from nodewake.models.alerts import Alert
from nodewake.models.health.examiner import Examiner, HealthState
from nodewake.models.health.trouble import Trouble
from nodewake.models.stream.rehearsal import rehearse
from nodewake.models.stream.snapshots import Layout, Lull, Snapshots
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.guard import ALERTS, Guard, breakdown_state, tagged_alert
from nodewake.pipelines.transforms.snapshots import NetworkNews, NetworkSnapshots
from nodewake.pipelines.transforms.sources import KEYED


@dataclass
class HealthWatch:
    model: str
    layout: Layout
    state: HealthState


_STATE = beam.DoFn.StateParam(state_spec("health", HealthWatch))
_BREAKDOWN = breakdown_state("health")


class Examined(NamedTuple):
    snapshots: PCollection[NetworkSnapshots]
    alerts: PCollection[Alert]


class ExamineSensors(beam.PTransform[PCollection[NetworkNews], Examined]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, news: PCollection[NetworkNews]) -> Examined:
        examine = beam.ParDo(_Examine(self.networks)).with_output_types(KEYED)
        outputs = news | examine.with_outputs(ALERTS, main="snapshots")
        return Examined(outputs.snapshots, outputs[ALERTS])


class _Examine(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = {network.name: network for network in networks}

    def setup(self) -> None:
        self.examiners = {
            name: (it.models.id, Examiner(it.layout, it.models.norms)) for name, it in self.networks.items()
        }
        self.gauged: set[str] = set()
        for network, (_, examiner) in self.examiners.items():
            monitoring.TROUBLED.labels(network)
            monitoring.QUIET.labels(network)
            snapshots = rehearse(examiner.layout)
            examiner.advance(examiner.start(snapshots), snapshots)

    @timed("health")
    def process(self, element: tuple[str, Any], stored: Any = _STATE, broken: Any = _BREAKDOWN) -> Iterator[Any]:
        news: Snapshots | Lull
        network, news = element
        model, examiner = self.examiners[network]
        if isinstance(news, Snapshots):
            advance, forget = partial(self._advance, network, stored), partial(_forget, network, stored)
            # Forecasts need no check of health: what it cannot examine goes on as it is.
            guard = Guard(self.networks[network], "health", model, broken, advance, forget, lambda it: [(network, it)])
            yield from guard.run(news)
        elif watch := stored.read():
            yield from self._keep(network, stored, watch, examiner.wait(watch.state, news))

    def _advance(self, network: str, stored: Any, snapshots: Snapshots) -> list[Any]:
        (model, examiner), watch, outputs = self.examiners[network], stored.read(), []
        if watch is None or (watch.model, watch.layout) != (model, examiner.layout):
            outputs = _abandoned(network, watch, int(snapshots.time_us[0]))
            self.gauged.discard(network)
            watch = HealthWatch(model, examiner.layout, examiner.start(snapshots))
        watch.layout = examiner.layout  # An equal one from a checkpoint is slow to compare.
        masked, troubles = examiner.advance(watch.state, snapshots)
        return [*outputs, (network, masked), *self._keep(network, stored, watch, troubles)]

    def _keep(self, network: str, stored: Any, watch: HealthWatch, troubles: list[Trouble]) -> list[Any]:
        stored.write(watch)
        if troubles or network not in self.gauged:
            self.gauged.add(network)
            monitoring.TROUBLED.labels(network).set(len(watch.state.troubles))
            monitoring.QUIET.labels(network).set(watch.state.silence.quiet)
        return [tagged_alert(network, watch.model, trouble) for trouble in troubles]


def _forget(network: str, stored: Any, now_us: int) -> list[Any]:
    outputs = _abandoned(network, stored.read(), now_us)
    stored.clear()
    return outputs


def _abandoned(network: str, watch: HealthWatch | None, now_us: int) -> list[Any]:
    return [tagged_alert(network, watch.model, it) for it in watch.state.abandon(now_us)] if watch else []
