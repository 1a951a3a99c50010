"""What may be wrong with a grid model for good, what that does to the probes, and the grid once it is put right."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order

from nodewake.models.arrays import Complexes, Floats, Ints
from nodewake.models.faults.location.effects import Flow, Shares, any_angle, as_real
from nodewake.models.faults.location.quantities import Quantities
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.grid import Grid, Kind
from nodewake.models.faults.physics.probes import Sensor
from nodewake.models.faults.physics.sites import branches_among, watched_buses
from nodewake.models.faults.physics.tolerance import ROUGH
from nodewake.models.faults.physics.wiring import membership

MAX_SECTIONS, MAX_GROUPS = 160, 40  # of lines, and of anything else. Beyond these, neighbours are corrected together
NUDGE = 1e-4


class Causes(NamedTuple):
    admittance: Complexes  # [branch], the logarithm of its factor
    earth: Complexes  # [branch], the same for a line's zero sequence alone
    exponent: Complexes  # [load], added to the model's


class Unknowns:
    """Each counts in standard deviations, and moves some of the `Causes`, which stand end to end."""

    def __init__(self, grid: Grid, sensors: Sequence[Sensor]) -> None:
        self._grid, self._closed = grid, grid.switched([True] * len(grid.switches))
        branches, loads, closed = len(grid.branches), len(grid.loads.power_va), self._closed
        self._splits = [branches, 2 * branches]
        ends = np.array([closed.buses_of(branch)[:1] + closed.buses_of(branch)[-1:] for branch in closed.branches])
        position = _walk(ends, len(grid.buses), ends[closed.of_kind(Kind.SOURCE)[0], 0])

        def moving(causes: Ints, order: Ints, groups: int) -> sparse.csr_array:
            """[group, cause]. Each is a run of these causes in this order."""
            groups = min(groups, len(causes))
            group = np.argsort(np.argsort(order, kind="stable")) * groups // max(len(causes), 1)
            return sparse.csr_array(membership(group, groups) @ membership(causes, 2 * branches + loads).T)

        # Faults say nothing of service transformers and what lies behind them.
        watched = watched_buses(Circuit(closed), [sensor.bus for sensor in sensors])
        lines, transformers = (
            branches_among(closed, watched, *kinds) for kinds in ([Kind.LINE], [Kind.FIXED, Kind.TAP_CHANGER])
        )
        sources = closed.of_kind(Kind.SOURCE)
        by_line, by_load = position[ends[lines]].max(axis=1), position[grid.node_bus[grid.loads.nodes.max(axis=1)]]
        groups = [
            moving(lines, by_line, MAX_SECTIONS),
            moving(branches + lines, by_line, MAX_SECTIONS),
            moving(sources, sources, MAX_GROUPS),
            moving(transformers, position[ends[transformers, 0]], MAX_GROUPS),
            moving(2 * branches + np.arange(loads), by_load, MAX_GROUPS),
        ]
        self._groups = sparse.csr_array(sparse.vstack(groups))  # [group, cause]
        families = _families(*np.split(np.eye(self._groups.shape[0]), np.cumsum([one.shape[0] for one in groups[:-1]])))
        self.family = np.repeat(np.arange(len(families)), [len(family) for family in families])  # [unknown]
        moves, series = np.vstack(families), self._groups[:, :branches].sum(axis=1) > 0
        self._moves = sparse.csr_array(moves)  # [unknown, group]
        self.overall = np.linalg.lstsq(as_real(moves).T, as_real(series))[0]  # [unknown], scales all impedances alike
        nodes = grid.loads.nodes.ravel()
        self._loads = Shares.of(sparse.kron(sparse.eye_array(loads), np.ones((1, 2))), nodes, nodes)

    def __len__(self) -> int:
        return len(self.family)

    def effects(self, quantities: Quantities, flow: Flow) -> Complexes:
        """[unknown, probe]"""
        causes = np.zeros((self._groups.shape[1], flow.transfer.shape[1]), complex)
        admittances, earths, exponents = np.split(causes, self._splits)
        every = np.arange(len(quantities.branches))
        admittances[quantities.branches] = quantities.admittances(flow, every)
        earths[quantities.branches] = quantities.earth_returns(flow, every)
        steeper = replace(flow.circuit, exponent=NUDGE).demand.currents_a(flow.voltage)[0]
        exponents[:] = flow.effects(self._loads, (steeper[:, None] * np.array([1, -1]) - flow.loads[0]) / NUDGE)
        return np.asarray(self._moves @ (self._groups @ as_real(causes)).view(complex))

    def of_branch(self, branch: int) -> Complexes:
        """[unknown, admittance | earth return], how far each moves those of one branch."""
        return np.asarray(self._moves @ self._groups[:, [branch, self._splits[0] + branch]].toarray())

    def causes(self, values: Floats) -> Causes:
        return Causes(*np.split(values @ self._moves @ self._groups, self._splits))

    def corrected(self, values: Floats) -> Grid:
        (admittance, earth, exponent), branch = self.causes(values), self._closed.terminals.branch
        gain, earth = np.exp(admittance / 2)[branch], np.expm1(earth)[branch]
        fixed = as_grid(Circuit(self._closed, gain=gain, earth=earth, exponent=exponent.real))
        states = zip(fixed.branches, self._grid.branches, strict=True)
        return replace(
            fixed, branches=tuple(b if b.open == was.open else replace(b, open=was.open) for b, was in states)
        )


def _families(
    sections: Floats, earths: Floats, sources: Floats, transformers: Floats, loads: Floats
) -> list[Complexes]:
    """Each is [unknown, group], from rows that pick one group each."""
    families = [
        ROUGH.impedance * sections,
        ROUGH.line_angle * 1j * sections,
        ROUGH.line_angle * any_angle(earths),
        ROUGH.all_lines * any_angle(np.stack([sections.sum(axis=0), earths.sum(axis=0)])),
        ROUGH.source_impedance * np.vstack([sources, 0.5j * sources]),
        ROUGH.impedance * transformers,
        ROUGH.all_exponents * loads.sum(axis=0, keepdims=True),
        ROUGH.each_exponent * loads,
    ]
    return [np.asarray(family, complex) for family in families]


def as_grid(circuit: Circuit) -> Grid:
    """The grid model that has this circuit's impedances and loads."""
    grid, sizes = circuit.grid, np.bincount(circuit.grid.terminals.branch)
    entries, drives_a = np.split(circuit.entries, np.cumsum(sizes**2)), np.split(circuit.drive_a, np.cumsum(sizes))
    branches = tuple(
        one
        if one.open
        else replace(one, admittance=entry.reshape(len(drive_a), -1), drive_a=None if one.drive_a is None else drive_a)
        for one, entry, drive_a in zip(grid.branches, entries, drives_a, strict=False)
    )
    loads = grid.loads
    loads = replace(loads, power_va=loads.power_va * np.conj(circuit.load), exponent=loads.exponent + circuit.exponent)
    return replace(grid, branches=branches, loads=loads)


def _walk(ends: Ints, buses: int, start: int) -> Ints:
    """[bus], when a walk along the branches [branch, end] first reaches each."""
    joined = sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(buses, buses))
    reached = depth_first_order(joined, start, directed=False, return_predecessors=False)
    position = np.zeros(buses, int)
    position[reached] = np.arange(len(reached))
    return position
