"""From each network's readings to its snapshots."""

import logging
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PCollection, TaggedOutput

from nodewake.connectors import monitoring
from nodewake.connectors.readings.decoder import explain
from nodewake.connectors.readings.rejects import Reject
from nodewake.connectors.stopwatch import timed
from nodewake.models.alerts import Alert
from nodewake.models.errors import InputError
from nodewake.models.mishaps import Losses
from nodewake.models.stream.builder import BuilderState, Refused, SnapshotBuilder
from nodewake.models.stream.carry_over import carry_over
from nodewake.models.stream.rehearsal import rehearse
from nodewake.models.stream.snapshots import Lull, Snapshots
from nodewake.models.stream.ticks import NEVER, US, time_of
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.coders import state_spec
from nodewake.pipelines.transforms.guard import ALERTS, tagged_alert
from nodewake.pipelines.transforms.sources import KEYED, REJECTS, NetworkReadings

log = logging.getLogger(__name__)

NEWS = "news"
NetworkSnapshots = tuple[str, Snapshots]
NetworkNews = tuple[str, Snapshots | Lull]
_STATE = beam.DoFn.StateParam(state_spec("snapshots", BuilderState))
_LOSSES = beam.DoFn.StateParam(state_spec("losses", Losses))


class Built(NamedTuple):
    snapshots: PCollection[NetworkSnapshots]
    news: PCollection[NetworkNews]  # snapshots and lulls in their order, which a Flatten need not keep
    rejects: PCollection[list[Reject]]
    alerts: PCollection[Alert]


class BuildSnapshots(beam.PTransform[PCollection[NetworkReadings], Built]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, readings: PCollection[NetworkReadings]) -> Built:
        build = beam.ParDo(_Build(self.networks)).with_output_types(KEYED, news=KEYED)
        outputs = readings | build.with_outputs(NEWS, REJECTS, ALERTS, main="snapshots")
        return Built(outputs.snapshots, outputs[NEWS], outputs[REJECTS], outputs[ALERTS])


class _Build(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = {network.name: network for network in networks}

    def setup(self) -> None:
        self.builders = {name: SnapshotBuilder(it.layout, it.timing) for name, it in self.networks.items()}
        self.counters = {name: monitoring.SNAPSHOTS.labels(name) for name in self.networks}
        self.watermarks: dict[str, monitoring.Watermark] = {}
        for network in self.networks.values():
            rehearse(network.layout)
            if network.timing.tick_s:
                _export_timing(network, network.timing.tick_s)

    @timed("snapshots")
    def process(self, element: NetworkReadings, stored: Any = _STATE, lost: Any = _LOSSES) -> Iterator[Any]:
        name, (readings, progress) = element
        network, builder = self.networks[name], self.builders[name]
        state = stored.read() or builder.start()
        if not builder.can_continue(state):
            raise InputError(
                f"The tick of {name} differs from the {state.tick_s} s in the job's checkpoint. "
                "Give the network a new name to go on from here, or the job a new state folder to start afresh."
            )
        if state.layout != network.layout:
            pending, state = len(state.pending), carry_over(state, network.layout)
            log.info("%s: its sensors or channels have changed since the checkpoint, and it goes on.", name)
            if dropped := pending - len(state.pending):
                log.warning("%s: %d waiting readings were for those that it no longer has.", name, dropped)
        state.layout, tick_s = network.layout, state.tick_s  # An equal layout from a checkpoint is slow to compare.
        losses = lost.read()
        if progress.missed or (losses and losses.open):
            losses = losses or Losses()
            for mishap in losses.update(progress.missed, _reached_us(state), round(progress.clock_s * US)):
                lost.write(losses)
                yield tagged_alert(name, network.models.id, mishap)
        for result in builder.add(state, readings, progress):
            if isinstance(result, Refused):
                rejects = explain(result, name, network.layout, network.source)
                monitoring.health.count(network.source.name, -len(rejects), len(rejects))
                yield TaggedOutput(REJECTS, rejects)
            else:
                self.counters[name].inc(len(result))
                if watermark := self.watermarks.get(name):
                    watermark.time_s = int(result.time_us[-1]) / US
                yield name, result
                yield TaggedOutput(NEWS, (name, result))
        if lull := builder.lull(state, progress):
            yield TaggedOutput(NEWS, (name, lull))
        if tick_s is None and state.tick_s:
            log.info("%s: %s.", name, network.timing.resolve(state.tick_s))
        # The first snapshot may be in the checkpoint: a feed that stopped before a restart is still stale after it.
        if name not in self.watermarks and state.tick_s and (reached_us := _reached_us(state)) is not None:
            self.watermarks[name] = monitoring.Watermark(name, reached_us / US)
            _export_timing(network, state.tick_s)
        stored.write(state)


def _reached_us(state: BuilderState) -> int | None:
    """The time of the last snapshot."""
    if state.tick_s is None or state.held.tick[-1] == NEVER:
        return None
    return int(time_of(state.held.tick[-1:], state.tick_s)[0])


def _export_timing(network: Network, tick_s: Fraction) -> None:
    monitoring.TICK.labels(network.name).set(float(tick_s))
    monitoring.LATENESS.labels(network.name).set(network.timing.resolve(tick_s).lateness_s)
