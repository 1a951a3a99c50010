"""A source whose position is Beam state, so that Flink saves it together with the state that it has led to."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from threading import Lock
from typing import Any

import apache_beam as beam
from apache_beam.io.flink.flink_streaming_impulse_source import FlinkStreamingImpulseSource
from apache_beam.pvalue import PBegin, PCollection

from nodewake.connectors.readings.sources import Delivery, Position, Source
from nodewake.pipelines.transforms.coders import state_spec

PULSE_MS = 25
PULSES_FOR = "Pulses for"


@dataclass
class Bookmark:
    position: Position


_STATE = beam.DoFn.StateParam(state_spec("position", Bookmark))


def read_on_pulses(begin: PBegin, source: Source) -> PCollection[Delivery]:
    """A call that never returned would hold up checkpoints. Pulses never end, and leave the watermark where it is."""
    identity = source.identify()
    pulses = begin | "Pulse" >> FlinkStreamingImpulseSource().set_interval_ms(PULSE_MS).with_output_types(bytes)
    key = beam.Map(lambda pulse: (identity, pulse)).with_output_types(tuple[str, bytes])
    keyed = pulses | f"{PULSES_FOR} {identity}" >> key
    deliveries: PCollection[Delivery] = keyed | "Take" >> beam.ParDo(_Take(source, identity))
    return deliveries


class Reader:
    """Stays open for as long as it is asked for what comes next. After a restore, it is asked for something else."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._deliveries: Generator[tuple[Delivery, Position]] | None = None
        self._position: Position | None = None

    def take(self, source: Source, position: Position) -> tuple[Delivery, Position]:
        with self._lock:
            if self._deliveries is None or position != self._position:
                self._close()
                self._deliveries = source.read(position)
            self._position = None  # A generator that raises is spent.
            delivery, self._position = next(self._deliveries)
            return delivery, self._position

    def close(self) -> None:
        with self._lock:
            self._close()

    def _close(self) -> None:
        if self._deliveries:
            self._deliveries.close()
        self._deliveries = None


# By identity. Beam may make several copies of a DoFn, and a process may read a topic only once.
_readers: defaultdict[str, Reader] = defaultdict(Reader)


class _Take(beam.DoFn):
    """One delivery in each bundle, so that the pulses that pile up behind a slow stage make no more work."""

    def __init__(self, source: Source, identity: str) -> None:
        self.source, self.identity = source, identity

    def start_bundle(self) -> None:
        self.due = True

    def process(self, _pulse: tuple[str, bytes], stored: Any = _STATE) -> Iterator[Delivery]:
        if self.due:
            self.due = False
            bookmark = stored.read() or Bookmark({})
            delivery, position = _readers[self.identity].take(self.source, bookmark.position)
            stored.write(Bookmark(position))
            yield delivery

    def teardown(self) -> None:
        _readers[self.identity].close()
