"""The thread that stores what the desk receives, and runs the timers in between."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from queue import Empty, SimpleQueue
from threading import Thread

from nodewake.connectors.alerts.changes import Changes
from nodewake.connectors.alerts.database import BATCH
from nodewake.connectors.alerts.stored import Message
from nodewake.connectors.alerts.timers import Timers

log = logging.getLogger(__name__)
TIMERS_EVERY_S = 0.25


class Recorder(Thread):
    def __init__(self, changes: Callable[[], AbstractContextManager[Changes]], timers: Timers) -> None:
        super().__init__(name="alert recorder", daemon=True)
        self.inbox: SimpleQueue[bytes | Future[None]] = SimpleQueue()
        self._changes, self._timers = changes, timers
        self._unstored: list[Message] = []
        self._timers_at_s = 0.0
        self._stopping = self._failing = self._has_warned = False

    def flush(self) -> None:
        if not self.is_alive():
            raise RuntimeError("The desk is not open.")
        stored: Future[None] = Future()
        self.inbox.put(stored)
        stored.result()

    def stop(self) -> None:
        try:
            self.flush()
        finally:
            self._stopping = True
            self.inbox.put(Future())
            self.join()

    def run(self) -> None:
        while not self._stopping:
            waiter = self._collect() or Future()
            try:
                self._store()
                waiter.set_result(None)
                self._run_timers()
            except Exception as error:  # such as a full disk: the messages are kept, and tried again
                if not waiter.done():
                    waiter.set_exception(error)
                if not self._failing:
                    log.error("Cannot keep the alerts' history: %s.", error)
                self._failing, self._timers_at_s = True, time.monotonic() + TIMERS_EVERY_S

    def _collect(self) -> Future[None] | None:
        """Takes a batch from the inbox, or all that came before a flush."""
        with suppress(Empty):
            for taken in range(BATCH):
                item = self.inbox.get(block=not taken, timeout=max(self._timers_at_s - time.monotonic(), 0))
                if isinstance(item, Future):
                    return item
                self._read(item)
        return None

    def _read(self, body: bytes) -> None:
        try:
            self._unstored.append(Message.parse(body))
        except ValueError as error:
            if not self._has_warned:
                log.warning("Skipping messages that are no alerts. The first begins %r: %s.", body[:80], error)
            self._has_warned = True

    def _store(self) -> None:
        if self._unstored:
            with self._changes() as changes:
                changes.receive(self._unstored)
            self._timers.notice(self._unstored)
            self._unstored, self._failing = [], False

    def _run_timers(self) -> None:
        if time.monotonic() >= self._timers_at_s:
            more = self._timers.run_due(all_read=self.inbox.empty())
            self._timers_at_s = time.monotonic() + (0 if more else TIMERS_EVERY_S)
