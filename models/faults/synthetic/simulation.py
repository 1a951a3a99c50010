"""Simulated PMUs on a grid whose lines and loads are a little off its model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count, cycle

import numpy as np

from nodewake.models.arrays import Floats
from nodewake.models.faults.physics.grid import Grid
from nodewake.models.faults.physics.probes import Sensor
from nodewake.models.faults.physics.sites import SHAPES
from nodewake.models.faults.synthetic.labels import Labels
from nodewake.models.faults.synthetic.world import FIELD
from nodewake.models.stream.snapshots import Layout

TICK_S = Fraction(1, 30)
PIECE_FRAMES, EVENT_FRAME, FAULT_FRAMES, HARMLESS_FRAMES = 150, 60, 4, 60
HARMLESS_EVERY = 3
FAULT_OHM = (0.05, 20.0)
ERRORS = replace(FIELD, dropped=0.01)


@dataclass(frozen=True)
class TrueEvent:
    frame: int  # counted from the start of the simulation
    kind: str
    bus: str
    fault_type: str | None = None
    phases: str | None = None
    ohm: float | None = None


@dataclass(frozen=True, eq=False)
class Piece:
    """Some seconds, with one event."""

    layout: Layout
    first_frame: int
    values: Floats  # [frame, sensor, channel], NaN where dropped
    event: TrueEvent


def simulate(grid: Grid, sensors: Sequence[Sensor], seed: int, piece_frames: int = PIECE_FRAMES) -> Iterator[Piece]:
    """Without end. The first event is a fault, and every fault is at a bus where a line ends."""
    random = np.random.default_rng(seed)
    labels = Labels(grid, sensors, random)
    sites, probes, world = labels.sites, labels.probes, labels.world(ERRORS)
    line_ends = np.flatnonzero(~sites.on_line & np.isin(sites.buses[:, 0], grid.bus_place[sites.buses[sites.on_line]]))
    circuit, events = world.operating_point(), labels.events
    # In turn, since a fault at one place again within half a minute would be a reclosure.
    faulty_sites = cycle(random.permutation(line_ends).tolist())
    for number in count():
        frame, faulty = number * piece_frames + np.arange(piece_frames), (number + 1) % HARMLESS_EVERY
        truth, during_pu = events.fault(circuit, next(faulty_sites), FAULT_OHM) if faulty else events.harmless(circuit)
        phasor_pu = np.tile(probes.phasors_pu(circuit, circuit.voltage), (piece_frames, 1))
        phasor_pu[EVENT_FRAME : EVENT_FRAME + (FAULT_FRAMES if faulty else HARMLESS_FRAMES)] = during_pu
        event = TrueEvent(int(frame[EVENT_FRAME]), truth.kind, grid.buses[grid.bus_place[truth.bus]])
        if faulty:
            shape = SHAPES[truth.shape]
            event = replace(event, fault_type=shape.fault_type, phases=shape.phases, ohm=round(truth.ohm, 3))
        yield Piece(probes.layout, int(frame[0]), probes.values(world.record(frame * float(TICK_S), phasor_pu)), event)
