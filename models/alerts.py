"""The life of an alert: it fires, may be revised, and resolves or is withdrawn."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Protocol

from nodewake.models.faults.fault import Fault
from nodewake.models.stream.ticks import US

# A fault is over in a few cycles, but it still needs a crew.
FAULT_FIRES_FOR_US = 3600 * US

Status = Literal["firing", "resolved"]
Kind = Literal["fault", "incident", "job", "sensor"]  # the gravest first


class Finding(Protocol):
    """What was found, as of one revision. It is a dataclass of plain values, and all of them are sent."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def kind(self) -> str: ...
    @property
    def onset_us(self) -> int: ...
    @property
    def revision(self) -> int: ...
    @property
    def status(self) -> Status: ...
    @property
    def summary(self) -> str: ...


@dataclass(frozen=True)
class FindingAlert:
    network: str
    model: str
    finding: Finding

    @property
    def kind(self) -> str:
        return self.finding.kind

    @property
    def revision(self) -> int:
        return self.finding.revision

    @property
    def status(self) -> Status:
        return self.finding.status


@dataclass(frozen=True)
class FaultAlert:
    """Checkpoints hold these fields."""

    kind: ClassVar[str] = "fault"

    network: str
    model: str
    fault: Fault
    revision: int = 1
    status: Status = "firing"


Alert = FaultAlert | FindingAlert


@dataclass
class OpenAlerts:
    by_onset: dict[int, FaultAlert] = field(default_factory=dict)

    def update(self, network: str, model: str, faults: Iterable[Fault], now_us: int) -> list[FaultAlert]:
        """The messages to send, given the faults found up to `now_us` in event time."""
        messages = []
        for fault in faults:
            messages += self._resolve(fault.onset_us)
            earlier = self.by_onset.get(fault.onset_us)
            alert = FaultAlert(network, model, fault, earlier.revision + 1 if earlier else 1)
            self.by_onset[fault.onset_us] = alert
            if fault.withdrawn:
                alert = replace(self.by_onset.pop(fault.onset_us), status="resolved")
            messages.append(alert)
        return messages + self._resolve(now_us)

    def _resolve(self, now_us: int) -> list[FaultAlert]:
        over = [self.by_onset.pop(onset) for onset in list(self.by_onset) if onset + FAULT_FIRES_FOR_US <= now_us]
        return [replace(alert, revision=alert.revision + 1, status="resolved") for alert in over]
