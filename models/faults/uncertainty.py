"""How the real grid differs from its model, and what that does to the readings.

Every uncertain quantity acts as a small current injected at some nodes. Arrays named `effects` are [quantity, probe]:
each probe's relative change when a quantity is off by one standard deviation.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from nodewake.models.arrays import Bools, Complexes, Floats
from nodewake.models.faults.change import Change
from nodewake.models.faults.circuit import Circuit, Short
from nodewake.models.faults.grid import Kind, with_ground
from nodewake.models.faults.probes import Probes

# Standard deviations, as shares. Settings are estimated from the voltages before each event.
TOTAL_LOAD, SOURCE_VOLTAGE, TAP, SHUNT = 0.4, 0.05, 0.04, 0.4
# Details are too many to estimate, and are only allowed for.
IMPEDANCE = {Kind.LINE: 0.03, Kind.FIXED: 0.03, Kind.TAP_CHANGER: 0.03, Kind.SOURCE: 0.1}
EACH_LOAD = 0.2
EACH_LOAD_EXPONENT, ALL_LOAD_EXPONENTS = 0.1, 0.05
UNMODELLED = 3e-4  # of each probe's change
# A rough model is also wrong in its lines' R/X and earth return, in how loads follow the voltage, and about the fault.
ROUGH_EACH_LINE, ROUGH_ALL_LINES, ROUGH_EXPONENTS, ROUGH_EACH_PHASE, ROUGH_UNMODELLED = 0.04, 0.1, 1.0, 0.1, 2e-3
SENSOR_ERROR = 0.004
MISWIRED = 0.25  # a steady voltage this far from the model's says nothing about the settings
ESTIMATION_STEPS = 2


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    circuit: Circuit
    transfer: Complexes  # [node, probe]
    spread: Floats  # [setting, setting], turns the settings' effects into those of what is still unknown of them
    settings: Complexes  # effects on the steady voltages
    details: Complexes


class Uncertainty:
    def __init__(self, nominal: Circuit, probes: Probes, watched: Bools) -> None:
        grid = self._grid = nominal.grid
        self._nominal, self._probes = nominal, probes
        self._taps, self._shunts = grid.of_kind(Kind.REGULATOR, Kind.TAP_CHANGER), grid.of_kind(Kind.SHUNT)
        terminals = grid.terminals
        terminal = np.arange(len(terminals.branch))
        owner = sparse.csr_array((np.ones(len(terminal)), (terminals.branch, terminal)))  # [branch, terminal]
        impedance = np.array([IMPEDANCE.get(b.kind, 0) * watched[grid.buses_of(b)].all() for b in grid.branches])
        self._by_tap, self._by_shunt = TAP * owner[self._taps], SHUNT * owner[self._shunts]
        self._by_impedance = sparse.csr_array(owner * impedance[:, None])[np.flatnonzero(impedance)]
        self._by_line = owner[np.intersect1d(grid.of_kind(Kind.LINE), np.flatnonzero(impedance))]
        self._by_end = sparse.csr_array(
            (np.ones(len(terminal)), (2 * terminals.branch + terminals.secondary, terminal))
        )

        self.transfer = probes.transfer(nominal)
        # The effects of what changes all day: the total load, the source voltage, taps and capacitors.
        self.routine, details = self._effects(nominal, nominal.voltage, self.transfer)
        self._steady_covariance = gram(details) + SENSOR_ERROR**2 * np.eye(2 * len(probes.cell))

    def estimate(self, change: Change) -> OperatingPoint:
        """The settings that best explain the voltages before a change, by Gauss-Newton steps."""
        measured_v = change.before_pu * self._probes.normal_v[change.probes]

        def mismatch(circuit: Circuit) -> Complexes:
            ratio = measured_v / (self._probes.incidence @ circuit.voltage)[change.probes]
            return np.asarray(np.log(ratio * np.exp(-1j * np.angle(np.sum(ratio / np.abs(ratio))))))

        trusted = np.abs(mismatch(self._nominal)) < MISWIRED
        parts = np.flatnonzero(np.repeat(np.isin(np.arange(len(self._probes.cell)), change.probes[trusted]), 2))
        rotation = as_real(np.full(trusted.sum(), 1j))
        covariance = self._steady_covariance[np.ix_(parts, parts)] + np.outer(rotation, rotation)
        slopes = as_real(self.routine)[:, parts]
        weighted = cho_solve(cho_factor(covariance), slopes.T).T
        posterior = np.linalg.inv(np.eye(len(slopes)) + weighted @ slopes.T)

        circuit, settings = self._nominal, np.zeros(len(slopes))
        for _ in range(ESTIMATION_STEPS):
            target = as_real(mismatch(circuit)[trusted]) + settings @ slopes
            settings = np.clip(posterior @ weighted @ target, -3, 3)
            circuit = self._circuit(settings)
        transfer = self._probes.transfer(circuit)[:, change.probes]
        spread = np.linalg.cholesky(posterior).T
        return OperatingPoint(circuit, transfer, spread, *self._effects(circuit, circuit.voltage, transfer))

    def predict(self, point: OperatingPoint, change: Change, short: Short, rough: bool) -> tuple[Complexes, Floats]:
        """The change that a fault makes, and the covariance [part, part] of its error."""
        circuit, loads = point.circuit, self._grid.loads
        faulted = circuit.faulted(short)
        incidence = self._probes.incidence
        left = (incidence @ faulted.voltage / (incidence @ circuit.voltage))[change.probes]
        through_legs = short.legs.T @ with_ground(point.transfer)[short.nodes]
        transfer = point.transfer - faulted.transfer_ohm @ (faulted.admittance @ through_legs)
        settings, details = self._effects(circuit, faulted.voltage, transfer)

        across = self._grid.load_incidence
        sag_pu = (np.abs(across @ circuit.voltage) - np.abs(across @ faulted.voltage)) / loads.rated_v
        exponents = (across @ transfer) * (circuit.load_currents_a(faulted.voltage) * sag_pu)[:, None]
        effects: list[Complexes] = [
            point.spread @ (settings - left * point.settings),
            details - left * point.details,
            EACH_LOAD_EXPONENT * exponents,
            ALL_LOAD_EXPONENTS * any_angle(exponents.sum(axis=0)),
            change.drifts,
        ]
        if rough:
            lines = self._lines(circuit, faulted.voltage, transfer)
            lines -= left * self._lines(circuit, circuit.voltage, point.transfer)
            # A resistance that differs in one phase is one more current beside it.
            beside = (short.legs @ faulted.current_a)[:, None] * with_ground(transfer)[short.nodes]
            effects += [
                ROUGH_EACH_LINE * any_angle(np.vstack([*lines])),
                ROUGH_ALL_LINES * any_angle(lines.sum(axis=1)),
                ROUGH_EXPONENTS * exponents.sum(axis=0),
                ROUGH_EACH_PHASE * beside.reshape(2, 3, -1).sum(axis=0),
            ]
        size = np.abs(change.relative)
        variance = change.variance + ((ROUGH_UNMODELLED if rough else UNMODELLED) * (size + size.mean())) ** 2
        return left - 1, gram(np.vstack(effects)) + np.diag(np.repeat(variance, 2))

    def _lines(self, circuit: Circuit, voltage: Complexes, transfer: Complexes) -> Complexes:
        """[2, line, probe], the effects of each line's whole impedance and of its zero-sequence part."""
        currents_a = circuit.branch_currents_a(voltage)
        earth_a = (self._by_end @ currents_a) @ self._by_end / 3
        return np.stack([self._drawing(self._by_line, part_a, transfer) for part_a in (currents_a, earth_a)])

    def _drawing(self, owner: sparse.csr_array, currents_a: Complexes, transfer: Complexes) -> Complexes:
        """The effects of drawing these currents [terminal], each row of `owner` its own share of them."""
        drawn_a = sparse.csr_array((owner.data * currents_a[owner.indices], owner.indices, owner.indptr), owner.shape)
        return np.asarray(-(drawn_a @ self._grid.terminals.incidence) @ transfer)

    def _circuit(self, settings: Floats) -> Circuit:
        terminals = self._grid.terminals
        (load, source), taps, shunts = np.split(settings, [2, 2 + len(self._taps)])
        gain = np.exp(terminals.secondary * (taps @ self._by_tap)) * np.maximum(1 + shunts @ self._by_shunt, 0) ** 0.5
        return Circuit(self._grid, max(1 + TOTAL_LOAD * load, 0.05), 1 + SOURCE_VOLTAGE * source, gain)

    def _effects(self, circuit: Circuit, voltage: Complexes, transfer: Complexes) -> tuple[Complexes, Complexes]:
        """Of the settings and of the details."""
        terminals = self._grid.terminals
        currents_a = circuit.branch_currents_a(voltage)
        tap_a = circuit.passive_currents_a(terminals.secondary * (terminals.incidence @ voltage))
        loads = -(self._grid.load_incidence @ transfer) * circuit.load_currents_a(voltage)[:, None]
        settings = [
            TOTAL_LOAD / circuit.load * loads.sum(axis=0),
            SOURCE_VOLTAGE * (terminals.drive_a @ terminals.incidence) @ transfer,
            self._drawing(self._by_tap, tap_a + terminals.secondary * currents_a, transfer),
            self._drawing(self._by_shunt, currents_a / np.maximum(circuit.gain**2, 1e-9), transfer),
        ]
        return np.vstack(settings), np.vstack(
            [self._drawing(self._by_impedance, currents_a, transfer), EACH_LOAD * loads]
        )


def as_real(values: Complexes) -> Floats:
    """[..., probe] as [..., part], with real and imaginary parts in turn."""
    return np.ascontiguousarray(values, complex).view(float)


def any_angle(effects: Complexes | Floats) -> Complexes:
    """The effects of quantities that are complex."""
    return np.vstack([effects, 1j * effects])


def gram(effects: Complexes) -> Floats:
    parts = as_real(effects)
    return parts.T @ parts
