"""Counts alerts and rejects, and times alerts, on their way to the sinks."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import apache_beam as beam
from apache_beam.pvalue import PCollection

from nodewake.connectors import monitoring
from nodewake.connectors.readings.rejects import Code, Reject
from nodewake.models.alerts import Alert
from nodewake.pipelines.networks import Network


class CountAlerts(beam.PTransform[PCollection[Alert], PCollection[Alert]]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, alerts: PCollection[Alert]) -> PCollection[Alert]:
        return alerts | beam.ParDo(_CountAlerts(self.networks))


class _CountAlerts(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def setup(self) -> None:
        # Prometheus sees no increase in a counter that first appears at 1.
        for network in self.networks:
            watchers = {"fault": network.models.grid, "incident": network.models.forecast, "sensor": True, "job": True}
            for kind in filter(watchers.get, watchers):
                monitoring.ALERTS.labels(network.name, kind)
                monitoring.ALERT_LATENCY.labels(kind)

    def process(self, alert: Alert, read: Any = beam.DoFn.TimestampParam) -> Iterator[Alert]:
        monitoring.ALERTS.labels(alert.network, alert.kind).inc(alert.revision == 1)
        # The wall clock may have been set back, and the sum of a histogram must not fall.
        monitoring.ALERT_LATENCY.labels(alert.kind).observe(max(0, time.time() - float(read)))
        yield alert


class CountRejects(beam.PTransform[PCollection[list[Reject]], PCollection[list[Reject]]]):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def expand(self, rejects: PCollection[list[Reject]]) -> PCollection[list[Reject]]:
        return rejects | beam.ParDo(_CountRejects(self.networks))


class _CountRejects(beam.DoFn):
    def __init__(self, networks: Sequence[Network]) -> None:
        self.networks = networks

    def setup(self) -> None:
        # On a shared source, a reject may belong to no network.
        shared = len({network.source.name for network in self.networks}) < len(self.networks)
        for name in [network.name for network in self.networks] + [""] * shared:
            for code in get_args(Code):
                monitoring.REJECTS.labels(name, code)

    def process(self, rejects: list[Reject]) -> Iterator[list[Reject]]:
        for (network, code), count in Counter((reject.network, reject.code) for reject in rejects).items():
            monitoring.REJECTS.labels(network or "", code).inc(count)
        yield rejects
