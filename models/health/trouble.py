"""What an alert says about a sensor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from nodewake.models.alerts import Status
from nodewake.models.stream.ticks import US

WHOLE_FEED = "*"
Condition = Literal["silent", "stuck", "drifting"]
Outcome = Literal["recovered", "accepted", "reset"]


@dataclass(frozen=True)
class Trouble:
    kind: ClassVar[str] = "sensor"

    onset_us: int
    sensor: str
    condition: Condition
    channels: tuple[str, ...] = ()  # those that are stuck or drifting
    value: float | None = None  # of the first of them: where it sticks, or how far it is from its peers' word
    outcome: Outcome | None = None
    revision: int = 1
    status: Status = "firing"
    duration_s: float | None = None  # from the onset until it resolved

    def resolved(self, outcome: Outcome, now_us: int) -> Trouble:
        duration_s = max(now_us - self.onset_us, 0) / US  # a feed's silence may begin after its last snapshot
        return replace(self, outcome=outcome, revision=self.revision + 1, status="resolved", duration_s=duration_s)

    @property
    def summary(self) -> str:
        who = "The feed" if self.sensor == WHOLE_FEED else f"Sensor {self.sensor}"
        if self.outcome == "reset":
            return f"{who} is judged afresh, since the model has changed"
        if self.outcome == "accepted":
            return f"{who} has stayed apart from its neighbours for so long that this now counts as normal"
        if self.outcome:
            return f"{who} is no longer {self.condition}"
        if self.value is None:
            return f"{who} is silent" + ": most sensors, or all, have sent nothing new" * (self.sensor == WHOLE_FEED)
        if self.condition == "stuck":
            return f"{who} is stuck: {self.channels[0]} stays at {self.value:g}"
        side = "above" if self.value > 0 else "below"
        return f"{who} is drifting: {self.channels[0]} is about {abs(self.value):g} {side} what its neighbours imply"
