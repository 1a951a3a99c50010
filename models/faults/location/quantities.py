"""What is uncertain about a grid: settings, which change all day, and the impedances of its branches."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order

from nodewake.models.arrays import Bools, Complexes, Floats, Ints
from nodewake.models.faults.location.effects import Flow, Shares
from nodewake.models.faults.physics import tolerance
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.grid import Kind
from nodewake.models.faults.physics.probes import Probes
from nodewake.models.faults.physics.sites import branches_among
from nodewake.models.faults.physics.wiring import membership

MAX_LOAD_GROUPS = 120
TOTALS = 2  # load and generation
MIN_LOAD = 0.02


class Quantities:
    """Settings count in standard deviations from the model's: the source, taps, shunts, totals and load groups."""

    def __init__(self, nominal: Circuit, probes: Probes, watched: Bools) -> None:
        grid, wiring = nominal.grid, nominal.wiring
        self._nominal, self._secondary = nominal, grid.terminals.secondary

        def by_terminal(weights: sparse.csr_array) -> Shares:
            return Shares.of(weights, wiring.node, probes.row)

        self._source = by_terminal(tolerance.SOURCE_VOLTAGE * (grid.terminals.drive_a != 0)[None])
        self._taps = by_terminal(tolerance.TAP * wiring.terminals_of[grid.of_kind(Kind.REGULATOR, Kind.TAP_CHANGER)])
        self._shunts = by_terminal(tolerance.SHUNT * wiring.terminals_of[grid.of_kind(Kind.SHUNT)])

        power_w, groups = grid.loads.power_va.real, _load_groups(nominal)
        totals = np.stack([tolerance.TOTAL_LOAD * (power_w >= 0), tolerance.TOTAL_GENERATION * (power_w < 0)])
        loads = sparse.vstack([sparse.csr_array(totals), tolerance.EACH_LOAD * groups])
        self._by_load = sparse.csr_array(loads.T)  # [load, setting]
        ends, both = grid.loads.nodes.ravel(), np.ones((1, 2))
        self._loads = Shares.of(sparse.kron(loads, both), ends, ends)
        self._groups = Shares.of(sparse.kron(sparse.vstack([np.ones((1, len(power_w))), groups]), both), ends, ends)
        self.has_each_load = groups.shape[0] == groups.shape[1]
        self.routine = 1 + len(self._taps) + len(self._shunts) + TOTALS  # the settings before the load groups

        self.branches = branches_among(grid, watched, Kind.LINE, Kind.FIXED, Kind.TAP_CHANGER, Kind.SOURCE)
        self.is_line, self.is_source = (np.isin(self.branches, grid.of_kind(k)) for k in (Kind.LINE, Kind.SOURCE))
        self._terminals_of = wiring.terminals_of[self.branches]
        self._branch_of = sparse.csr_array(self._terminals_of.T)
        self._impedances = by_terminal(self._terminals_of)

    def circuit(self, settings: Floats, guess: Complexes, precision_pu: float) -> Circuit:
        (source,), taps, shunts, loads = np.split(settings, np.cumsum([1, len(self._taps), len(self._shunts)]))
        gain, tapped, switched = np.ones(len(self._secondary), complex), self._taps.current, self._shunts.current
        gain[tapped] = np.exp(self._secondary[tapped] * self._taps.each(taps))
        gain[switched] = np.sqrt(1 + self._shunts.each(shunts) + 0j)
        load, source = np.maximum(1 + self._by_load @ loads, MIN_LOAD), 1 + tolerance.SOURCE_VOLTAGE * source
        return Circuit(self._nominal.grid, load, source, gain, guess=guess, precision_pu=precision_pu)

    def settings(self, flow: Flow) -> Complexes:
        """The effects of a standard deviation of each."""
        circuit, wiring = flow.circuit, flow.circuit.wiring
        tap_a = (
            wiring.currents_a(circuit.entries, self._secondary * flow.terminal_v) + self._secondary * flow.terminal_a
        )
        return np.vstack(
            [
                flow.effects(self._source, -circuit.drive_a),
                flow.effects(self._taps, tap_a),
                flow.effects(self._shunts, wiring.currents_a(wiring.admittance, flow.terminal_v)),
                flow.effects(self._loads, flow.loads[0]),
            ]
        )

    def loads(self, flow: Flow, share: Floats) -> Complexes:
        """The effects of drawing this share more [load]: in all loads, and then in each group."""
        return flow.effects(self._groups, flow.loads[0] * share[:, None])

    def admittances(self, flow: Flow, chosen: Ints) -> Complexes:
        """The effects of doubling the admittance of some of `branches`, were they linear."""
        return flow.effects(self._impedances, flow.terminal_a, chosen)

    def earth_returns(self, flow: Flow, chosen: Ints) -> Complexes:
        """The same for their zero-sequence admittance alone."""
        earth_return = flow.circuit.wiring.earth_return
        currents_a = earth_return * (self._branch_of @ (self._terminals_of @ (earth_return * flow.terminal_v)))
        return flow.effects(self._impedances, currents_a, chosen)

    def most_loaded(self, before: Flow, during: Flow, count: int) -> Ints:
        """Those of `branches` in which the change loses the most power."""
        if len(self.branches) <= count:
            return np.arange(len(self.branches))
        change_va = (during.terminal_v - before.terminal_v) * (during.terminal_a - before.terminal_a).conj()
        return np.argpartition(-np.abs(self._terminals_of @ change_va), count)[:count]


def _load_groups(nominal: Circuit) -> sparse.csr_array:
    """[group, load]. Neighbours on one phase vary together, by as much as their sum would if they varied apart."""
    grid, loads = nominal.grid, nominal.grid.loads
    buses_of = nominal.wiring.terminals_of @ grid.terminals.incidence @ membership(grid.node_bus).T
    source = grid.buses_of(grid.branches[grid.of_kind(Kind.SOURCE)[0]])[0]
    reached = depth_first_order(sparse.csr_array(buses_of.T @ buses_of), source, return_predecessors=False)
    position = np.zeros(len(grid.buses), int)
    position[reached] = np.arange(len(reached))
    # The two halves of a centre-tapped winding are opposite in angle, and on the same phase.
    squared_v = (grid.load_incidence @ nominal.voltage) ** 2
    phase = np.round(np.angle(squared_v * np.sum(squared_v**3).conj() ** (1 / 3)) * 3 / (2 * np.pi)) % 3
    order = np.lexsort([position[grid.node_bus[loads.nodes.max(axis=1)]], phase, loads.power_va.real < 0])
    count = min(len(order), MAX_LOAD_GROUPS)
    groups = membership(np.argsort(order) * count // max(len(order), 1), count)
    size_va = np.abs(loads.power_va) + 1e-9
    return sparse.csr_array(groups * (np.sqrt(groups @ size_va**2) / (groups @ size_va))[:, None])
