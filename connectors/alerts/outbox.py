"""Messages that wait for their receivers."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import msgspec

from nodewake.connectors.alerts.addresses import Address, HttpAddress
from nodewake.connectors.alerts.database import Database, batches, marks, wall_clock_us
from nodewake.models.stream.ticks import US

REMOVED = "It is no longer among the job's addresses."


@dataclass(frozen=True)
class Route:
    address: Address
    operators_only: bool = False  # the job writes its own messages there directly


@dataclass(frozen=True)
class Receiver:
    name: str  # unique, and free of secrets
    waiting: int
    oldest_s: float
    problem: str | None  # the last failure, while it lasts
    failures: int


class Letter(msgspec.Struct, array_like=True):
    """A row of `outbox`."""

    number: int | None
    receiver: str
    id: str
    setbacks: int  # how often it was sent to the back of the line
    priority: int  # 1 for a fault, or else 0
    queued_us: int
    body: str


class Outbox:
    def __init__(self, database: Database, routes: Sequence[Route]) -> None:
        self._database = database
        self.routes = self._name_routes(list({route.address: route for route in routes}.values()))

    def untried(self, receiver: str, most_alerts: int) -> list[Letter]:
        return self._next(receiver, "setbacks = 0", most_alerts)

    def to_retry(self, receiver: str, faults_only: bool = False) -> list[Letter]:
        """One alert alone, as it may be the cause of its failure."""
        return self._next(receiver, f"setbacks > 0 AND priority >= {faults_only:d}", 1)

    def remove(self, letters: Sequence[Letter]) -> None:
        self._change("DELETE FROM outbox", letters)

    def set_back(self, letters: Sequence[Letter]) -> None:
        self._change("UPDATE outbox SET setbacks = setbacks + 1", letters)

    def has_setbacks(self, receiver: str) -> bool:
        with self._database.reading() as db:
            return bool(db.value("SELECT EXISTS (SELECT 1 FROM outbox WHERE receiver = ? AND setbacks > 0)", receiver))

    def report(self, receiver: str, problem: str | None) -> None:
        with self._database.writing() as db:
            if db.value("SELECT problem FROM receivers WHERE name = ?", receiver) != problem:
                db.mark_changed()
            update = "UPDATE receivers SET problem = ?1, failures = failures + (?1 IS NOT NULL) WHERE name = ?2"
            db.execute(update, (problem, receiver))

    def receivers(self) -> list[Receiver]:
        """Those of the routes, and any other that messages still wait for."""
        query = """SELECT name, count(number), min(queued_us), problem, failures
            FROM receivers LEFT JOIN outbox ON receiver = name GROUP BY name"""
        with self._database.reading() as db:
            rows, now_us = db.execute(query).fetchall(), wall_clock_us()
        found = {}
        for name, waiting, oldest_us, problem, failures in rows:
            oldest_s = max(now_us - oldest_us, 0) / US if waiting else 0.0  # the clock may have been set back
            found[name] = Receiver(name, waiting, oldest_s, problem if name in self.routes else REMOVED, failures)
        return [found.pop(name) for name in self.routes] + [other for other in found.values() if other.waiting]

    def _next(self, receiver: str, terms: str, most_alerts: int) -> list[Letter]:
        """All the letters of the next alerts, in order."""
        in_turn = f"SELECT id FROM outbox WHERE receiver = ?1 AND {terms} ORDER BY setbacks, priority DESC, number"
        source = f"outbox INDEXED BY by_alert WHERE receiver = ?1 AND id IN ({in_turn} LIMIT ?2) ORDER BY number"
        with self._database.reading() as db:
            return db.select(Letter, source, receiver, most_alerts)

    def _change(self, statement: str, letters: Sequence[Letter]) -> None:
        with self._database.writing() as db:
            for numbers in batches([letter.number for letter in letters]):
                db.execute(f"{statement} WHERE number IN {marks(numbers)}", numbers)

    def _name_routes(self, routes: Sequence[Route]) -> dict[str, Route]:
        """Receivers on one host are numbered. Each keeps its letters when others come and go, or its token changes."""
        with self._database.writing() as db:
            stored = dict(db.execute("SELECT name, checksum FROM receivers"))
            names: dict[Route, str] = {}
            # First, those that were there before take their names back. Then the others take the lowest free one.
            for route in routes:
                for name, checksum in stored.items():
                    if checksum == _checksum(route.address) and name not in names.values():
                        names.setdefault(route, name)
            for route in routes:
                numbered = (f"{route.address} #{number}".removesuffix(" #1") for number in count(1))
                name = names.setdefault(route, next(name for name in numbered if name not in names.values()))
                db.execute("INSERT OR IGNORE INTO receivers (name) VALUES (?)", [name])
                db.execute("UPDATE receivers SET checksum = ? WHERE name = ?", [_checksum(route.address), name])
        return {names[route]: route for route in routes}


def _checksum(address: Address) -> int:
    """Too short to give a token away, though it would confirm the guess of a password."""
    return zlib.crc32((address.without_password if isinstance(address, HttpAddress) else str(address)).encode())
