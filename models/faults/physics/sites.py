"""Where a fault can be, and which phases it can join."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from nodewake.models.arrays import Bools, Complexes, Floats, Ints
from nodewake.models.faults.physics.circuit import NO_TERMINAL, Circuit, Short
from nodewake.models.faults.physics.grid import GROUND, LIVE_V, LOW_VOLTAGE_V, PHASES, Grid, Kind
from nodewake.models.faults.physics.wiring import wiring_of

AT_BUS = -1


@dataclass(frozen=True, eq=False)
class Shape:
    fault_type: str
    phases: str
    legs: Floats  # [phase, leg]; every leg has the fault's resistance, and unused legs are zero
    prior: float


def _shapes() -> tuple[Shape, ...]:
    to_ground = dict(zip(PHASES, np.eye(3), strict=True))
    none = np.zeros(3)
    shapes = [Shape("LG", a, np.column_stack([to_ground[a], none, none]), 1.0) for a in PHASES]
    for a, b in combinations(PHASES, 2):
        shapes.append(Shape("LL", a + b, np.column_stack([to_ground[a] - to_ground[b], none, none]), 0.5))
        shapes.append(Shape("LLG", a + b, np.column_stack([to_ground[a], to_ground[b], none]), 0.5))
    # A star of three resistors, grounded or floating. The floating one's currents sum to zero.
    floating = np.column_stack([np.array([1, -1, 0]) / 2**0.5, np.array([1, 1, -2]) / 6**0.5, none])
    return (*shapes, Shape("LLL", PHASES, np.eye(3), 0.5), Shape("LLL", PHASES, floating, 0.5))


SHAPES = _shapes()
LEGS = np.array([shape.legs for shape in SHAPES])  # [shape, phase, leg]


@dataclass(frozen=True, eq=False)
class Sites:
    """Buses, and then lines. A bus is held as a line of no length, with itself at both ends."""

    branch: Ints  # [site], or AT_BUS
    buses: Ints  # [site, end]
    nodes: Ints  # [site, end, phase]
    terminals: Ints  # [site, end, phase], or NO_TERMINAL
    series_ohm: Complexes  # [site, phase, phase]
    length_m: Floats  # [site]
    prior: Floats  # [site]
    allows: Bools  # [site, shape]
    slots: Ints  # [site, end × phase, end × phase], of the impedances between its nodes

    @staticmethod
    def of(grid: Grid, watched: Bools) -> Sites:
        """The watched buses and the lines between them."""
        at_buses, lines = np.flatnonzero(watched), branches_among(grid, watched, Kind.LINE).tolist()
        ends = {line: grid.buses_of(grid.branches[line]) for line in lines}
        lines = [line for line, own in ends.items() if len(own) == len(set(grid.bus_place[own].tolist())) == 2]
        branch = np.array([AT_BUS] * len(at_buses) + lines)
        buses = np.array([[bus, bus] for bus in at_buses.tolist()] + [ends[line] for line in lines])
        length_m = np.array([0.0] * len(at_buses) + [grid.branches[line].length_m for line in lines])
        terminals, series_ohm = _by_phase(grid, branch, wiring_of(grid).admittance)
        wiring, on_line = wiring_of(grid), branch != AT_BUS
        nodes = np.where(terminals == NO_TERMINAL, GROUND, wiring.node[terminals])
        nodes[~on_line] = grid.bus_nodes[buses[~on_line]]

        # Every place is as likely as an average line. Half of a line's chance goes by its length.
        place = grid.bus_place[buses[:, 0]]
        prior = np.where(
            on_line,
            0.5 + 0.5 * on_line.sum() * length_m / max(length_m.sum(), 1.0),
            1 / np.bincount(place[~on_line])[place],
        )
        allows = ~((nodes == GROUND).any(axis=1) @ LEGS.any(axis=2).T)
        tips = np.where(nodes == GROUND, nodes.max(axis=(1, 2), keepdims=True), nodes).reshape(-1, 6)
        slots = wiring.pattern.slots(tips[:, :, None], tips[:, None])
        return Sites(branch, buses, nodes, terminals, series_ohm, length_m, prior, allows, slots)

    def __len__(self) -> int:
        return len(self.branch)

    def __getitem__(self, chosen: Ints) -> Sites:
        return Sites(*(column[chosen] for column in vars(self).values()))

    @property
    def on_line(self) -> Bools:
        return np.asarray(self.branch != AT_BUS)

    def short(self, site: int, shape: int, along: float, ohm: complex) -> Short:
        """A current drawn partway along a line acts as shares drawn at its ends, through some more impedance."""
        legs = LEGS[shape]
        impedance_ohm = ohm * np.eye(3) + along * (1 - along) * legs.T @ self.series_ohm[site] @ legs
        shares = np.concatenate([(1 - along) * legs, along * legs])
        return Short(self.nodes[site].ravel(), self.terminals[site].ravel(), shares, impedance_ohm)

    def as_in(self, circuit: Circuit, site: int) -> Sites:
        """One site, with the impedance that a circuit gives its line."""
        one = self[np.array([site])]
        return replace(one, series_ohm=_by_phase(circuit.grid, one.branch, circuit.entries)[1])

    def thevenin_ohm(self, impedance_ohm: Complexes) -> Complexes:
        """[site, term, phase, phase], from a circuit's Z [slot].

        A share x along a site, the terms weigh (1 − x)², x(1 − x) and x². They mean nothing for a phase that it lacks.
        """
        blocks = impedance_ohm[self.slots]
        mutual_ohm = blocks[:, :3, 3:] + blocks[:, 3:, :3] + self.series_ohm
        return np.stack([blocks[:, :3, :3], mutual_ohm, blocks[:, 3:, 3:]], axis=1)


def watched_buses(circuit: Circuit, sensed: list[int]) -> Bools:
    """[bus], where faults are looked for: every live bus, but at low voltage only if there is a sensor at it."""
    bus_v = np.abs(circuit.bus_v).max(axis=1)
    sensed_low = np.any((bus_v[sensed] > LIVE_V) & (bus_v[sensed] < LOW_VOLTAGE_V))
    watched: Bools = bus_v > (LIVE_V if sensed_low else LOW_VOLTAGE_V)
    return watched


def branches_among(grid: Grid, buses: Bools, *kinds: Kind) -> Ints:
    """The closed branches of these kinds that have no bus but these [bus]."""
    terminals, chosen = grid.terminals, grid.of_kind(*kinds)
    outside = terminals.incidence @ ~buses[grid.node_bus]
    return np.setdiff1d(chosen, terminals.branch[outside > 0])


def _by_phase(grid: Grid, branch: Ints, entries: Complexes) -> tuple[Ints, Complexes]:
    """The terminals [site, end, phase] and series impedance [site, phase, phase] of lines, without their neutrals."""
    wiring, first = wiring_of(grid), np.searchsorted(grid.terminals.branch, branch)
    conductors = (np.searchsorted(grid.terminals.branch, branch, "right") - first) // 2  # none for AT_BUS
    terminals, series_ohm = np.full((len(branch), 2, 3), NO_TERMINAL), np.zeros((len(branch), 3, 3), complex)
    for count in set(conductors.tolist()) - {0}:
        sites = np.flatnonzero(conductors == count)
        near = first[sites, None] + np.arange(count)  # [site, conductor]
        ohm = np.linalg.inv(-entries[wiring.starts[near][..., None] + count + np.arange(count)])
        phase = grid.node_phase[wiring.node[near]]
        wired = (wiring.node[near] != GROUND) & (wiring.node[near + count] != GROUND) & (phase < len(PHASES))
        site, wire = np.nonzero(wired)
        terminals[sites[site], :, phase[site, wire]] = near[site, wire, None] + [0, count]
        site, wire, other = np.nonzero(wired[:, :, None] & wired[:, None])
        series_ohm[sites[site], phase[site, wire], phase[site, other]] = ohm[site, wire, other]
    return terminals, series_ohm
