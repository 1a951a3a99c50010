"""What else changes the voltages: the explanations that a fault has to beat."""

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Complexes, Floats, Ints
from nodewake.models.faults.change import Change
from nodewake.models.faults.circuit import Circuit
from nodewake.models.faults.grid import Kind, with_ground
from nodewake.models.faults.uncertainty import as_real

MAX_STEP_A = 500.0  # no load or capacitor switches more
# A rival has more freedom than a fault, so it must fit better by this much χ².
MARGIN = 25.0


@dataclass(frozen=True, eq=False)
class Contest:
    """Holds a change against the misfit of its best fault. Effects are [quantity, probe], at their typical size."""

    change: Change
    whitener: Floats  # [part, part]
    fault_misfit: float

    def is_won_by(self, effects: Complexes, margin: float = MARGIN) -> bool:
        basis, target = as_real(effects) @ self.whitener, as_real(self.change.relative) @ self.whitener
        directions, strength, _ = np.linalg.svd(basis.T, full_matrices=False)
        misfit = target @ target - np.sum((target @ directions) ** 2 * strength**2 / (1 + strength**2))
        return bool(self.fault_misfit > misfit + margin * max(1, misfit / len(target)))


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

    def bad_sensor(self, contest: Contest) -> bool:
        """One sensor jumped alone, as when a fuse of its voltage transformer blows."""
        sensor = self._probe_sensor[contest.change.probes]
        suspect = sensor == sensor[np.abs(contest.change.relative).argmax()]
        size = 10 * np.abs(contest.change.relative).max()
        return not suspect.all() and contest.is_won_by(_any_angle(size * np.eye(len(sensor))[suspect]))

    def upstream(self, contest: Contest) -> bool:
        return contest.is_won_by(_any_angle(self._upstream[:, contest.change.probes]))

    def harmless(self, contest: Contest) -> bool:
        change = contest.change
        phase_jump = 1j * (1 + change.relative)[None]
        return (
            contest.is_won_by(phase_jump, margin=-MARGIN / 2)  # far more common than a fault that looks the same
            or contest.is_won_by(np.vstack([self._routine[:, change.probes], phase_jump]))
            or contest.is_won_by(self._step(change))
            or self.upstream(contest)
        )

    def _step(self, change: Change) -> Complexes:
        """The effects of currents at any power factor, at the bus where they fit best."""
        transfer = MAX_STEP_A / 3 * self._transfer[:, change.probes][self._bus_nodes]
        weighted, target = transfer / change.variance**0.5, change.relative / change.variance**0.5
        match = (weighted.conj() @ target)[..., None]
        currents = np.linalg.solve(weighted.conj() @ weighted.mT + np.eye(3), match)
        explained = np.sum(match.conj() * currents, axis=(1, 2)).real
        bus = explained.argmax()
        return _any_angle(transfer[bus] * (np.abs(currents[bus]).max() < 3))


def _any_angle(effects: Complexes | Floats) -> Complexes:
    return np.vstack([effects, 1j * effects])
