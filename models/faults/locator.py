"""Decides whether a change of the phasors is a fault, and says where."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from nodewake.models.arrays import Complexes, Floats
from nodewake.models.faults.detection.change import Change, measure
from nodewake.models.faults.fault import Fault
from nodewake.models.faults.location.describe import Diagnosis, describe
from nodewake.models.faults.location.rivals import Rivals
from nodewake.models.faults.location.search import GOOD_MISFIT, Answer, Search
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.grid import Grid
from nodewake.models.faults.physics.probes import Probes, Sensor
from nodewake.models.faults.physics.sites import watched_buses
from nodewake.models.faults.physics.tolerance import ROUGH

MIN_FAULT_A = 80.0  # less is taken for load, as a ground relay takes it
MIN_STRONG_CHANCE = 0.05  # that the current is more than that
MAX_UNEXPLAINED = 0.3  # of the whole change, beyond which a fit is none
GOOD_UNEXPLAINED = 0.1
MIN_SENSORS_TO_DOUBT_ONE = 4


class Ranker(Protocol):
    """A trained model, which weighs the sites better than their evidence alone does."""

    @property
    def id(self) -> str: ...

    def weigh(self, answer: Answer) -> Floats:
        """[site, end], logarithms."""


class Locator:
    def __init__(self, grid: Grid, sensors: Sequence[Sensor], ranker: Ranker | None = None) -> None:
        self.grid, self.probes, self._ranker = grid, Probes.of(grid, sensors), ranker
        nominal = Circuit(grid)
        watched = watched_buses(nominal, [sensor.bus for sensor in sensors])
        self.search = Search(nominal, self.probes, watched) if watched.any() else None
        self._rehearse(nominal)

    def explain(self, change: Change, onset_us: int, ongoing: bool = False) -> Fault | None:
        """The fault that made this change, or None if it is harmless or, while it is `ongoing`, may yet prove so."""
        diagnosis = self.diagnose(change, onset_us, ongoing)
        return diagnosis.fault if diagnosis else None

    def diagnose(self, change: Change, onset_us: int, ongoing: bool = False) -> Diagnosis | None:
        """The same, with the fit behind it."""
        answer = self.answer(change)
        if not (answer and self.search):
            return None
        rivals = Rivals(self.search, answer)
        if (sensor := rivals.bad_sensor) is not None:
            rest = change.without(self.probes.sensor == sensor)
            return self.diagnose(rest, onset_us, ongoing) if rest.is_significant else None
        if not _is_good(answer) and (change.is_deep or not rivals.plainly_harmless):
            answer = self._without_outlier(answer, rivals.draw_residual)
            change, rivals = answer.change, Rivals(self.search, answer)
        strong = answer.fit.probability @ (answer.seen_a > MIN_FAULT_A) > MIN_STRONG_CHANCE
        if ongoing and (not strong or rivals.load_passes_for_a_share):
            return None
        doubtful = not strong or answer.unexplained > MAX_UNEXPLAINED
        if not change.is_deep and (doubtful or rivals.harmless):
            return None
        if (rivals.inrush or (doubtful and rivals.step)) and not rivals.upstream:  # a large load at a weak spot
            return None

        diagnosis = describe(self.grid, answer, self.weigh(answer), onset_us)
        if answer.unexplained > MAX_UNEXPLAINED or rivals.upstream:
            unplaced = replace(diagnosis.fault, bus=None, line=None, distance_m=None, candidates=())
            return replace(diagnosis, fault=unplaced)
        return diagnosis

    def answer(self, change: Change) -> Answer | None:
        """The faults that fit best, unless the model has no voltage at any sensor that saw the change."""
        if not self.search:
            return None
        point = self.search.estimator.estimate(change.steady_pu)
        change = change[point.usable[change.probes]]
        return self.search.answer(point, change) if change.relative[~change.is_current].any() else None

    def weigh(self, answer: Answer) -> Floats:
        return self._ranker.weigh(answer) if self._ranker else answer.log_evidence

    def _rehearse(self, nominal: Circuit) -> None:
        """Compiles and loads all that a fault needs, so that the first alert is no later than the rest."""
        healthy_pu = self.probes.phasors_pu(nominal, nominal.voltage)
        frames = np.outer([1, 1, 1, 0.5], healthy_pu)
        if diagnosis := self.diagnose(measure(np.arange(4.0), frames, self.probes.is_current, onset_row=3), 0):
            diagnosis.explained_pu()

    def _without_outlier(self, answer: Answer, residual: Complexes) -> Answer:
        """One stuck or miswired sensor would otherwise spoil the fit of all. Currents are the first suspects."""
        change, of_sensor = answer.change, self.probes.sensor
        sensor, size = of_sensor[change.probes], np.abs(change.relative)
        suspects = [self.probes.is_current] if change.is_current.any() else []
        if len(set(sensor)) >= MIN_SENSORS_TO_DOUBT_ONE:
            stillest = min(set(sensor), key=lambda one: size[sensor == one].max())
            odd = dict.fromkeys([sensor[np.abs(residual).argmax()], stillest, sensor[size.argmax()]])
            suspects += [of_sensor == one for one in odd]
        for suspect in suspects:
            rest = change.without(suspect)
            if rest.is_significant and (other := self.answer(rest)) and _is_good(other):
                return other
        return answer


def _is_good(answer: Answer) -> bool:
    """Allowing for a rough model can hide a bad sensor from χ², so the plain residual counts too."""
    return answer.misfit < GOOD_MISFIT and (answer.tolerance is not ROUGH or answer.unexplained < GOOD_UNEXPLAINED)
