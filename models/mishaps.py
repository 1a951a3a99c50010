"""What an alert says about the job itself, and when it begins and ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

from nodewake.models.alerts import Status
from nodewake.models.stream.readings import Missed
from nodewake.models.stream.ticks import NEVER, US

Part = Literal["forecasts", "faults", "incidents", "health", "readings"]
_WORK: dict[Part, str] = {
    "forecasts": "The forecaster",
    "faults": "The fault locator",
    "incidents": "The search for incidents",
    "health": "The check of the sensors' health",
}
LONGEST_REST_US = 60 * US
PROBATION_US, PROBATION_SNAPSHOTS = 60 * US, 12  # so that a model that fails now and then is one alert
SAME_LOSS_US, LOSS_FIRES_FOR_US = 60 * US, 3600 * US


@dataclass(frozen=True)
class Mishap:
    """Checkpoints hold these fields."""

    kind: ClassVar[str] = "job"

    onset_us: int
    part: Part
    error: str | None = None  # of a model
    missed: tuple[Missed, ...] = ()
    revision: int = 1
    status: Status = "firing"
    duration_s: float | None = None  # from the onset until it resolved

    def resolved(self, now_us: int) -> Mishap:
        duration_s = max(now_us - self.onset_us, 0) / US
        return replace(self, revision=self.revision + 1, status="resolved", duration_s=duration_s)

    @property
    def summary(self) -> str:
        if self.part != "readings":
            return f"{_WORK[self.part]} " + (f"has failed: {self.error}" if self.status == "firing" else "works again")
        causes = dict.fromkeys(gap.cause for gap in self.missed)
        count = sum(gap.resumed_at - gap.offset for gap in self.missed if gap.cause == "deleted")
        said = {
            "deleted": f"{count:,} message{' was' if count == 1 else 's were'} deleted unread",
            "truncated": "the topic no longer reaches the job's offsets",
            "remade": "the topic was made anew, and anything unread went with the old one",
        }
        return f"Readings {'were' if count else 'may have been'} missed: {'; '.join(said[it] for it in causes)}"


@dataclass
class Breakdown:
    """A model that has failed. It rests for twice as long after each failure in a row, by event time."""

    model: str
    told: Mishap
    retry_us: int = NEVER
    rest_us: int = 0
    sound_snapshots: int = 0  # since the last failure

    def fail(self, now_us: int, tick_us: int) -> None:
        self.rest_us = min(2 * self.rest_us or tick_us, LONGEST_REST_US)
        self.retry_us, self.sound_snapshots = now_us + self.rest_us, 0

    def succeed(self, now_us: int) -> bool:
        """Whether it is over."""
        self.sound_snapshots += 1
        return self.sound_snapshots >= PROBATION_SNAPSHOTS and now_us >= self.retry_us + PROBATION_US


@dataclass
class Losses:
    """Nothing brings missed readings back, so their alert fires for an hour from when they were noticed."""

    open: list[tuple[int, Mishap]] = field(default_factory=list)  # each with that moment, on the wall clock
    last_onset_us: int = NEVER

    def update(self, missed: Sequence[Missed], reached_us: int | None, clock_us: int) -> list[Mishap]:
        """The messages to send. `reached_us` is the time of the network's last snapshot, if it has had one."""
        messages = []
        while self.open and self.open[0][0] + LOSS_FIRES_FOR_US <= clock_us:
            messages.append(self.open.pop(0)[1].resolved(clock_us))
        if not missed:
            return messages
        if self.open and clock_us < self.open[-1][0] + SAME_LOSS_US:  # partitions report one by one
            noticed_us, told = self.open.pop()
            told = replace(told, missed=(*told.missed, *missed), revision=told.revision + 1)
        else:
            # Two losses without a snapshot between them still need two IDs.
            self.last_onset_us = max(clock_us if reached_us is None else reached_us, self.last_onset_us + 1)
            noticed_us, told = clock_us, Mishap(self.last_onset_us, "readings", missed=tuple(missed))
        self.open.append((noticed_us, told))
        return [*messages, told]
