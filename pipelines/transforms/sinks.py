"""From outputs to sinks."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors import monitoring
from nodewake.connectors.outputs.sinks import Sink
from nodewake.connectors.stopwatch import STOPWATCHES


class WriteTo(beam.PTransform[PCollection[Any], PCollection[Any]]):
    def __init__(self, sinks: Sequence[Sink[Any]]) -> None:
        self.sinks = sinks

    def expand(self, outputs: PCollection[Any]) -> PCollection[Any]:
        return outputs | beam.ParDo(_Write(self.sinks))


class _Write(beam.DoFn):
    def __init__(self, sinks: Sequence[Sink[Any]]) -> None:
        self.sinks = sinks

    def setup(self) -> None:
        for sink in self.sinks:
            sink.open()

    def process(self, output: Any) -> None:
        for sink in self.sinks:
            started_s = monitoring.health.writing_since_s = perf_counter()
            try:
                sink.write(output)
            finally:
                monitoring.health.writing_since_s = None
            STOPWATCHES["write"].observe(perf_counter() - started_s)

    def finish_bundle(self) -> None:
        # A runner commits a bundle's input once this returns.
        for sink in self.sinks:
            monitoring.health.writing_since_s = perf_counter()
            try:
                sink.flush()
            finally:
                monitoring.health.writing_since_s = None

    def teardown(self) -> None:
        for sink in self.sinks:
            sink.close()
