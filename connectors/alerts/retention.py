"""Drops old alerts, and remembers which, since a topic may bring them again."""

import logging
from collections.abc import Sequence
from hashlib import blake2b

import msgspec

from nodewake.connectors.alerts.database import BATCH, Connection, batches, marks
from nodewake.connectors.alerts.stored import STILL_OPEN

log = logging.getLogger(__name__)


class _Id(msgspec.Struct, array_like=True):
    id: str


class _Pruned(msgspec.Struct, array_like=True):
    digest: int


def prune(db: Connection, before_us: int) -> bool:
    """Drops a batch of the alerts that last changed before then, and says whether there may be more."""
    source = f"""alerts INDEXED BY by_change WHERE changed_us < ? AND confirmed IS NULL AND ended_us < {STILL_OPEN}
        AND NOT EXISTS (SELECT 1 FROM outbox WHERE outbox.id = alerts.id) LIMIT {BATCH}"""
    if ids := [row.id for row in db.select(_Id, source, before_us)]:
        db.execute(f"DELETE FROM alerts WHERE id IN {marks(ids)}", ids)
        db.put("pruned", [_Pruned(_digest(id)) for id in ids])
        db.mark_changed()
    return len(ids) == BATCH


def abandon_letters(db: Connection, receivers: Sequence[str], before_us: int) -> None:
    """Drops the old letters of all but these receivers."""
    others = db.execute(f"SELECT name FROM receivers WHERE name NOT IN {marks(receivers)}", receivers).fetchall()
    for (name,) in others:
        if count := db.execute("DELETE FROM outbox WHERE receiver = ? AND queued_us < ?", (name, before_us)).rowcount:
            log.warning("Dropped %d old messages for %s, which is no longer among the job's addresses.", count, name)


def were_pruned(db: Connection, ids: Sequence[str]) -> set[str]:
    by_digest = {_digest(id): id for id in ids}
    found = (db.select(_Pruned, f"pruned WHERE digest IN {marks(some)}", *some) for some in batches([*by_digest]))
    return {by_digest[row.digest] for rows in found for row in rows}


def _digest(id: str) -> int:
    return int.from_bytes(blake2b(id.encode(), digest_size=8).digest(), signed=True)
