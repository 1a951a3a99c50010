"""What the dashboard knows, for Prometheus. It is worked out when asked for, away from the stream."""

from collections.abc import Iterator
from itertools import product

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from nodewake.connectors.dashboard.room import KINDS, Room


class RoomMetrics(Collector):
    def __init__(self, room: Room) -> None:
        self._room = room

    def collect(self) -> Iterator[Metric]:
        yield from self._alerts()
        yield self._errors()
        yield from self._outbox()

    def _alerts(self) -> Iterator[Metric]:
        meanings = {"open": "Alerts that are firing", "unacknowledged": "Those neither acknowledged nor silenced"}
        for state, meaning in meanings.items():
            family = GaugeMetricFamily(f"nodewake_{state}_alerts", meaning, labels=["network", "kind"])
            for (network, own), kind in product(self._room.standing()["networks"].items(), KINDS):
                family.add_metric([network, kind], own[state][kind])
            yield family

    def _errors(self) -> Metric:
        family = GaugeMetricFamily(
            "nodewake_forecast_mean_absolute_error",
            "Of the recent forecasts that have come due, in the channel's unit",
            labels=["network", "channel", "horizon", "forecast"],
        )
        for network, pane in self._room.board.panes.items():
            if not (outlook := pane.subject.outlook):
                continue
            for (index, channel), ahead in product(enumerate(outlook.layout.channels), {1, outlook.horizon}):
                if score := self._room.score(network, ahead, index):
                    family.add_metric([network, channel, str(ahead), "model"], score.model)
                    family.add_metric([network, channel, str(ahead), "last_value"], score.last_value)
        return family

    def _outbox(self) -> Iterator[Metric]:
        waiting = GaugeMetricFamily("nodewake_outbox_messages", "Messages not yet delivered", labels=["receiver"])
        age = GaugeMetricFamily("nodewake_outbox_age_seconds", "How long the oldest has waited", labels=["receiver"])
        failures = CounterMetricFamily("nodewake_outbox_failures", "Deliveries that failed", labels=["receiver"])
        for receiver in self._room.desk.receivers():
            waiting.add_metric([receiver.name], receiver.waiting)
            age.add_metric([receiver.name], receiver.oldest_s)
            failures.add_metric([receiver.name], receiver.failures)
        yield from (waiting, age, failures)
