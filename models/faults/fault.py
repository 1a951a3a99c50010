"""What an alert says about a fault."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Candidate:
    bus: str
    probability: float


@dataclass(frozen=True)
class Trace:
    """Voltages around the onset, at the sensors that sagged most."""

    offset_s: tuple[float, ...]  # [time], from the onset
    probe: tuple[int, ...]  # [series], each an index into the evidence
    magnitude: tuple[tuple[float | None, ...], ...]  # [series, time], None where missing


@dataclass(frozen=True)
class Evidence:
    """An entry for each phasor that was measured. Magnitudes are in volts or amperes."""

    sensor: tuple[str, ...]
    phasor: tuple[str, ...]
    before: tuple[float | None, ...]
    measured: tuple[float | None, ...]
    explained: tuple[float | None, ...]  # by the fault as reported; None for one that it was not fitted to
    trace: Trace


@dataclass(frozen=True)
class Fault:
    """When the readings cannot place it, `bus` is None and the rest is that of the nearest fit, however poor."""

    onset_us: int
    bus: str | None
    line: str | None
    distance_m: float | None  # along the line, from its first bus
    fault_type: str  # LG, LL, LLG or LLL
    phases: str
    ohm: float
    candidates: tuple[Candidate, ...]
    withdrawn: bool = False  # later readings showed that it was none
    evidence: Evidence | None = field(default=None, repr=False)  # added as it is sent, so that it is never news

    @property
    def summary(self) -> str:
        if self.withdrawn:
            return "No fault after all: the sag came from switching, or from a transformer's inrush"
        if self.bus is None:
            return "A voltage sag that fits no fault on this grid: it comes from upstream, or the grid model is wrong"
        what = {
            "LG": "Phase {} to ground",
            "LL": "Phase {} to phase {}",
            "LLG": "Phases {} and {} to ground",
            "LLL": "Three-phase fault",
        }[self.fault_type].format(*self.phases)
        where = self.bus if self.bus.lower().startswith("bus") else f"bus {self.bus}"
        return f"{what} near {where}, about {float(f'{self.ohm:.2g}'):g} Ω"
