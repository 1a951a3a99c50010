"""Questions about the stored alerts, from any thread."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import msgspec

from nodewake.connectors.alerts.database import BATCH, Database, wall_clock_us
from nodewake.connectors.alerts.stored import STILL_OPEN, Record, StoredAlert

State = Literal["open", "unacknowledged", "silenced", "resolved", "confirmed"]
_NEWEST_FIRST = "ORDER BY onset_us DESC, id"
_UNACKNOWLEDGED = "acknowledged_us IS NULL AND coalesce(silenced_until_us, 0) <= {now_us}"


@dataclass(frozen=True)
class Filter:
    network: str | None = None
    kind: str | None = None
    sensor: str | None = None
    state: State | None = None  # unacknowledged: open, and neither acknowledged nor silenced
    text: str = ""  # within the summary, the ID or a note, in any case
    since_us: int | None = None  # of the onset, like the next; both are included
    until_us: int | None = None
    at_us: int | None = None  # as things stood at this event time


@dataclass(frozen=True)
class Tally:
    network: str
    kind: str
    open: int
    unacknowledged: int


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def version(self) -> int:
        """Rises whenever anything shown changes, in any process."""
        with self._database.reading() as db:
            return int(db.value("SELECT version FROM desk"))

    def find(self, filter: Filter, limit: int = 100, offset: int = 0) -> list[Record]:
        """Newest onset first, without `evidence` and `log`."""
        source, values = _matching(filter)
        page = f"SELECT rowid FROM {source} {_NEWEST_FIRST} LIMIT ? OFFSET ?"
        alerts = self._select(f"alerts WHERE rowid IN ({page}) {_NEWEST_FIRST}", *values, limit, offset)
        return [_without(alert.record(wall_clock_us(), filter.at_us), "evidence", "log") for alert in alerts]

    def count(self, filter: Filter) -> int:
        source, values = _matching(filter)
        with self._database.reading() as db:
            return int(db.value(f"SELECT count(*) FROM {source}", *values))

    def get(self, id: str, at_us: int | None = None) -> Record | None:
        for alert in self._select("alerts WHERE id = ?", id):
            if at_us is None or alert.onset_us <= at_us:
                return {"evidence": None} | alert.record(wall_clock_us(), at_us)
        return None

    def tally(self, at_us: int | None = None) -> list[Tally]:
        """Of the open alerts."""
        source, values = _matching(Filter(state="open", at_us=at_us))
        unacknowledged = _UNACKNOWLEDGED.format(now_us=wall_clock_us())
        query = f"SELECT network, kind, count(*), sum({unacknowledged}) FROM {source} GROUP BY network, kind"
        with self._database.reading() as db:
            return [Tally(*row) for row in db.execute(query, values)]

    def conditions(self, filter: Filter) -> list[tuple[str, str]]:
        """The sensor and the condition of each sensor alert among them, without reading the rest of it."""
        source, values = _matching(replace(filter, kind="sensor"))
        query = f"SELECT json_group_array(json_array(sensor, json_extract(message, '$.condition'))) FROM {source}"
        with self._database.reading() as db:
            return msgspec.json.decode(db.value(query, *values), type=list[tuple[str, str]])

    def each(self, filter: Filter) -> Iterator[Record]:
        """As `find`, but all of them, and with `log`. Nothing is held between two records."""
        for alert in chain.from_iterable(self.batches(filter)):
            yield _without(alert.record(wall_clock_us(), filter.at_us), "evidence")

    def batches(self, filter: Filter) -> Iterator[list[StoredAlert]]:
        """Each is read as it is asked for."""
        onset_us, id = STILL_OPEN, ""
        while True:
            source, values = _matching(filter, onset_us)
            rest = f"{source} AND (onset_us < ? OR id > ?) {_NEWEST_FIRST} LIMIT {BATCH}"
            if not (alerts := self._select(rest, *values, onset_us, id)):
                return
            onset_us, id = alerts[-1].onset_us, alerts[-1].id
            yield alerts

    def _select(self, source: str, *values: object) -> list[StoredAlert]:
        with self._database.reading() as db:
            return db.select(StoredAlert, source, *values)


def _matching(filter: Filter, latest_us: int = STILL_OPEN) -> tuple[str, list[object]]:
    """What follows FROM, and its values. The index is named, since SQLite cannot know that few alerts are open."""
    now_us, at_us = wall_clock_us(), filter.at_us
    is_open = f"ended_us = {STILL_OPEN}" if at_us is None else f"ended_us > {at_us:d}"
    index, in_state = {
        None: ("by_onset", "1"),
        "open": ("by_end", is_open),
        "unacknowledged": ("by_end", f"{is_open} AND {_UNACKNOWLEDGED.format(now_us=now_us)}"),
        "silenced": ("silenced", f"{is_open} AND silenced_until_us > {now_us}"),
        "resolved": ("by_onset", f"NOT {is_open}"),
        "confirmed": ("confirmed", "confirmed IS NOT NULL"),
    }[filter.state]
    asked = {
        "network = ?": filter.network,
        "kind = ?": filter.kind,
        "sensor = ?": filter.sensor,
        "instr(words, ?)": filter.text.casefold() or None,
        "onset_us >= ?": filter.since_us,
        "onset_us <= ?": min(limit_us for limit_us in (filter.until_us, at_us, latest_us) if limit_us is not None),
    }
    given = {term: value for term, value in asked.items() if value is not None}
    index = index if filter.sensor is None else "by_sensor"
    return f"alerts INDEXED BY {index} WHERE {' AND '.join([in_state, *given])}", [*given.values()]


def _without(record: Record, *names: str) -> Record:
    return {name: value for name, value in record.items() if name not in names}
