"""What time alone brings about: silences end, held alerts prove to be live, faults expire, old alerts are dropped."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from nodewake.connectors.alerts import retention
from nodewake.connectors.alerts.changes import RECENT_US, Changes
from nodewake.connectors.alerts.database import BATCH, Database, wall_clock_us
from nodewake.connectors.alerts.stored import STILL_OPEN, Message, StoredAlert
from nodewake.models.alerts import FAULT_FIRES_FOR_US
from nodewake.models.health.trouble import WHOLE_FEED
from nodewake.models.stream.ticks import US

QUIET_S = 1.0  # without an old message, after which a backlog counts as read
HOLD_US, WHOLE_FEED_HOLD_US, LONGEST_HOLD_US = 1 * US, 5 * US, 300 * US
GRACE_US = 60 * US  # past a fault's hour, and past a start, in which the job may resolve it itself
PRUNE_EVERY_S = 600.0


class Timers:
    def __init__(
        self,
        database: Database,
        changes: Callable[[], AbstractContextManager[Changes]],
        receivers: Sequence[str],
        keep_days: float | None,
        is_current: Callable[[str], bool],
    ) -> None:
        self._database, self._changes, self._receivers = database, changes, receivers
        self._keep_days, self._is_current = keep_days, is_current
        self._started_s = self._prune_at_s = time.monotonic()
        self._last_old_s: dict[str, float] = {}  # by network

    def notice(self, messages: Sequence[Message]) -> None:
        old_us = wall_clock_us() - RECENT_US
        self._last_old_s |= {message.network: time.monotonic() for message in messages if message.onset_us <= old_us}

    def run_due(self, all_read: bool) -> bool:
        """Does a batch of each job, so that new alerts never wait long, and says whether more is left."""
        return any([self._end_silences(), self._page_held(all_read), self._expire_faults(), self._prune()])

    def _end_silences(self) -> bool:
        return self._for_each(Changes.end_silence, "silenced WHERE silenced_until_us <= ?", wall_clock_us())

    def _page_held(self, all_read: bool) -> bool:
        """An alert with an old onset is live if it still fires once both the job and the desk have caught up."""
        with self._database.reading() as db:
            query = "SELECT DISTINCT network FROM alerts INDEXED BY held WHERE held_since_us IS NOT NULL"
            networks = [network for (network,) in db.execute(query)]
        quiet_since_s, more = time.monotonic() - QUIET_S, False
        catching_up = [network for network, last_s in self._last_old_s.items() if last_s > quiet_since_s]
        # Old news of a current network means that the desk itself is behind, with every network.
        desk_is_behind = not all_read or any(map(self._is_current, catching_up))
        for network in networks:
            hold_us = LONGEST_HOLD_US if desk_is_behind or network in catching_up else HOLD_US
            if self._is_current(network):
                more |= self._page_after(hold_us, network, f"sensor IS NOT '{WHOLE_FEED}'")
            # A network whose whole feed has stopped never becomes current.
            more |= self._page_after(max(hold_us, WHOLE_FEED_HOLD_US), network, f"sensor = '{WHOLE_FEED}'")
            # What befalls the job is news now, however old the readings are.
            more |= self._page_after(
                HOLD_US if all_read else LONGEST_HOLD_US, network, "sensor IS NULL AND kind = 'job'"
            )
        return more

    def _page_after(self, hold_us: int, network: str, which: str) -> bool:
        if not self._has_run_for(hold_us):  # while no desk ran, its end could not have come
            return False
        held = f"held WHERE network = ? AND held_since_us <= ? AND {which}"
        return self._for_each(Changes.page, held, network, wall_clock_us() - hold_us)

    def _expire_faults(self) -> bool:
        """Counted from the last message, since a recording's stamps say nothing of how long people have known."""
        # A desk without receivers shows a replay, which stays as it ended.
        if not self._receivers or not self._has_run_for(GRACE_US):
            return False
        overdue = f"open_faults WHERE kind = 'fault' AND ended_us = {STILL_OPEN} AND received_us <= ?"
        return self._for_each(Changes.expire, overdue, wall_clock_us() - FAULT_FIRES_FOR_US - GRACE_US)

    def _prune(self) -> bool:
        if self._keep_days is None or time.monotonic() < self._prune_at_s:
            return False
        before_us = wall_clock_us() - round(self._keep_days * 86_400 * US)
        with self._database.writing() as db:
            retention.abandon_letters(db, self._receivers, before_us)
            more = retention.prune(db, before_us)
        self._prune_at_s = time.monotonic() + (0 if more else PRUNE_EVERY_S)
        return more

    def _has_run_for(self, span_us: int) -> bool:
        return time.monotonic() - self._started_s >= span_us / US

    def _for_each(self, change: Callable[[Changes, StoredAlert], None], index_and_terms: str, *values: object) -> bool:
        source = f"alerts INDEXED BY {index_and_terms} LIMIT {BATCH}"
        with self._database.reading() as db:
            if not db.value(f"SELECT EXISTS (SELECT 1 FROM {source})", *values):
                return False
        with self._changes() as changes:
            # Another process may have done it meanwhile, so they are read within the transaction.
            for alert in changes.select(source, *values):
                change(changes, alert)
        return True
