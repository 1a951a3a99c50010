"""What an operator can do about an alert."""

from typing import Annotated

import msgspec
from msgspec import Meta

MAX_NOTE_CHARACTERS = 2000
MAX_SILENCE_MINUTES = 30 * 24 * 60
Name = Annotated[str, Meta(min_length=1, max_length=200)]


class _Action(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="action", tag=str.lower):
    note: Annotated[str, Meta(max_length=MAX_NOTE_CHARACTERS)] = ""


class Acknowledge(_Action, frozen=True):
    pass


class Unacknowledge(_Action, frozen=True):
    pass


class Silence(_Action, frozen=True):
    minutes: Annotated[float, Meta(gt=0, le=MAX_SILENCE_MINUTES)]


class Unsilence(_Action, frozen=True):
    pass


class Resolve(_Action, frozen=True):
    pass


class Confirm(_Action, frozen=True):
    """Where a fault really was. No bus takes that back."""

    bus: Name | None
    line: Name | None = None
    distance_m: Annotated[float, Meta(ge=0, le=1e7)] | None = None


class Note(_Action, frozen=True):
    pass


Action = Acknowledge | Unacknowledge | Silence | Unsilence | Resolve | Confirm | Note
