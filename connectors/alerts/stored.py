"""An alert as the desk keeps it: the job's highest revision, and what operators did."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from nodewake.connectors.readings.rejects import Unusable
from nodewake.connectors.readings.times import format_time, parse_time
from nodewake.models.alerts import FAULT_FIRES_FOR_US, Kind
from nodewake.models.stream.ticks import US

OPERATOR_REVISION = 1_000_000  # outranks whatever the job says later
STILL_OPEN = 2**62  # as an end, so that one comparison tells what was open at any time
Record = dict[str, Any]


class Message(msgspec.Struct):
    """What the desk needs to know of a message, and the whole of it."""

    id: Annotated[str, Meta(min_length=1)]
    revision: Annotated[int, Meta(ge=0, le=2**53)]
    kind: Kind
    status: Literal["firing", "resolved"]
    network: str
    summary: str
    onset_us: int
    body: str  # on one line
    sensor: str | None = None
    withdrawn: bool = False
    duration_s: Annotated[float, Meta(ge=0, le=1e10)] | None = None
    resolved_by: Literal["operator"] | None = None

    @staticmethod
    def parse(body: bytes) -> Message:
        """Raises ValueError for what is no alert."""
        try:
            fields = msgspec.json.decode(body, type=dict)
            derived = {"body": encode(fields), "onset_us": parse_time(fields.get("time"), None)}
            message = msgspec.convert(fields | derived, Message)
            format_time(message.ended_us)
        except (msgspec.DecodeError, Unusable, OverflowError, RecursionError) as error:
            raise ValueError(str(error)) from None
        return message

    @property
    def ended_us(self) -> int:
        """Once it is resolved."""
        if self.kind == "fault":
            return self.onset_us + (0 if self.withdrawn else FAULT_FIRES_FOR_US)
        return self.onset_us + round((self.duration_s or 0) * US)


class StoredAlert(msgspec.Struct, array_like=True):
    """A row of `alerts`."""

    id: str
    network: str
    kind: str
    sensor: str | None
    onset_us: int
    revision: int = -1  # the job's
    ended_us: int = STILL_OPEN
    changed_us: int = 0
    by_operator: bool = False  # who resolved it
    paged: bool = False
    held_since_us: int | None = None  # while it waits to be known as live
    acknowledged_us: int | None = None
    silenced_until_us: int | None = None
    confirmed: str | None = None  # JSON, as are the log and the message
    words: str = ""  # what a search looks through
    log: str = "[]"
    message: str = ""
    firing_summary: str | None = None  # the last before it resolved, for a look back at that time
    received_us: int = 0  # the job's revision, by the wall clock

    @staticmethod
    def of(message: Message) -> StoredAlert:
        alert = StoredAlert(message.id, message.network, message.kind, message.sensor, message.onset_us)
        alert.describe(message)
        return alert

    @property
    def is_open(self) -> bool:
        return self.ended_us == STILL_OPEN

    def describe(self, message: Message) -> None:
        notes = (entry["note"] for entry in msgspec.json.decode(self.log) if entry["note"])
        self.message, self.words = message.body, "\n".join([self.id, message.summary, *notes]).casefold()
        if message.status == "firing":
            self.firing_summary = message.summary

    def add_to_log(self, entry: Record) -> None:
        self.log = encode([*msgspec.json.decode(self.log), entry])
        if entry["note"]:
            self.words += f"\n{entry['note'].casefold()}"

    def end(self, ended_us: int) -> None:
        self.ended_us, self.silenced_until_us, self.held_since_us = ended_us, None, None

    def resolution(self, revision: int, **fields: str) -> str:
        """Its last message again, resolved."""
        return encode(msgspec.json.decode(self.message) | {"revision": revision, "status": "resolved", **fields})

    def record(self, now_us: int, at_us: int | None) -> Record:
        over = self.ended_us < STILL_OPEN if at_us is None else self.ended_us <= at_us
        silent_until_us = self.silenced_until_us or 0
        fields: Record = msgspec.json.decode(self.message)
        return fields | {
            "status": "resolved" if over else "firing",
            "summary": fields["summary"] if over else self.firing_summary or fields["summary"],
            "ended": format_time(self.ended_us) if over else None,
            "acknowledged": format_time(self.acknowledged_us) if self.acknowledged_us else None,
            "silenced_until": format_time(silent_until_us) if silent_until_us > now_us else None,
            "resolved_by": "operator" if over and self.by_operator else None,
            "confirmed": msgspec.json.decode(self.confirmed or "null"),
            "log": msgspec.json.decode(self.log),
        }


def encode(value: object) -> str:
    return msgspec.json.encode(value).decode()
