"""Simulated PMUs on a grid whose lines and loads are a little off its model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count

import numpy as np

from nodewake.models.arrays import Complexes, Floats
from nodewake.models.faults.circuit import Circuit
from nodewake.models.faults.grid import Grid, Kind
from nodewake.models.faults.probes import Probes, Sensor
from nodewake.models.faults.sites import AT_BUS, SHAPES, Sites, watched_buses
from nodewake.models.stream.snapshots import Layout

TICK_S = Fraction(1, 30)
PIECE_FRAMES, EVENT_FRAME, FAULT_FRAMES = 150, 60, 4
HARMLESS_EVERY = 3
FAULT_OHM = (0.05, 20.0)
LENGTH_ERROR, LOAD_RANGE = 0.05, (0.4, 1.1)
GAIN_ERROR, ANGLE_ERROR_RAD, NOISE_PU, DROPPED_SHARE, OFF_NOMINAL_HZ = 0.003, 0.0026, 2e-4, 0.01, 0.03
TAP_STEP = 0.00625


@dataclass(frozen=True)
class TrueEvent:
    frame: int  # counted from the start of the simulation
    kind: str  # fault, load_step or tap_change
    bus: str
    fault_type: str | None = None
    phases: str | None = None
    ohm: float | None = None


@dataclass(frozen=True, eq=False)
class Piece:
    """Five seconds, with one event."""

    layout: Layout
    first_frame: int
    values: Floats  # [frame, sensor, channel], NaN where dropped
    event: TrueEvent


def simulate(model: Grid, sensors: Sequence[Sensor], seed: int) -> Iterator[Piece]:
    """Without end. The first event is a fault."""
    random = np.random.default_rng(seed)
    feeder = _Feeder(model, sensors, random)
    probes = Probes.of(Circuit(model), sensors)
    error = random.normal(1, GAIN_ERROR, len(probes.cell)) * np.exp(
        1j * random.normal(0, ANGLE_ERROR_RAD, len(probes.cell))
    )
    spin_rad = 2 * np.pi * random.uniform(-OFF_NOMINAL_HZ, OFF_NOMINAL_HZ) * float(TICK_S)
    for number in count():
        first_frame = number * PIECE_FRAMES
        phasor_v = np.tile(probes.incidence @ feeder.circuit.voltage, (PIECE_FRAMES, 1))
        if (number + 1) % HARMLESS_EVERY:
            event, voltage = feeder.fault(first_frame + EVENT_FRAME)
            phasor_v[EVENT_FRAME : EVENT_FRAME + FAULT_FRAMES] = probes.incidence @ voltage
        else:
            event = feeder.step(first_frame + EVENT_FRAME)
            phasor_v[EVENT_FRAME:] = probes.incidence @ feeder.circuit.voltage

        phasor_v += probes.normal_v * (random.normal(0, NOISE_PU, (*phasor_v.shape, 2)) @ [1, 1j])
        phasor_v *= error * np.exp(1j * spin_rad * (first_frame + np.arange(PIECE_FRAMES)))[:, None]
        values = np.full((PIECE_FRAMES, *probes.layout.shape), np.nan, np.float32)
        cells = values.reshape(PIECE_FRAMES, -1)
        cells[:, probes.cell], cells[:, probes.cell + 1] = np.abs(phasor_v), np.angle(phasor_v, deg=True)
        values[random.random(values.shape[:2]) < DROPPED_SHARE] = np.nan
        yield Piece(probes.layout, first_frame, values, event)


class _Feeder:
    """The grid as it really is, from one event to the next."""

    def __init__(self, model: Grid, sensors: Sequence[Sensor], random: np.random.Generator) -> None:
        self._random = random
        branches = tuple(
            replace(branch, admittance=branch.admittance / (1 + random.uniform(-LENGTH_ERROR, LENGTH_ERROR)))
            if branch.kind is Kind.LINE
            else branch
            for branch in model.branches
        )
        self._grid = grid = replace(model, branches=branches)
        self._load_bus = grid.node_bus[grid.loads.nodes[:, 0]]
        self._bus_load = random.uniform(*LOAD_RANGE, len(grid.buses))
        self._tap = np.zeros(len(branches))
        self.circuit = self._solve()
        self._sites = Sites.of(grid, watched_buses(self.circuit, [sensor.bus for sensor in sensors]))

    def fault(self, frame: int) -> tuple[TrueEvent, Complexes]:
        """At a bus where a line ends, and gone again without a trace."""
        sites, random = self._sites, self._random
        ends = sites.buses[sites.branch != AT_BUS]
        site = random.choice(np.flatnonzero((sites.branch == AT_BUS) & np.isin(sites.buses[:, 0], ends)))
        shape = random.choice(np.flatnonzero(sites.allows[site]))
        ohm = float(np.exp(random.uniform(*np.log(FAULT_OHM))))
        bus = self._grid.buses[self._grid.bus_place[sites.buses[site, 0]]]
        event = TrueEvent(frame, "fault", bus, SHAPES[shape].fault_type, SHAPES[shape].phases, round(ohm, 3))
        return event, self.circuit.faulted(sites.short(site, shape, 0.0, ohm)).voltage

    def step(self, frame: int) -> TrueEvent:
        """A harmless change, which stays."""
        grid, random = self._grid, self._random
        taps = grid.of_kind(Kind.REGULATOR, Kind.TAP_CHANGER)
        if len(taps) and random.random() < 0.5:
            tap = random.choice(taps)
            self._tap[tap] = 0 if self._tap[tap] else random.choice([-TAP_STEP, TAP_STEP])
            kind, bus = "tap_change", grid.buses_of(grid.branches[tap])[-1]
        else:
            kind, bus = "load_step", random.choice(self._load_bus)
            self._bus_load[bus] = random.uniform(*LOAD_RANGE)
        self.circuit = self._solve()
        return TrueEvent(frame, kind, grid.buses[bus])

    def _solve(self) -> Circuit:
        terminals = self._grid.terminals
        gain = 1 + terminals.secondary * self._tap[terminals.branch]
        return Circuit(self._grid, self._bus_load[self._load_bus], gain=gain)
