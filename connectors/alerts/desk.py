"""Takes alerts and operators' actions, keeps them, and has them delivered."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Self

from nodewake.connectors.alerts.actions import Action
from nodewake.connectors.alerts.addresses import Address, AlertmanagerAddress, WebhookAddress
from nodewake.connectors.alerts.alertmanager.channel import Alertmanager
from nodewake.connectors.alerts.changes import Changes
from nodewake.connectors.alerts.channel import Channel
from nodewake.connectors.alerts.database import Database
from nodewake.connectors.alerts.history import History
from nodewake.connectors.alerts.outbox import REMOVED, Outbox, Receiver, Route
from nodewake.connectors.alerts.recorder import Recorder
from nodewake.connectors.alerts.sender import Sender
from nodewake.connectors.alerts.streams import File, Topic
from nodewake.connectors.alerts.timers import Timers
from nodewake.connectors.alerts.webhook import Webhook

__all__ = ["Desk", "Receiver", "Route"]
log = logging.getLogger(__name__)
LEAVE_WITHIN_S = 1.0


class Desk:
    """Its threads run within a `with` block. Several processes may each have a desk on one file."""

    def __init__(
        self,
        path: Path,
        routes: Sequence[Route] = (),
        *,
        keep_days: float | None = None,
        is_current: Callable[[str], bool] = lambda network: True,
        link: Callable[[str], str] | None = None,  # from an alert's ID to its page
    ) -> None:
        self._database, self._link = Database(path), link
        self.history = History(self._database)
        self._outbox = Outbox(self._database, routes)
        timers = Timers(self._database, self._changes, list(self._outbox.routes), keep_days, is_current)
        self._recorder = Recorder(self._changes, timers)
        self._senders = [
            Sender(name, self._outbox, partial(self._connect, route.address), Path(f"{path}-locks"))
            for name, route in self._outbox.routes.items()
        ]

    def __enter__(self) -> Self:
        for receiver in self.receivers():
            if receiver.problem == REMOVED:
                log.warning("%d messages wait for %s. %s", receiver.waiting, receiver.name, REMOVED)
        for thread in (self._recorder, *self._senders):
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._recorder.stop()
        finally:
            leave_at_s = time.monotonic() + LEAVE_WITHIN_S
            for sender in self._senders:
                sender.stop(leave_at_s)
            for sender in self._senders:
                sender.join(max(leave_at_s - time.monotonic(), 0))
            self._database.close()

    def receive(self, message: bytes) -> None:
        """Returns at once."""
        self._recorder.inbox.put(message)

    def flush(self) -> None:
        """Returns once all that was received is on the disk, or raises what went wrong. It waits for no receiver."""
        self._recorder.flush()

    def act(self, ids: Sequence[str], action: Action) -> None:
        """All or nothing. Raises KeyError for an unknown ID, and InputError for an action that makes no sense."""
        with self._changes() as changes:
            changes.act(ids, action)

    def receivers(self) -> list[Receiver]:
        return self._outbox.receivers()

    @contextmanager
    def _changes(self) -> Iterator[Changes]:
        with self._database.writing() as db:
            changes = Changes(db, self._outbox.routes)
            yield changes
            changes.save()
        for sender in self._senders:
            sender.wake.set()

    def _connect(self, address: Address) -> Channel:
        match address:
            case WebhookAddress():
                return Webhook(address)
            case AlertmanagerAddress():
                return Alertmanager(address, self._database, self._link)
            case Path():
                return File(address)
        return Topic(address)
