"""Alertmanager keeps no alert across a restart, and ends any that it has not heard of for a while."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import msgspec

from nodewake.connectors.alerts.addresses import AlertmanagerAddress
from nodewake.connectors.alerts.alertmanager.api import Api
from nodewake.connectors.alerts.alertmanager.silences import Silences
from nodewake.connectors.alerts.channel import Channel, Refused
from nodewake.connectors.alerts.database import BATCH, Database, wall_clock_us
from nodewake.connectors.alerts.export import readable
from nodewake.connectors.alerts.history import Filter, History
from nodewake.connectors.alerts.outbox import Letter
from nodewake.connectors.alerts.stored import Record, StoredAlert
from nodewake.connectors.readings.times import format_time, parse_time
from nodewake.models.health.trouble import WHOLE_FEED
from nodewake.models.stream.ticks import US

CHECK_EVERY_S, RESEND_EVERY_S = 5.0, 60.0
FIRES_FOR_US = 3600 * US  # without a resend; long, so that a job's restart is not announced as "resolved"
MISSED_FIRES_FOR_US = 600 * US  # twice the default group_interval, so that it is announced
_LABELS = ("id", "network", "kind", "sensor", "part")  # which no revision changes
_NOT_ANNOTATED = (*_LABELS, "evidence", "schema_version")


class _Status(msgspec.Struct):
    uptime: str  # when it started


class Alertmanager(Channel):
    most_alerts = BATCH

    def __init__(self, address: AlertmanagerAddress, database: Database, link: Callable[[str], str] | None) -> None:
        self._api, self._history, self._link = Api(address), History(database), link
        self._silences = Silences(self._api, database)
        self._started: str | None = None
        self._to_resend: Iterator[list[StoredAlert]] = iter(())
        self._check_at_s = self._resend_at_s = 0.0

    def deliver(self, letters: Sequence[Letter]) -> Sequence[Letter]:
        # Silences go first: a new one must be there before its alert, and an old one would swallow the alert's end.
        with suppress(Refused):  # which must not hold up alerts; `maintain` reports it
            self._check()
            self._silences.match()
        messages = [msgspec.json.decode(letter.body) for letter in letters]
        unheard = {message["id"] for message in messages if message["status"] == "firing"}
        latest = {message["id"]: message for message in messages}
        self._api.post("alerts", [self._alert(message, id in unheard) for id, message in latest.items()])
        return letters

    def maintain(self) -> bool:
        """Resends a batch at a time, so that a new alert never waits for all that fire."""
        if alerts := next(self._to_resend, None):
            self._api.post(
                "alerts", [self._alert(msgspec.json.decode(alert.message)) for alert in alerts if alert.paged]
            )
            return True
        return self._check()

    def close(self) -> None:
        self._api.close()

    def _check(self) -> bool:
        """Begins to resend when that is due, or when Alertmanager has restarted."""
        if (now_s := time.monotonic()) < self._check_at_s:
            return False
        self._check_at_s = now_s + CHECK_EVERY_S
        started = self._api.get("status", _Status).uptime
        if now_s >= self._resend_at_s or started != self._started:
            self._started, self._resend_at_s = started, now_s + RESEND_EVERY_S
            self._to_resend = self._history.batches(Filter(state="open"))
            self._silences.forget()
        self._silences.match()
        return True

    def _alert(self, message: Record, unheard: bool = False) -> Record:
        now_us, kind = wall_clock_us(), message["kind"]
        ends_in_us = FIRES_FOR_US if message["status"] == "firing" else 0
        # Alertmanager tells nobody of an alert that is over when it arrives, yet a fault still needs its crew.
        needs_crew = kind == "fault" and not (message.get("withdrawn") or message.get("resolved_by"))
        if unheard and needs_crew and not ends_in_us:
            message, ends_in_us = message | {"summary": f"Delivered late: {message['summary']}"}, MISSED_FIRES_FOR_US
        return {
            "labels": {
                "alertname": f"Nodewake{kind.title()}",
                "severity": "critical"
                if kind in ("fault", "job") or message.get("sensor") == WHOLE_FEED
                else "warning",
                **{name: message[name] for name in _LABELS if message.get(name)},
            },
            "annotations": {
                name: readable(value)
                for name, value in message.items()
                if value is not None and name not in _NOT_ANNOTATED and name.isascii() and name.isidentifier()
            },
            "startsAt": format_time(min(parse_time(message["time"], None), now_us)),  # never after the end
            "endsAt": format_time(now_us + ends_in_us),
            **({"generatorURL": self._link(message["id"])} if self._link else {}),
        }
