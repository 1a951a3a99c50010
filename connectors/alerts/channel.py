"""A way to a receiver, and how it can fail. The text of a failure is shown and stored, so it holds no secret."""

from collections.abc import Sequence
from typing import Protocol

from nodewake.connectors.alerts.outbox import Letter


class Unreachable(Exception):
    """The receiver was not reached, so the letters are not the cause."""


class Busy(Exception):
    """The receiver needs time, though the letters may be the cause."""

    def __init__(self, text: str, wait_s: float = 0.0) -> None:
        super().__init__(text)
        self.wait_s = wait_s


class Refused(Exception):
    """The receiver did not take these letters, but may take others."""


class Channel(Protocol):
    most_alerts: int  # in one delivery

    def deliver(self, letters: Sequence[Letter]) -> Sequence[Letter]:
        """Returns those that the receiver now has."""

    def maintain(self) -> bool:
        """Does what is due between deliveries, and says whether the receiver has answered."""
        return False

    def close(self) -> None:
        return None
