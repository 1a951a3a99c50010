"""Sets each fault against its rivals: the same fault at the places that are most easily taken for its own.

Loads are taken as impedances, so that all is linear. Whatever moves the probes is then some currents drawn at a few
nodes, and these do not depend on where the sensors are.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nodewake.models.arrays import Bools, Complexes, Floats, Ints
from nodewake.models.faults.location.quantities import Quantities
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.grid import GROUND, with_ground
from nodewake.models.faults.physics.probes import Probes
from nodewake.models.faults.physics.sites import LEGS
from nodewake.models.faults.physics.tolerance import SURVEYED
from nodewake.models.faults.planning.places import Cases, Places

RIVALS = 16  # the places most like each fault's own
BRANCHES = 29  # whose errors matter most to it; with the loads' two and the drift, they fill whole vector registers
LOAD_ERROR = 0.02  # of a fault's current, in size and in angle, if no steady reading says what the loads are
MISMATCH_WEIGHT = 5.0  # any sensor sees a difference of reactance, and only one between two places their distance
NO_RIVAL = -1


@dataclass(frozen=True, eq=False)
class Contests:
    cases: Cases
    fault_a: Floats  # [case], in the phase that has the most
    rival: Ints  # [case, rival], a place or NO_RIVAL
    rival_ohm: Floats  # [case, rival], at which it draws about the same current
    # [case × cause, row of a transfer matrix]. The causes are the fault; the fault less each rival; an ohm more in
    # each rival; and a standard deviation of each error of the model, those of the loads in size and angle first.
    drawn_a: sparse.csr_array


class Arena:
    def __init__(self, circuit: Circuit, probes: Probes, watched: Bools) -> None:
        self.places, self._circuit = Places.of(circuit, watched), circuit
        grid, quantities = circuit.grid, Quantities(circuit, probes, watched)
        self._deviation = np.where(quantities.is_source, SURVEYED.source_impedance, SURVEYED.impedance)
        own = np.flatnonzero(np.isin(grid.terminals.branch, quantities.branches))  # the only terminals that count here
        self._terminals_of = circuit.wiring.terminals_of[quantities.branches][:, own]
        self._node = circuit.wiring.node[own]
        self._currents = sparse.csr_array(grid.terminals.admittance @ grid.terminals.incidence)[own]  # [terminal, node]
        self._row, self._rows = np.append(probes.row[own], GROUND), len(grid.node_bus) + probes.is_current.sum()

        starts, terminal = self._terminals_of.indptr, self._terminals_of.indices
        slot = starts[:-1, None] + np.arange(np.diff(starts).max())
        self._terminals = np.where(slot < starts[1:, None], terminal.take(slot, mode="clip"), GROUND)  # [branch, tip]

        self._base_v = np.abs(self.places.voltage).max(axis=1)
        self._loop_ohm = _loop_ohm(self.places.thevenin_ohm, np.arange(len(LEGS)))  # [shape, place]

    def contests(self, cases: Cases) -> Contests:
        starts = np.unique(cases.place, return_index=True)[1]
        parts = [self._at_one_place(cases[own]) for own in np.split(np.arange(len(cases)), starts[1:])]
        fault_a, rival, rival_ohm, drawn_a = zip(*parts, strict=True)
        stacked = sparse.csr_array(sparse.vstack(drawn_a))
        return Contests(cases, np.concatenate(fault_a), np.vstack(rival), np.vstack(rival_ohm), stacked)

    def _at_one_place(self, cases: Cases) -> tuple[Floats, Ints, Floats, sparse.csr_array]:
        places, place = self.places, cases.place[0]
        nodes, legs = places.nodes[place], LEGS[cases.shape]
        injected_a = np.zeros((len(self._circuit.voltage), 3), complex)
        injected_a[nodes, np.arange(3)] = nodes != GROUND
        transfer_ohm = self._circuit.factors.solve(injected_a)  # [node, phase]

        admittance = _admittance(legs, places.thevenin_ohm[place], cases.ohm)
        fault_a = admittance @ places.voltage[place]  # [case, phase]
        rival, rival_ohm = self._rivals(cases, transfer_ohm)
        rival_admittance = _admittance(legs[:, None], places.thevenin_ohm[rival], rival_ohm)
        rival_a = _times(rival_admittance, places.voltage[rival])  # [case, rival, phase]
        per_ohm_a = -_times(rival_admittance @ np.linalg.pinv(legs @ legs.mT)[:, None], rival_a)
        rows, branch_a, open_v = self._branch_errors(transfer_ohm, fault_a)

        own_a, rival_nodes = fault_a[:, None], places.nodes[rival]
        causes = [
            [(nodes, own_a)],
            [(nodes, own_a + 0 * rival_a), (rival_nodes, -rival_a)],
            [(rival_nodes, per_ohm_a)],
            [(nodes, LOAD_ERROR * own_a * np.array([[1], [1j]]))],
            [(nodes, _times(admittance[:, None], open_v)), (rows, branch_a)],
        ]
        return np.abs(fault_a).max(axis=1), rival, rival_ohm, _as_matrix(causes, self._rows)

    def _rivals(self, cases: Cases, transfer_ohm: Complexes) -> tuple[Ints, Floats]:
        """[case, rival]. Impedances are compared per unit, since places may differ in voltage."""
        place, (shapes, of_shape) = cases.place[0], np.unique(cases.shape, return_inverse=True)
        loop_ohm, ratio = self._loop_ohm[shapes], self._base_v / self._base_v[place]
        mutual_ohm = _loop_ohm(transfer_ohm.take(self.places.nodes, axis=0), shapes)
        distance_ohm = np.abs(loop_ohm[:, place, None] + loop_ohm / ratio**2 - 2 * mutual_ohm / ratio)  # [shape, place]
        distance_ohm[~self.places.allows.T[shapes]] = distance_ohm[:, place] = np.inf

        def compare(others: Ints) -> tuple[Floats, Floats]:
            pairs, squared = (of_shape[:, None], others), ratio[others] ** 2
            needed_ohm = (loop_ohm[of_shape, place] + cases.ohm)[:, None] * squared - loop_ohm[pairs]
            ohm = np.maximum(needed_ohm.real, cases.ohm.min() * 1e-3)
            return distance_ohm[pairs] + MISMATCH_WEIGHT * np.abs(needed_ohm - ohm) / squared, ohm

        # No place is more alike than it is near, so the nearest rule out all that are far.
        bound = compare(_smallest(distance_ohm)[of_shape])[0].max(axis=1, keepdims=True)
        near = np.flatnonzero((distance_ohm[of_shape] <= bound).any(axis=0))
        unlike, ohm = compare(near)
        rival = _smallest(unlike)
        exists = np.isfinite(np.take_along_axis(unlike, rival, axis=1))
        return np.where(exists, near[rival], NO_RIVAL), np.take_along_axis(ohm, rival, axis=1)

    def _branch_errors(self, transfer_ohm: Complexes, fault_a: Complexes) -> tuple[Ints, Complexes, Complexes]:
        """Where the branches then draw more current [branch, tip], how much [case, branch, tip], and what that does
        to the voltage that drives the fault [case, branch, phase]."""
        terminal_ohm, share = with_ground(transfer_ohm).take(self._node, axis=0), self._currents @ transfer_ohm
        added_ohm = self._deviation * np.abs(self._terminals_of @ np.einsum("tp,tp->t", terminal_ohm, share))
        chosen = _least(-added_ohm, BRANCHES)
        terminals = self._terminals[chosen]
        deviation = self._deviation[chosen, None] * (terminals != GROUND)
        drawn_a = -deviation * _times(share[terminals], fault_a[:, None])
        return self._row[terminals], drawn_a, -_times(terminal_ohm[terminals].mT, drawn_a)


def _smallest(values: Floats) -> Ints:
    """[row, rival], the columns of the smallest in each row."""
    return np.argpartition(values, min(RIVALS, values.shape[1] - 1), axis=1)[:, :RIVALS]


def _least(values: Floats, count: int) -> Ints:
    """The start of a stable argsort, without sorting the rest."""
    low = np.flatnonzero(values <= np.partition(values, last := min(count, len(values)) - 1)[last])
    return np.asarray(low[np.argsort(values[low], kind="stable")[:count]])


def _times(matrix: Complexes, vector: Complexes) -> Complexes:
    return np.asarray(matrix @ vector[..., None])[..., 0]


def _loop_ohm(impedance_ohm: Complexes, shapes: Ints) -> Complexes:
    """[shape, place], the mean over the legs, from [place, phase, phase]."""
    legs = LEGS[shapes]
    weights = (legs @ legs.mT) / legs.any(axis=1).sum(axis=1)[:, None, None]
    return np.asarray(weights.reshape(-1, 9) @ impedance_ohm.reshape(-1, 9).T)


def _admittance(legs: Floats, thevenin_ohm: Complexes, ohm: Floats) -> Complexes:
    """[..., phase, phase], the current in a fault for each volt that stood at its place."""
    return np.asarray(legs @ np.linalg.inv(legs.mT @ thevenin_ohm @ legs + ohm[..., None, None] * np.eye(3)) @ legs.mT)


def _as_matrix(groups: list[list[tuple[Ints, Complexes]]], rows: int) -> sparse.csr_array:
    """[case × cause, row], from groups of causes, each a sum of currents [case, cause, tip] drawn at some rows."""
    firsts = np.cumsum([0] + [group[0][1].shape[1] for group in groups])
    entries = []
    for first, group in zip(firsts, groups, strict=False):
        for row, drawn_a in group:
            case, cause, _ = kept = np.nonzero((row != GROUND) & (drawn_a != 0))
            entries.append(
                (drawn_a[kept], case * firsts[-1] + first + cause, np.broadcast_to(row, drawn_a.shape)[kept])
            )
    values, *index = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((values, tuple(index)), shape=(len(groups[0][0][1]) * firsts[-1], rows))
