"""Prometheus's Alertmanager, through its API v2. It keeps no alert across a restart, and wants to hear of each anew."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import TypeVar

import msgspec

from nodewake.connectors.alerts.addresses import AlertmanagerAddress
from nodewake.connectors.alerts.case import Case, Record
from nodewake.connectors.alerts.channel import Busy, Channel, Refused
from nodewake.connectors.alerts.database import BATCH, Database, batches, wall_clock_us
from nodewake.connectors.alerts.export import readable
from nodewake.connectors.alerts.history import Filter, History
from nodewake.connectors.alerts.outbox import Letter
from nodewake.connectors.alerts.webhook import Http
from nodewake.connectors.readings.times import format_time, parse_time
from nodewake.models.health.trouble import WHOLE_FEED
from nodewake.models.stream.ticks import US

CHECK_EVERY_S, RESEND_EVERY_S = 5.0, 60.0
FIRES_FOR_US = 3600 * US  # without a resend; long, so that a job's restart is not announced as "resolved"
MISSED_FIRES_FOR_US = 600 * US  # twice the default group_interval, so that it is announced
ALERTS_PER_SILENCE = 200
_LABELS = ("id", "network", "kind", "sensor")  # which no revision changes
_NOT_ANNOTATED = (*_LABELS, "evidence", "schema_version")
_LONG_AGO = "2000-01-01T00:00:00Z"
Answer = TypeVar("Answer")


class _Status(msgspec.Struct):
    uptime: str  # when it started


class _Silence(msgspec.Struct, rename="camel"):
    id: str
    created_by: str
    ends_at: str
    matchers: list[Record]
    status: dict[str, str]


class _Silenced(msgspec.Struct, array_like=True):
    id: str
    silenced_until_us: int


class Alertmanager(Channel):
    most_alerts = BATCH

    def __init__(self, address: AlertmanagerAddress, database: Database, link: Callable[[str], str] | None) -> None:
        self._address, self._database, self._link, self._http = address, database, link, Http()
        with database.reading() as db:
            self._author = f"Nodewake {db.value('SELECT identity FROM desk')}"  # other jobs' silences are not ours
        self._started: str | None = None
        self._silenced: list[_Silenced] | None = None  # as Alertmanager has them
        self._to_resend: Iterator[Case] = iter(())
        self._check_at_s = self._resend_at_s = 0.0

    def deliver(self, letters: Sequence[Letter]) -> Sequence[Letter]:
        # Silences go first: a new one must be there before its alert, and an old one would swallow the alert's end.
        with suppress(Refused):  # which must not hold up alerts; `tend` reports it
            self._match_silences()
        messages = [msgspec.json.decode(letter.body) for letter in letters]
        unheard = {message["id"] for message in messages if message["status"] == "firing"}
        latest = {message["id"]: message for message in messages}
        self._call("POST", "alerts", [self._alert(message, id in unheard) for id, message in latest.items()])
        return letters

    def tend(self) -> bool:
        """Resends a batch at a time, so that a new alert never waits for all that fire."""
        if cases := list(islice(self._to_resend, BATCH)):
            self._call("POST", "alerts", [self._alert(msgspec.json.decode(case.message)) for case in cases])
            return True
        if (now_s := time.monotonic()) < self._check_at_s:
            return False
        self._check_at_s = now_s + CHECK_EVERY_S
        started = self._ask("status", _Status).uptime
        if started != self._started or now_s >= self._resend_at_s:
            self._started, self._resend_at_s, self._silenced = started, now_s + RESEND_EVERY_S, None
            self._to_resend = (case for case in History(self._database).cases(Filter(state="open")) if case.paged)
        self._match_silences()
        return True

    def close(self) -> None:
        self._http.close()

    def _alert(self, message: Record, unheard: bool = False) -> Record:
        now_us, ends_in_us = wall_clock_us(), FIRES_FOR_US if message["status"] == "firing" else 0
        kind, sensor = message["kind"], message.get("sensor")
        # Alertmanager tells nobody of an alert that is over when it arrives, yet a fault still needs its crew.
        if (
            unheard
            and not ends_in_us
            and kind == "fault"
            and not (message.get("withdrawn") or message.get("resolved_by"))
        ):
            message, ends_in_us = message | {"summary": f"Delivered late: {message['summary']}"}, MISSED_FIRES_FOR_US
        labels = {
            "alertname": f"Nodewake{kind.title()}",
            "severity": "critical" if kind == "fault" or sensor == WHOLE_FEED else "warning",
            **{name: message[name] for name in _LABELS if message.get(name)},
        }
        return {
            "labels": labels,
            "annotations": {
                name: readable(value)
                for name, value in message.items()
                if value is not None and name not in _NOT_ANNOTATED and name.isascii() and name.isidentifier()
            },
            "startsAt": format_time(min(parse_time(message["time"], None), now_us)),  # never after the end
            "endsAt": format_time(now_us + ends_in_us),
            **({"generatorURL": self._link(message["id"])} if self._link else {}),
        }

    def _match_silences(self) -> None:
        """Makes Alertmanager's silences those of the desk. Alerts that were silenced together share one."""
        with self._database.reading() as db:
            source = "alerts INDEXED BY silenced WHERE silenced_until_us > ? ORDER BY silenced_until_us, id"
            silenced = db.select(_Silenced, source, wall_clock_us())
        if silenced == self._silenced:
            return
        wanted = {
            (format_time(until_us)[:-4] + "Z", "|".join(re.escape(row.id) for row in some))  # it keeps milliseconds
            for until_us, rows in groupby(silenced, lambda row: row.silenced_until_us)
            for some in batches(list(rows), ALERTS_PER_SILENCE)
        }
        present = {
            silence.id: (silence.ends_at, silence.matchers[0]["value"])
            for silence in self._ask("silences", list[_Silence])
            if silence.created_by == self._author and silence.status["state"] != "expired"
        }
        for ends_at, ids in wanted - set(present.values()):
            matcher = {"name": "id", "value": ids, "isRegex": True}
            about = {"createdBy": self._author, "comment": "Silenced on the dashboard."}
            # Alertmanager moves a start in the past to its own present, whatever our clock says.
            self._call("POST", "silences", {"matchers": [matcher], "startsAt": _LONG_AGO, "endsAt": ends_at} | about)
        for id, silence in present.items():
            if silence not in wanted:
                self._call("DELETE", f"silence/{id}")
        self._silenced = silenced

    def _ask(self, path: str, answer: type[Answer]) -> Answer:
        try:
            return msgspec.json.decode(self._call("GET", path), type=answer)
        except msgspec.DecodeError:
            raise Busy("It does not answer as Alertmanager does.") from None

    def _call(self, method: str, path: str, body: object = None) -> bytes:
        url = f"{self._address.url.rstrip('/')}/api/v2/{path}"
        return self._http.request(method, url, msgspec.json.encode(body) if body else None)
