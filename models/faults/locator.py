"""Decides whether a change of the voltages is a fault, and says where."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nodewake.models.faults.change import Change
from nodewake.models.faults.circuit import Circuit
from nodewake.models.faults.fault import Candidate, Fault
from nodewake.models.faults.grid import Grid
from nodewake.models.faults.probes import Probes, Sensor
from nodewake.models.faults.rivals import Rivals
from nodewake.models.faults.search import GOOD_MISFIT, Answer, Search
from nodewake.models.faults.sites import AT_BUS, SHAPES, Sites, watched_buses
from nodewake.models.faults.uncertainty import Uncertainty

MIN_FAULT_A = 80.0  # less is taken for load, as a ground relay takes it
MIN_STRONG_CHANCE = 0.05  # that the current is more than that
MAX_UNEXPLAINED = 0.3  # of the whole change, beyond which a fit is none
POOR_MISFIT = 10.0
MIN_SENSORS_TO_DOUBT_ONE = 4
MIN_CANDIDATES, LISTED_PROBABILITY = 3, 0.95


class Locator:
    def __init__(self, grid: Grid, sensors: Sequence[Sensor]) -> None:
        self._grid, nominal = grid, Circuit(grid)
        self.probes = Probes.of(nominal, sensors)
        watched = watched_buses(nominal, [sensor.bus for sensor in sensors])
        uncertainty = Uncertainty(nominal, self.probes, watched)
        self._search = Search(nominal, Sites.of(grid, watched), uncertainty)
        self._rivals = Rivals(nominal, uncertainty.transfer, uncertainty.routine, self.probes.sensor)

    def explain(self, change: Change, onset_us: int) -> Fault | None:
        """The fault that made this change, or None if it is harmless."""
        answer, rivals = self._search.answer(change), self._rivals
        if rivals.bad_sensor(answer):
            return None
        weak = answer.probability @ (np.abs(answer.fault_a).max(axis=1) > MIN_FAULT_A) < MIN_STRONG_CHANCE
        if change.is_deep:
            answer = self._without_outlier(answer)
        doubtful = weak or answer.unexplained > MAX_UNEXPLAINED
        if not change.is_deep and (doubtful or rivals.harmless(answer)):
            return None
        if doubtful and rivals.step(answer) and not rivals.upstream(answer):  # a large load at a weak spot
            return None

        fault = _describe(self._grid, answer, onset_us)
        if answer.unexplained > MAX_UNEXPLAINED or rivals.upstream(answer):
            return replace(fault, bus=None, line=None, distance_m=None, candidates=())
        return fault

    def _without_outlier(self, answer: Answer) -> Answer:
        """One stuck or miswired sensor would otherwise spoil the fit of all."""
        sensor = self.probes.sensor[answer.change.probes]
        if answer.misfit < POOR_MISFIT or len(set(sensor)) < MIN_SENSORS_TO_DOUBT_ONE:
            return answer
        size = np.abs(answer.change.relative)
        stillest = min(set(sensor), key=lambda one: size[sensor == one].max())
        suspects = dict.fromkeys([stillest, sensor[size.argmax()], sensor[np.abs(answer.residual).argmax()]])
        rests = [answer.change[sensor != suspect] for suspect in suspects]
        others = [self._search.answer(rest) for rest in rests if rest.is_deep]
        best = min(others, key=lambda other: other.misfit, default=answer)
        return best if best.misfit < GOOD_MISFIT else answer


def _describe(grid: Grid, answer: Answer, onset_us: int) -> Fault:
    sites, fit, trials = answer.sites, answer.fit, answer.fit.trials
    buses = sites.buses[trials.site]  # [trial, end]
    weight = answer.probability[:, None] * np.column_stack([1 - fit.far_share, fit.far_share])
    places = grid.bus_place[buses]
    probability = np.bincount(places.ravel(), weight.ravel())
    by_evidence = dict.fromkeys(places[np.argsort(-fit.log_evidence)].ravel().tolist())  # orders the unlikely
    ranked = sorted(by_evidence, key=lambda place: -probability[place])
    rounded = np.round(probability[ranked], 4)
    count = max(MIN_CANDIDATES, int(np.searchsorted(rounded.cumsum(), LISTED_PROBABILITY)) + 1)
    candidates = tuple(map(Candidate, (grid.buses[place] for place in ranked[:count]), rounded.tolist()))

    here = (places == ranked[0]).any(axis=1)
    best = np.where(here, fit.log_evidence, -np.inf).argmax()
    shape = SHAPES[trials.shape[best]]
    ohm = round(float(f"{trials.ohm[best]:.3g}"), 3)
    fault = Fault(onset_us, candidates[0].bus, None, None, shape.fault_type, shape.phases, ohm, candidates)
    on_line = here & (sites.branch[trials.site] != AT_BUS)
    if not on_line.any():
        return fault
    best = np.where(on_line, fit.log_evidence, -np.inf).argmax()
    line = grid.branches[sites.branch[trials.site[best]]]
    return replace(fault, line=line.name, distance_m=round(float(fit.mean_along[best] * line.length_m), 1))
