"""From sources to each network's readings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PBegin, PCollection, TaggedOutput
from apache_beam.transforms.window import TimestampedValue

from nodewake.connectors import monitoring
from nodewake.connectors.readings.decoder import Decoder
from nodewake.connectors.readings.rejects import Reject
from nodewake.connectors.readings.sources import Delivery, Source
from nodewake.connectors.stopwatch import timed
from nodewake.models.stream.readings import Progress, Readings
from nodewake.pipelines.networks import Network

TELL_TIME_EVERY_S = 0.2
REJECTS = "rejects"
KEYED = tuple[str, Any]  # tells a runner to encode keys as text, which is deterministic
NetworkReadings = tuple[str, tuple[Readings, Progress]]


class ReadSource(beam.PTransform[PBegin, PCollection[Delivery]]):
    """A source's deliveries. An engine that saves positions replaces this expansion, which reads from the start."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def expand(self, begin: PBegin) -> PCollection[Delivery]:
        return begin | beam.Impulse() | beam.ParDo(_Read(self.source))


class _Read(beam.DoFn):
    def __init__(self, source: Source) -> None:
        self.source = source

    def process(self, _impulse: bytes) -> Iterator[Delivery]:
        for delivery, _ in self.source.read({}):
            yield delivery


class Decoded(NamedTuple):
    readings: PCollection[NetworkReadings]
    rejects: PCollection[list[Reject]]


class ReadReadings(beam.PTransform[PBegin, Decoded]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, begin: PBegin) -> Decoded:
        sharing = defaultdict(list)
        for network in self.networks:
            sharing[network.source.name].append(network)
        decoded = [
            begin
            | f"Read {number}" >> ReadSource(networks[0].source)
            | f"Stamp {number}" >> beam.Map(_stamp).with_output_types(Delivery)
            | f"Decode {number}"
            >> beam.ParDo(_Decode(networks)).with_output_types(KEYED).with_outputs(REJECTS, main="readings")
            for number, networks in enumerate(sharing.values())
        ]
        readings = [outputs.readings for outputs in decoded] | "All readings" >> beam.Flatten()
        rejects = [outputs[REJECTS] for outputs in decoded] | "All rejects" >> beam.Flatten()
        return Decoded(readings, rejects)


def _stamp(delivery: Delivery) -> Any:
    """Beam hands a timestamp down to all that follows from an element, so an alert knows when its cause was read."""
    return TimestampedValue(delivery, delivery.progress.clock_s)


class _Decode(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def setup(self) -> None:
        first = self.networks[0]
        self.decoder = Decoder(first.source, {network.name: network.layout for network in self.networks}, first.zone)
        self.counters = {network.name: monitoring.READINGS.labels(network.name) for network in self.networks}
        self.told: dict[str, Progress] = {}  # the last that each network heard

    @timed("decode")
    def process(self, delivery: Delivery) -> Iterator[Any]:
        readings, rejects = self.decoder.decode(delivery)
        monitoring.health.count(self.decoder.source.name, sum(map(len, readings.values())), len(rejects))
        if rejects:
            yield TaggedOutput(REJECTS, rejects)
        for network, own in readings.items():
            if len(own) or _is_news(delivery.progress, self.told.get(network)):
                self.counters[network].inc(len(own))
                self.told[network] = delivery.progress
                yield network, (own, delivery.progress)


def _is_news(progress: Progress, told: Progress | None) -> bool:
    """Whether it could close a tick for a network that has no new readings. On a busy topic, most have none."""
    if told is None or progress.ended or progress.missed or not told.unread <= progress.unread:
        return True
    return abs(progress.clock_s - told.clock_s) >= TELL_TIME_EVERY_S
