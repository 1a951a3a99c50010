"""What an alert says about an incident."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from nodewake.models.alerts import Status

Ending = Literal["recovered", "lasting", "silent", "restart", "model"]

_ENDINGS: dict[Ending, str] = {
    "recovered": "The readings are back to normal",
    "lasting": "It has lasted so long that it counts as the new level",
    "silent": "Its sensors have gone silent or stuck",
    "restart": "The readings were interrupted",
    "model": "The job now has a model of other sensors",
}


@dataclass(frozen=True)
class Incident:
    """The sensor, the channel and their values are those that raised the alert, in every revision."""

    kind: ClassVar[str] = "incident"

    onset_us: int
    sensor: str
    revision: int
    status: Status
    channel: str
    value: float
    expected: float  # the forecast of that reading from before the onset
    sensors: tuple[str, ...]  # all that it has reached, in that order
    raised_after_s: float  # from the onset to the first message
    duration_s: float  # from the onset to this message
    ending: Ending | None = None

    @property
    def summary(self) -> str:
        what = "Readings" if self.channel == "value" else self.channel
        moved = "fell" if self.value < self.expected else "rose"
        value, expected = _told_apart(self.value, self.expected)
        text = f"{what} at {self.sensor} {moved} to {value} where {expected} was forecast"
        if others := len(self.sensors) - 1:
            text += f", and it reached {others:,} more sensor{'s' * (others > 1)}"
        return f"{text}. {_ENDINGS[self.ending]}" if self.ending else text


def _told_apart(*values: float) -> list[str]:
    """With three significant digits, or as many more as it takes for them to differ."""
    digits = next((digits for digits in range(3, 8) if len({f"{value:.{digits}g}" for value in values}) > 1), 8)
    return [f"{float(f'{value:.{digits}g}'):,.10g}" for value in values]
