"""The thread that takes one receiver's letters to it."""

import logging
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from threading import Event, Thread

from nodewake.connectors.alerts.channel import Busy, Channel, Refused, Unreachable
from nodewake.connectors.alerts.database import locked
from nodewake.connectors.alerts.outbox import Letter, Outbox

log = logging.getLogger(__name__)
POLL_S = 0.25  # for what another process has queued
FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 0.1, 5.0


class Sender(Thread):
    def __init__(self, receiver: str, outbox: Outbox, connect: Callable[[], Channel], locks: Path) -> None:
        super().__init__(name=f"sender to {receiver}", daemon=True)
        self.wake = Event()
        self._receiver, self._outbox, self._connect = receiver, outbox, connect
        self._lock = locks / f"{zlib.crc32(receiver.encode()):08x}"
        locks.mkdir(exist_ok=True)
        self._lock.touch()
        self._stopping, self._leave_at_s = Event(), float("inf")
        self._failing = False
        self._backoff_s, self._retry_at_s, self._retry_faults_at_s = FIRST_BACKOFF_S, 0.0, 0.0

    def stop(self, leave_at_s: float) -> None:
        """It goes on until then, if it has letters and the receiver takes them."""
        self._leave_at_s = leave_at_s
        self._stopping.set()
        self.wake.set()

    def run(self) -> None:
        while True:
            try:
                # Of the processes that share the outbox, one at a time delivers.
                with suppress(BlockingIOError), locked(self._lock, wait=False), closing(self._connect()) as channel:
                    self._serve(channel)
                pause_s = POLL_S
            except Exception as error:  # the letters are safe, so whatever it was is tried again
                # Only the type is shown: a library's text may quote the URL.
                self._log_failure(problem := f"Delivery stopped with {type(error).__name__}.")
                with suppress(Exception):
                    self._outbox.report(self._receiver, problem)
                pause_s = LONGEST_BACKOFF_S
            if self._stopping.wait(pause_s):
                return

    def _serve(self, channel: Channel) -> None:
        if not self._failing:
            self._outbox.report(self._receiver, None)  # an earlier process's problem may be over
        while time.monotonic() < self._leave_at_s:
            self.wake.clear()
            leaving = self._stopping.is_set()
            letters = self._next(channel.most_alerts)
            try:
                if letters:
                    self._outbox.remove(channel.deliver(letters))
                    letters = []
                    channel.maintain()
                    self._succeed()
                elif leaving:
                    return
                elif channel.maintain():
                    self._succeed()
                else:
                    self.wake.wait(POLL_S)
            except (Unreachable, Busy, Refused) as failure:
                if self._stopping.wait(self._fail(failure, letters)):
                    return

    def _next(self, most_alerts: int) -> list[Letter]:
        """A fault that has failed must not wait behind a storm, nor hold it up if it always fails."""
        now_s, outbox, receiver = time.monotonic(), self._outbox, self._receiver
        untried = outbox.untried(receiver, most_alerts)
        if now_s < self._retry_at_s or any(letter.priority for letter in untried):
            return untried
        fault = outbox.to_retry(receiver, faults_only=True) if now_s >= self._retry_faults_at_s else []
        return fault or untried or outbox.to_retry(receiver)

    def _succeed(self) -> None:
        self._backoff_s, self._retry_at_s = FIRST_BACKOFF_S, 0.0
        if self._failing and not self._outbox.has_setbacks(self._receiver):
            self._outbox.report(self._receiver, None)
            self._failing = False
            log.info("Alerts reach %s again.", self._receiver)

    def _fail(self, failure: Unreachable | Busy | Refused, letters: Sequence[Letter]) -> float:
        """Returns how long to leave the receiver alone. After a refusal, new letters need not wait."""
        self._log_failure(str(failure))
        self._outbox.report(self._receiver, str(failure))
        if not isinstance(failure, Unreachable):
            self._outbox.set_back(letters)
        wait_s = max(self._backoff_s, failure.wait_s if isinstance(failure, Busy) else 0)
        self._backoff_s, self._retry_at_s = min(2 * self._backoff_s, LONGEST_BACKOFF_S), time.monotonic() + wait_s
        if any(letter.priority and letter.setbacks for letter in letters):
            self._retry_faults_at_s = self._retry_at_s + LONGEST_BACKOFF_S
        return 0 if isinstance(failure, Refused) else wait_s

    def _log_failure(self, problem: str) -> None:
        if not self._failing:
            log.warning("Alerts do not reach %s, and are kept for it. %s", self._receiver, problem)
        self._failing = True
