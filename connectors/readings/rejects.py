"""What could not be used, and why."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Code = Literal[
    "malformed",
    "bad_time",
    "no_sensor",
    "unknown_network",
    "unknown_sensor",
    "unknown_channel",
    "bad_value",
    "future",
    "late",
    "conflict",
]
MAX_RAW_CHARACTERS = 4096


@dataclass(frozen=True)
class Reject:
    network: str | None  # None when several networks share the source and it belongs to none
    code: Code
    reason: str
    source: str
    raw: str

    def __post_init__(self) -> None:
        # A reject must fit in a message itself. `source` says where the whole of it is.
        for name in ("reason", "raw"):
            object.__setattr__(self, name, getattr(self, name)[:MAX_RAW_CHARACTERS])


@dataclass
class RejectTally:
    counts: Counter[Code] = field(default_factory=Counter)
    examples: dict[Code, Reject] = field(default_factory=dict)

    def add(self, rejects: Iterable[Reject]) -> None:
        for reject in rejects:
            self.counts[reject.code] += 1
            self.examples.setdefault(reject.code, reject)

    def __len__(self) -> int:
        return self.counts.total()

    def __str__(self) -> str:
        examples = ((count, self.examples[code]) for code, count in self.counts.most_common())
        return " ".join(f"{count:,} {first.code}, first at {first.source}: {first.reason}" for count, first in examples)


class Unusable(Exception):
    """Raised where the cause is known but not the place."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(reason)
        self.code, self.reason = code, reason
