"""Solves a grid by Kirchhoff's current law, healthy and with a short circuit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from nodewake.models.arrays import Complexes, Floats, Ints
from nodewake.models.faults.grid import Grid, with_ground

LEAKAGE_S = 1e-9  # from every node to ground, so that a part cut off from the source has a voltage: zero
TOLERANCE_PU = 1e-6
MAX_ITERATIONS = 60


@dataclass(frozen=True, eq=False)
class Short:
    """A fault as up to three legs, each an impedance across a weighted sum of node voltages."""

    nodes: Ints  # [terminal]
    legs: Floats  # [terminal, leg]
    impedance_ohm: Complexes  # [leg, leg]


@dataclass(frozen=True, eq=False)
class Faulted:
    voltage: Complexes  # [node]
    current_a: Complexes  # [leg]
    transfer_ohm: Complexes  # [node, leg], the voltage lost for each ampere in a leg
    admittance: Complexes  # [leg, leg], the current for each volt that stood across the legs


class Circuit:
    """A grid at one operating point, factorised once. `gain` scales each terminal's voltage, as a tap does."""

    def __init__(self, grid: Grid, load: Floats | float = 1.0, source: float = 1.0, gain: Floats | float = 1.0) -> None:
        terminals, across = grid.terminals, grid.load_incidence
        self.grid, self.load, self.source = grid, load, source
        self.gain = np.broadcast_to(gain, terminals.branch.shape)
        incidence = terminals.incidence * self.gain[:, None]
        self._into_loads = sparse.csr_array(across.T)
        self._drive_a = incidence.T @ (source * terminals.drive_a)
        admittance = (
            incidence.T @ terminals.admittance @ incidence
            + self._into_loads @ (across * (load * grid.loads.rated_admittance)[:, None])
            + LEAKAGE_S * sparse.eye_array(len(grid.node_bus))
        )
        self._factors = splu(sparse.csc_array(admittance), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01)
        self.voltage = self._settle(self.respond)

    def respond(self, injected_a: Complexes) -> Complexes:
        """Z @ injected_a, with every load at its rated admittance. Z is symmetric."""
        voltage: Complexes = self._factors.solve(injected_a)
        return voltage

    def faulted(self, short: Short) -> Faulted:
        legs = np.zeros((len(self.voltage) + 1, short.legs.shape[1]), complex)
        np.add.at(legs, short.nodes, short.legs)
        legs = legs[:-1]
        transfer_ohm = self.respond(legs)
        admittance = np.linalg.inv(legs.T @ transfer_ohm + short.impedance_ohm)

        def current_a(open_v: Complexes) -> Complexes:
            return admittance @ (with_ground(open_v)[short.nodes] @ short.legs)

        def respond(injected_a: Complexes) -> Complexes:
            open_v = self.respond(injected_a)
            return open_v - transfer_ohm @ current_a(open_v)

        voltage = self._settle(respond)
        return Faulted(voltage, current_a(self.respond(self._injected_a(voltage))), transfer_ohm, admittance)

    def branch_currents_a(self, voltage: Complexes) -> Complexes:
        """[terminal], flowing in."""
        terminals = self.grid.terminals
        drive_a: Complexes = self.gain * self.source * terminals.drive_a
        return self.passive_currents_a(terminals.incidence @ voltage) - drive_a

    def passive_currents_a(self, terminal_v: Complexes) -> Complexes:
        currents_a: Complexes = self.gain * (self.grid.terminals.admittance @ (self.gain * terminal_v))
        return currents_a

    def load_currents_a(self, voltage: Complexes) -> Complexes:
        across_v = self.grid.load_incidence @ voltage
        currents_a: Complexes = self.load * self.grid.loads.admittance(across_v) * across_v
        return currents_a

    def _injected_a(self, voltage: Complexes) -> Complexes:
        """The sources' currents, less what the loads draw beyond their rated admittance."""
        loads, across_v = self.grid.loads, self.grid.load_incidence @ voltage
        excess_a = self.load * (loads.admittance(across_v) - loads.rated_admittance) * across_v
        injected_a: Complexes = self._drive_a - self._into_loads @ excess_a
        return injected_a

    def _settle(self, respond: Callable[[Complexes], Complexes]) -> Complexes:
        voltage = respond(self._drive_a)
        for _ in range(MAX_ITERATIONS):
            previous, voltage = voltage, respond(self._injected_a(voltage))
            if np.all(
                np.abs(self.grid.load_incidence @ (voltage - previous)) <= TOLERANCE_PU * self.grid.loads.rated_v
            ):
                break
        return voltage
