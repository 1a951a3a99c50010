"""An incident while it is open: which sensors are still out, and when there is news."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from nodewake.models.arrays import Floats
from nodewake.models.incidents.incident import Ending, Incident
from nodewake.models.incidents.recent import SILENT_TICKS
from nodewake.models.stream.ticks import US

BACK_WITHIN = 1 / 3  # of the move
BACK_READINGS = 2
LASTING_TICKS, LASTING_US = 48, 600 * US  # whichever is longer
REVISION_TICKS = 6  # times the revision, so that they grow rarer
URGENT_GROWTH = 8


@dataclass(frozen=True)
class Member:
    """A sensor that is out."""

    sensor: int
    channel: int
    move: float  # from `before`, when it joined
    before: float
    usual: float  # at that time
    back: int = 0  # readings in a row

    def after(self, reading: float, usual: float) -> Member:
        # Without the incident it would have gone on with the time of day, but no further than to the usual level.
        sign = math.copysign(1, self.move)
        normal = max(sign * (self.before + usual - self.usual), min(sign * self.before, sign * usual))
        is_back = sign * reading - normal < BACK_WITHIN * abs(self.move)
        return replace(self, back=self.back + 1 if is_back else 0) if is_back or self.back else self


@dataclass
class Episode:
    told: Incident  # the latest message; revision 0 before the first
    told_tick: int
    onset_tick: int
    reached: tuple[str, ...] = ()
    members: tuple[Member, ...] = ()

    @property
    def sensors(self) -> list[int]:
        return [member.sensor for member in self.members]

    def join(self, members: list[Member], names: tuple[str, ...]) -> None:
        self.members += tuple(members)
        self.reached = tuple(dict.fromkeys([*self.reached, *(names[member.sensor] for member in members)]))

    def follow(self, tick: int, now_us: int, reading: Floats, silent_for: Floats, usual: Floats) -> Ending | None:
        """Lets go of the sensors that are back or silent, and says if it has ended. Arrays are [sensor, channel]."""
        ending: Ending = "silent"
        out = []
        for member in self.members:
            cell = member.sensor, member.channel
            if not math.isnan(reading[cell]):
                member = member.after(float(reading[cell]), float(usual[cell]))
            if member.back >= BACK_READINGS:
                ending = "recovered"
            elif silent_for[cell] < SILENT_TICKS:
                out.append(member)
        self.members = tuple(out)
        if not out:
            return ending
        lasting = tick - self.onset_tick >= LASTING_TICKS and now_us - self.told.onset_us >= LASTING_US
        return "lasting" if lasting else None

    def has_news(self, tick: int) -> bool:
        reached, told = len(self.reached), len(self.told.sensors)
        due = tick - self.told_tick >= REVISION_TICKS * self.told.revision
        return reached >= URGENT_GROWTH * told or (reached > told and due)

    def tell(self, tick: int, now_us: int, ending: Ending | None = None) -> Incident:
        self.told_tick = tick
        self.told = replace(
            self.told,
            revision=self.told.revision + 1,
            status="resolved" if ending else "firing",
            sensors=self.reached,
            duration_s=(now_us - self.told.onset_us) / US,
            ending=ending,
        )
        return self.told
