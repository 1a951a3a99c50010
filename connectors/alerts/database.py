"""The SQLite file, which several threads and processes share.

A thread gives up the GIL for each statement and each row, and beside a busy engine waits 5 ms to get it back. So rows
are read and written by the hundred, in one step.
"""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from nodewake.connectors.alerts.stored import STILL_OPEN
from nodewake.models.errors import InputError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"Nwak")
BATCH = 500
BUSY_TIMEOUT_S = 30
SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE desk (identity TEXT NOT NULL, version INTEGER NOT NULL);
INSERT INTO desk VALUES (lower(hex(randomblob(4))), 0);

CREATE TABLE alerts (
    id TEXT PRIMARY KEY, network TEXT, kind TEXT, sensor TEXT, onset_us INTEGER, revision INTEGER, ended_us INTEGER,
    changed_us INTEGER, by_operator INTEGER, paged INTEGER, held_since_us INTEGER, acknowledged_us INTEGER,
    silenced_until_us INTEGER, confirmed TEXT, words TEXT, log TEXT, message TEXT, firing_summary TEXT,
    received_us INTEGER
);
-- These two hold all that a filter asks, so that no search reads the messages.
CREATE INDEX by_onset ON alerts (onset_us DESC, id, network, kind, ended_us, words);
CREATE INDEX by_end ON alerts (ended_us, onset_us DESC, id, network, kind, acknowledged_us, silenced_until_us);
CREATE INDEX by_sensor ON alerts (sensor, onset_us DESC, id);
CREATE INDEX by_change ON alerts (changed_us) WHERE confirmed IS NULL;
CREATE INDEX confirmed ON alerts (onset_us DESC, id) WHERE confirmed IS NOT NULL;
CREATE INDEX silenced ON alerts (silenced_until_us, id) WHERE silenced_until_us IS NOT NULL;
CREATE INDEX held ON alerts (network, sensor, held_since_us) WHERE held_since_us IS NOT NULL;
CREATE INDEX open_faults ON alerts (received_us) WHERE kind = 'fault' AND ended_us = {STILL_OPEN};
CREATE TABLE pruned (digest INTEGER PRIMARY KEY);

CREATE TABLE receivers (name TEXT PRIMARY KEY, checksum INTEGER, problem TEXT, failures INTEGER NOT NULL DEFAULT 0);
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY, receiver TEXT, id TEXT, setbacks INTEGER, priority INTEGER, queued_us INTEGER, body TEXT
);
CREATE INDEX in_turn ON outbox (receiver, setbacks, priority DESC, number, queued_us);
CREATE INDEX by_alert ON outbox (id, receiver);
COMMIT;
"""
Row = TypeVar("Row", bound=msgspec.Struct)


class Connection(sqlite3.Connection):
    def select(self, row: type[Row], source: str, *values: object) -> list[Row]:
        """The columns that `row`, an array-like struct, names. `source` is what follows FROM."""
        columns = ", ".join(row.__struct_fields__)
        query = f"SELECT json_group_array(json_array({columns})) FROM (SELECT {columns} FROM {source})"
        return msgspec.json.decode(self.value(query, *values), type=list[row], strict=False)  # type: ignore[valid-type]

    def put(self, table: str, rows: Sequence[msgspec.Struct]) -> None:
        for batch in batches(rows):
            columns = batch[0].__struct_fields__
            tuples = ", ".join([marks(columns)] * len(batch))
            values = list(chain.from_iterable(map(msgspec.structs.astuple, batch)))
            self.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES {tuples}", values)

    def value(self, query: str, *values: object) -> Any:
        [(value,)] = self.execute(query, values).fetchall()
        return value

    def mark_changed(self) -> None:
        self.execute("UPDATE desk SET version = version + 1")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[Connection] = []
        self._writer = threading.Lock()  # SQLite's own waiting is by ever longer sleeps
        self._closed = False
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with locked(path.parent), closing(self._connect()) as db:
                self._prepare(db)
        except (OSError, sqlite3.OperationalError) as error:
            raise InputError(f"Cannot use {path} for the alerts' history: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} is damaged ({error}). Move it away to start a new history.") from None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            db = self._idle.pop()
        except IndexError:
            db = self._connect()
        try:
            yield db
        finally:
            self._idle.append(db)
            if self._closed:
                self.close()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is on the disk when the block ends."""
        with self._writer, self.reading() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def close(self) -> None:
        """A thread that still has a connection closes it when it is done."""
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _connect(self) -> Connection:
        db = sqlite3.connect(
            self.path, BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False, factory=Connection
        )
        try:
            db.execute("PRAGMA synchronous = FULL")
        except sqlite3.Error:
            db.close()
            raise
        return db

    def _prepare(self, db: Connection) -> None:
        if not db.value("SELECT count(*) FROM sqlite_master"):
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(SCHEMA)
        if db.value("PRAGMA application_id") != APPLICATION_ID:
            raise InputError(f"{self.path} is another program's database.")
        if (version := db.value("PRAGMA user_version")) != FORMAT_VERSION:
            raise InputError(f"{self.path} has format {version}, which needs a newer Nodewake.")
        if (verdict := db.value("PRAGMA quick_check(1)")) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Holds a file or folder against other processes. Without `wait`, raises BlockingIOError if one has it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


Item = TypeVar("Item")


def batches(items: Sequence[Item], size: int = BATCH) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def marks(values: Sequence[object]) -> str:
    return f"({', '.join('?' * len(values))})"


def wall_clock_us() -> int:
    return time.time_ns() // 1000
