"""What else changes the voltages: the explanations that a fault has to beat."""

import numpy as np

from nodewake.models.arrays import Complexes, Ints
from nodewake.models.faults.circuit import Circuit
from nodewake.models.faults.grid import Kind, with_ground
from nodewake.models.faults.search import Answer
from nodewake.models.faults.uncertainty import any_angle, as_real

MAX_STEP_A = 500.0  # no load or capacitor switches more
# Within these, two sets of currents differ by the model's errors alone.
MIN_LOAD_ANGLE_DEG, MIN_OVERLAP = 8.0, 0.85
JUMP_PU, JUMP_RAD = 5e-4, 1.0  # of the source, from switching upstream
# A rival has more freedom than a fault, so it must fit better by this much χ².
MARGIN = 25.0


class Rivals:
    def __init__(self, nominal: Circuit, transfer: Complexes, routine: Complexes, probe_sensor: Ints) -> None:
        grid = nominal.grid
        self._routine, self._probe_sensor, self._bus_nodes = routine, probe_sensor, grid.bus_nodes
        self._transfer = with_ground(transfer)
        sources = [grid.branches[index] for index in grid.of_kind(Kind.SOURCE)]
        # Each phase of each source can take any voltage.
        voltage = with_ground(nominal.voltage)
        self._upstream = np.vstack(
            [(source.admittance * voltage[source.nodes]).T @ self._transfer[source.nodes] for source in sources]
        )

    def bad_sensor(self, answer: Answer) -> bool:
        """One sensor jumped alone, as when a fuse of its voltage transformer blows."""
        sensor = self._probe_sensor[answer.change.probes]
        suspect = sensor == sensor[np.abs(answer.change.relative).argmax()]
        size = 10 * np.abs(answer.change.relative).max()
        return not suspect.all() and _wins(any_angle(size * np.eye(len(sensor))[suspect]), answer)

    def upstream(self, answer: Answer) -> bool:
        return _wins(any_angle(self._upstream[:, answer.change.probes]), answer)

    def harmless(self, answer: Answer) -> bool:
        change = answer.change
        jump = np.array([[JUMP_PU], [1j * JUMP_RAD]]) * (1 + change.relative)
        return (
            # A jump of all phases together wins a tie: it is far more common than a fault that looks the same.
            _misfit(jump, answer) < answer.fit.misfit.min() + MARGIN / 2
            or _wins(np.vstack([self._routine[:, change.probes], jump]), answer)
            or self.step(answer)
            or self.upstream(answer)
        )

    def step(self, answer: Answer) -> bool:
        """A load or a capacitor: small currents at one bus, and not the resistive ones of the best fault."""
        change = answer.change
        transfer = MAX_STEP_A * self._transfer[:, change.probes][self._bus_nodes]
        weighted, target = transfer / change.variance**0.5, change.relative / change.variance**0.5
        match = (weighted.conj() @ target)[..., None]
        injected = np.linalg.solve(weighted.conj() @ weighted.mT + np.eye(3), match)
        bus = np.sum(match.conj() * injected, axis=(1, 2)).real.argmax()
        drawn, fault_a = -injected[bus, :, 0], answer.fault_a[answer.probability.argmax()]
        overlap = np.vdot(fault_a, drawn)
        alike = overlap.real > MIN_OVERLAP * np.linalg.norm(fault_a) * np.linalg.norm(drawn)
        if np.abs(drawn).max() > 1 or (alike and abs(np.angle(overlap, deg=True)) < MIN_LOAD_ANGLE_DEG):
            return False
        # Allowing for a rough model can hide a load's power factor from χ², so the plain residuals count too.
        unexplained = np.linalg.norm(change.relative + drawn @ transfer[bus]) / np.linalg.norm(change.relative)
        plainly = answer.unexplained > max(2 * unexplained, np.sin(np.radians(MIN_LOAD_ANGLE_DEG)))
        return plainly or _wins(any_angle(transfer[bus]), answer)


def _misfit(effects: Complexes, answer: Answer) -> float:
    """χ² of the change, explained by quantities with these effects [quantity, probe] at their typical size."""
    basis, target = as_real(effects) @ answer.whitener, as_real(answer.change.relative) @ answer.whitener
    directions, strength, _ = np.linalg.svd(basis.T, full_matrices=False)
    return float(target @ target - np.sum((target @ directions) ** 2 * strength**2 / (1 + strength**2)))


def _wins(effects: Complexes, answer: Answer) -> bool:
    misfit = _misfit(effects, answer)
    return bool(answer.fit.misfit.min() > misfit + MARGIN * max(1, misfit / len(answer.whitener)))
