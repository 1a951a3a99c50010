"""A grid in the phase domain. A node is one conductor at one bus; values are volts, amperes and siemens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nodewake.models.arrays import Bools, Complexes, Floats, Ints

PHASES = "ABC"
GROUND = -1  # also stands for a phase that a bus lacks, since nothing done there has any effect
LIVE_V, LOW_VOLTAGE_V = 10.0, 1000.0


class Kind(StrEnum):
    LINE = auto()
    SWITCH = auto()
    REGULATOR = auto()
    TAP_CHANGER = auto()  # a transformer whose ratio moves
    FIXED = auto()  # any other series element
    SHUNT = auto()
    SOURCE = auto()


@dataclass(frozen=True, eq=False)
class Branch:
    """A linear element, into whose terminals flows `admittance @ voltage[nodes] - drive_a`."""

    name: str
    kind: Kind
    nodes: Ints  # [terminal]; a line lists its conductors at its first bus, then at its second
    admittance: Complexes  # [terminal, terminal]
    drive_a: Complexes | None = None  # [terminal], a source's Norton current
    length_m: float = 0.0
    open: bool = False  # no current flows; `admittance` is what it would have if closed
    switch: str | None = None  # the name under which it reports whether it is closed, which no other branch has
    follower: bool = False  # a generator that cannot run an island: `switched` opens it when it is in one


@dataclass(frozen=True, eq=False)
class Loads:
    """Single-phase loads; generation is negative. Within its range, one draws `power_va * voltage_pu ** exponent`."""

    nodes: Ints  # [load, 2]
    power_va: Complexes  # [load]
    rated_v: Floats  # [load]
    exponent: Floats  # [load]
    range_pu: Floats  # [load, 2]


@dataclass(frozen=True, eq=False)
class Terminals:
    """The terminals of all branches, side by side."""

    branch: Ints  # [terminal]
    incidence: sparse.csr_array  # [terminal, node]
    admittance: sparse.csr_array  # [terminal, terminal]
    drive_a: Complexes  # [terminal]
    secondary: Bools  # [terminal], false at a branch's first bus


@dataclass(frozen=True, eq=False)
class Grid:
    buses: tuple[str, ...]  # a point that the user's model does not name repeats the name of a bus beside it
    node_bus: Ints  # [node]
    node_phase: Ints  # [node], an index into PHASES, or beyond it for a neutral
    branches: tuple[Branch, ...]
    loads: Loads
    assumptions: tuple[str, ...] = ()
    aliases: Mapping[str, int] = field(default_factory=dict)  # other names that users know buses by
    coordinates: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # east and north, of some buses

    @cached_property
    def switches(self) -> tuple[str, ...]:
        """[switch], the names under which they report."""
        return tuple(branch.switch for branch in self.branches if branch.switch)

    @cached_property
    def closed(self) -> tuple[bool, ...]:
        """[switch]"""
        return tuple(not branch.open for branch in self.branches if branch.switch)

    def switched(self, closed: Sequence[bool]) -> "Grid":
        """The same buses, nodes, loads and order of branches, with the switches in these states."""
        states = dict(zip(self.switches, closed, strict=True))
        branches = [replace(b, open=not states[b.switch]) if b.switch else b for b in self.branches]
        if any(branch.follower for branch in branches):
            ends = [(self.buses_of(b), b) for b in branches]
            island = self._groups([(buses[0], bus) for buses, b in ends if not b.open for bus in buses])
            fed = {island[buses[0]] for buses, b in ends if b.kind is Kind.SOURCE and not b.follower}
            branches = [replace(b, open=island[buses[0]] not in fed) if b.follower else b for buses, b in ends]
        return replace(self, branches=tuple(branches))

    @cached_property
    def bus_by_name(self) -> Mapping[str, int]:
        """The first bus of each name, under that name, its lower case and its aliases."""
        named = {name: bus for bus, name in reversed(list(enumerate(self.buses)))}
        return {**self.aliases, **{name.lower(): bus for name, bus in named.items()}, **named}

    @cached_property
    def bus_nodes(self) -> Ints:
        """[bus, phase]"""
        nodes = np.full((len(self.buses), len(PHASES)), GROUND)
        live = np.flatnonzero(self.node_phase < len(PHASES))
        nodes[self.node_bus[live], self.node_phase[live]] = live
        return nodes

    @cached_property
    def bus_place(self) -> Ints:
        """[bus], the lowest-numbered bus of those joined to each by closed switches and regulators."""
        first: dict[str, int] = {}
        pairs = [(bus, first.setdefault(name, bus)) for bus, name in enumerate(self.buses)]
        for branch in self.branches:
            if branch.kind in (Kind.SWITCH, Kind.REGULATOR) and not branch.open:
                buses = self.buses_of(branch)
                pairs.append((buses[0], buses[-1]))
        group = self._groups(pairs)
        place: Ints = np.unique(group, return_index=True)[1][group]
        return place

    @cached_property
    def terminals(self) -> Terminals:
        nodes = np.concatenate([branch.nodes for branch in self.branches])
        drives = [np.zeros(len(b.nodes), complex) if b.drive_a is None or b.open else b.drive_a for b in self.branches]
        entries = np.concatenate([0 * b.admittance if b.open else b.admittance for b in self.branches], axis=None)
        sizes = np.array([len(branch.nodes) for branch in self.branches])
        branch = np.repeat(np.arange(len(sizes)), sizes)
        first, starts = np.searchsorted(branch, branch), np.append(0, sizes[branch].cumsum())
        columns = np.arange(len(entries)) + np.repeat(first - starts[:-1], sizes[branch])
        wired = np.flatnonzero(nodes != GROUND)
        return Terminals(
            branch=branch,
            incidence=self.incidence(nodes[:, None], [1]),
            admittance=sparse.csr_array((entries, columns, starts), shape=(len(nodes),) * 2),
            drive_a=np.concatenate(drives),
            secondary=self.node_bus[nodes] != self.node_bus[nodes[wired[wired.searchsorted(first)]]],
        )

    @cached_property
    def load_incidence(self) -> sparse.csr_array:
        return self.incidence(self.loads.nodes, [1, -1])

    def buses_of(self, branch: Branch) -> list[int]:
        return list(dict.fromkeys(self.node_bus[branch.nodes[branch.nodes != GROUND]].tolist()))

    def of_kind(self, *kinds: Kind) -> Ints:
        """Leaves out those that are open."""
        return np.flatnonzero([branch.kind in kinds and not branch.open for branch in self.branches])

    def incidence(self, nodes: Ints, signs: Sequence[int]) -> sparse.csr_array:
        """[row, node], which adds up the voltages at each row of `nodes` with these signs."""
        row, column = np.nonzero(nodes != GROUND)
        entries = np.array(signs, float)[column], (row, nodes[row, column])
        return sparse.csr_array(entries, shape=(len(nodes), len(self.node_bus)))

    def _groups(self, pairs: list[tuple[int, int]]) -> Ints:
        """[bus], a number that the buses joined by these pairs share."""
        joined = sparse.coo_array((np.ones(len(pairs)), tuple(np.transpose(pairs))), shape=(len(self.buses),) * 2)
        group: Ints = connected_components(joined, directed=False)[1]
        return group


def with_ground(by_node: Complexes) -> Complexes:
    """Appends a row of zeros, which the index GROUND then finds."""
    return np.concatenate([by_node, np.zeros_like(by_node[:1])])
