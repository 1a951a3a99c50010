"""Keeps Alertmanager's silences as the desk has them. Were a silenced alert just left out, it would seem resolved."""

import re
from itertools import groupby

import msgspec

from nodewake.connectors.alerts.alertmanager.api import Api
from nodewake.connectors.alerts.database import Database, batches, wall_clock_us
from nodewake.connectors.alerts.stored import Record
from nodewake.connectors.readings.times import format_time

ALERTS_PER_SILENCE = 200
_AT_ONCE = "2000-01-01T00:00:00Z"  # Alertmanager moves a start in the past to its own present


class _Silenced(msgspec.Struct, array_like=True):
    id: str
    silenced_until_us: int


class _Silence(msgspec.Struct, rename="camel"):
    id: str
    created_by: str
    ends_at: str
    matchers: list[Record]
    status: dict[str, str]


class Silences:
    def __init__(self, api: Api, database: Database) -> None:
        self._api, self._database = api, database
        with database.reading() as db:
            self._author = f"Nodewake {db.value('SELECT identity FROM desk')}"  # another job's are not ours to end
        self._matched: list[_Silenced] | None = None

    def forget(self) -> None:
        self._matched = None

    def match(self) -> None:
        """Alerts that were silenced together share a silence, since Alertmanager tries each on every alert."""
        with self._database.reading() as db:
            source = "alerts INDEXED BY silenced WHERE silenced_until_us > ? ORDER BY silenced_until_us, id"
            silenced = db.select(_Silenced, source, wall_clock_us())
        if silenced == self._matched:
            return
        self.forget()
        wanted = {
            (format_time(until_us)[:-4] + "Z", "|".join(re.escape(row.id) for row in some))  # it keeps milliseconds
            for until_us, rows in groupby(silenced, lambda row: row.silenced_until_us)
            for some in batches(list(rows), ALERTS_PER_SILENCE)
        }
        present = {
            silence.id: (silence.ends_at, silence.matchers[0]["value"])
            for silence in self._api.get("silences", list[_Silence])
            if silence.created_by == self._author and silence.status["state"] != "expired"
        }
        about = {"startsAt": _AT_ONCE, "createdBy": self._author, "comment": "Silenced on the dashboard."}
        for ends_at, ids in wanted - set(present.values()):
            matcher = {"name": "id", "value": ids, "isRegex": True}
            self._api.post("silences", {"matchers": [matcher], "endsAt": ends_at} | about)
        for id, silence in present.items():
            if silence not in wanted:
                self._api.delete(f"silence/{id}")
        self._matched = silenced
