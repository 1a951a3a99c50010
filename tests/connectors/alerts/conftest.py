import json
import time

import pytest

from nodewake.connectors.alerts.desk import Desk, Route
from nodewake.connectors.readings.times import format_time


class Alerts:
    """Messages as docs/outputs.md has them. Their onsets are `age_s` before the test began."""

    def __init__(self):
        self.now_us = time.time_ns() // 1000

    def fault(self, age_s=10, **fields):
        place = {"bus": "67", "line": "l67", "distance_m": 12.0, "fault_type": "LG", "phases": "A", "ohm": 0.4}
        candidates = [{"bus": "67", "probability": 0.94}, {"bus": "68", "probability": 0.06}]
        found = {"summary": "Phase A to ground near bus 67, about 0.4 Ω", **place, "candidates": candidates}
        return self._alert(
            "feeder", "fault", age_s, found | {"withdrawn": False, "evidence": {"sensors": [1]}} | fields
        )

    def sensor(self, sensor="east-02", age_s=10, network="roads", **fields):
        found = {"summary": f"Sensor {sensor} is silent", "sensor": sensor, "condition": "silent", "channels": []}
        return self._alert(network, "sensor", age_s, found | {"value": None, "duration_s": None} | fields)

    def loss(self, age_s):
        missed = [{"cause": "deleted", "partition": 0, "offset": 5, "resumed_at": 9}]
        return self._alert("roads", "job", age_s, {"summary": "Missed", "part": "readings", "missed": missed})

    @staticmethod
    def revised(message, **fields):
        return message | {"revision": message["revision"] + 1} | fields

    def resolved(self, message, **fields):
        duration = {"duration_s": 5.0} if "duration_s" in message else {}
        return self.revised(message, **{"status": "resolved"} | duration | fields)

    def _alert(self, network, kind, age_s, fields):
        onset = format_time(self.now_us - round(age_s * 1e6))
        id = "/".join([network, kind, *([fields["sensor"]] if "sensor" in fields else []), onset])
        common = {"id": id, "revision": 1, "kind": kind, "status": "firing", "network": network, "time": onset}
        return common | fields | {"model": "m", "schema_version": 1}


class HandyDesk(Desk):
    def take(self, *messages):
        for message in messages:
            self.receive(json.dumps(message).encode())
        self.flush()

    def is_drained(self):
        return not any(receiver.waiting for receiver in self.receivers())


@pytest.fixture
def make():
    return Alerts()


@pytest.fixture
def open_desk(tmp_path):
    """Desks on one file, for a `with` block each."""

    def open_desk(*routes, **options):
        routes = [route if isinstance(route, Route) else Route(route) for route in routes]
        return HandyDesk(tmp_path / "alerts.db", routes, **options)

    return open_desk


@pytest.fixture
def desk(open_desk):
    with open_desk() as desk:
        yield desk
