"""Finds the faults that best fit a change of the phasors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter

import numpy as np

from nodewake.models.arrays import Bools, Complexes, Floats, Ints
from nodewake.models.faults.detection.change import Change
from nodewake.models.faults.location.estimate import Estimator, OperatingPoint, whitener
from nodewake.models.faults.location.fit import Fit, Fitter, Solved
from nodewake.models.faults.location.quantities import Quantities
from nodewake.models.faults.location.trials import ALONG, SHARE, Trial, Trials, project, screen
from nodewake.models.faults.location.uncertainty import covariance, model_errors
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.grid import Kind
from nodewake.models.faults.physics.probes import Probes
from nodewake.models.faults.physics.sites import LEGS, Sites
from nodewake.models.faults.physics.tolerance import EXACT, TOLERANCES, Tolerance

SCREENING_ERROR = 0.03
MIN_SHORTLIST, SHORTLIST_SHARE = 32, 0.06  # trials at buses that are refined, and their number for each bus
MAX_PASSES = 3
SOLVED_WHEN_EXACT, HOPELESS_MISFIT = 4, 500.0
GOOD_MISFIT, LOST_MISFIT = 1.5, 3.0


@dataclass(frozen=True, eq=False)
class Answer:
    change: Change
    point: OperatingPoint
    tolerance: Tolerance
    normal: Complexes  # [bus, phase, phase + 1], the equations for the currents at each that would explain the change
    sites: Sites
    fit: Fit
    residual: Complexes  # [probe], what the leading trial leaves unexplained
    errors: dict[str, Complexes]  # the effects on every probe of the model's errors, for the leading trial
    whitener: Floats  # [part, part], for those errors and the noise
    predict: Callable[[Trial], Complexes]  # [probe], the change that a fault at one of these sites makes

    @property
    def misfit(self) -> float:
        """χ² for each real number measured: about 1 if the fault is real and the model as good as is assumed."""
        return float(self.fit.misfit.min()) / len(self.whitener)

    @cached_property
    def log_evidence(self) -> Floats:
        """[site, end], over all shapes."""
        total = np.full((len(self.sites), 2), -np.inf)
        np.logaddexp.at(total, self.fit.trials.site, self.fit.log_evidence)
        return total

    @property
    def log_likelihood(self) -> float:
        return float(np.log(self.whitener.diagonal()).sum() - self.fit.misfit.min() / 2)

    @property
    def unexplained(self) -> float:
        return self.change.share_beyond_noise(self.residual)

    @property
    def fault_a(self) -> Complexes:
        """[trial, phase]"""
        return self.fit.fault_a[:, :3] + self.fit.fault_a[:, 3:]

    @property
    def seen_a(self) -> Floats:
        """[trial], as much of the largest of those currents as the readings hold."""
        return np.asarray(self.fit.trials.values[:, SHARE] * np.abs(self.fault_a).max(axis=1))


class Search:
    def __init__(self, nominal: Circuit, probes: Probes, watched: Bools) -> None:
        self.sites, self.quantities = Sites.of(nominal.grid, watched), Quantities(nominal, probes, watched)
        self.estimator = Estimator(nominal, probes, self.quantities)
        self.probes, self._place = probes, nominal.grid.bus_place
        self.supplies = [one for one in nominal.grid.branches if one.kind is Kind.SOURCE and not one.follower]
        self.buses = self.sites[np.flatnonzero(~self.sites.on_line)]
        self._bus, self._shape = (np.ascontiguousarray(index) for index in np.nonzero(self.buses.allows))
        self._legs, self._nodes = LEGS[self._shape], np.ascontiguousarray(self.buses.nodes[:, 0])
        self._ends = np.searchsorted(self.buses.buses[:, 0], self.sites.buses)  # [site, end], as sites

    def answer(self, point: OperatingPoint, change: Change) -> Answer:
        first, leader = self._search(point, change, None)
        if first.misfit < LOST_MISFIT or not change.is_deep:
            return first
        # Screening takes loads for impedances, which can mislead it when they are heavy.
        return max(first, self._search(point, change, leader)[0], key=attrgetter("log_likelihood"))

    def _search(self, point: OperatingPoint, change: Change, loads: Solved | None) -> tuple[Answer, Solved]:
        """Takes the grid model for as good as the steady readings allow, unless no fault fits it then."""
        size = np.abs(change.relative)
        weight = (change.variance + change.drift_rad**2 + (SCREENING_ERROR * (size + size.mean())) ** 2) ** -1
        weights, relative = np.zeros(len(point.scale)), np.zeros_like(point.scale)
        weights[change.probes], relative[change.probes] = weight, change.relative
        normal = project(point.flow.transfer, self._nodes, weights, relative - (loads.by_loads if loads else 0))
        open_v = loads.faulted.open_v if loads else point.flow.voltage
        sites, trials, first = self._shortlist(point, normal, open_v[self._nodes], change.whole)
        fitter = Fitter(self.probes, point, change, sites)
        solved = fitter.solve(trials, first)
        fit = fitter.fit(trials, np.repeat(np.sqrt(weight), 2), [solved], np.zeros(len(sites), int))

        answers = []
        for tolerance in TOLERANCES[TOLERANCES.index(point.tolerance) :]:
            fit, solved, errors, white = self._converge(point, change, fitter, fit, solved, tolerance)
            residual, predict = fitter.residual(fit, solved), partial(fitter.predict, solved=solved)
            answers.append(Answer(change, point, tolerance, normal, sites, fit, residual, errors, white, predict))
            if answers[-1].misfit < GOOD_MISFIT:
                break
        return max(answers, key=attrgetter("log_likelihood")), solved

    def _shortlist(
        self, point: OperatingPoint, normal: Complexes, open_v: Complexes, whole: bool
    ) -> tuple[Sites, Trials, int]:
        """The best trials at buses, the same on the lines beside them, and which is the best of all."""
        thevenin_ohm = point.impedance_ohm[self.buses.slots[:, :3, :3]]
        values, misfit = screen(self._bus, self._legs, normal, thevenin_ohm, open_v, whole)
        best = np.argsort(misfit)[: max(MIN_SHORTLIST, int(SHORTLIST_SHARE * len(self.buses)))]

        rank = np.full(self.buses.allows.shape, len(best))
        rank[self._bus[best], self._shape[best]] = np.arange(len(best))
        near = np.flatnonzero(np.isin(self._ends, self._bus[best]).any(axis=1))
        ranks = rank[self._ends[near]]  # [site, end, shape]
        site, shape = np.nonzero((ranks.min(axis=1) < len(best)) & self.sites.allows[near])
        ranks = ranks[site, :, shape]
        values = values[best[ranks.min(axis=1)]]
        values[:, ALONG] = ranks.argmin(axis=1)
        kept, site = np.unique(site, return_inverse=True)
        return self.sites[near[kept]], Trials(site, shape, values), int(ranks.min(axis=1).argmin())

    def _converge(
        self, point: OperatingPoint, change: Change, fitter: Fitter, fit: Fit, solved: Solved, tolerance: Tolerance
    ) -> tuple[Fit, Solved, dict[str, Complexes], Floats]:
        """Solves the leader in full, and refits all by how the model errs for it, until it stays at one place."""
        everywhere = np.zeros(len(fitter.sites), int)
        for _ in range(MAX_PASSES):
            solved, place = fitter.solve(fit.trials, fit.leader, solved), self._places(fitter, fit)[fit.leader]
            left = np.where(self.probes.is_current, 1, 1 + solved.relative)
            errors = model_errors(self.quantities, point, solved.flow, left, tolerance)
            share = fit.trials.values[fit.leader, SHARE]
            white = whitener(covariance(change, share * np.vstack(list(errors.values())), tolerance))
            shape, fit = fit.trials.shape[fit.leader], fitter.fit(fit.trials, white, [solved], everywhere)
            if self._places(fitter, fit)[fit.leader] == place and fit.trials.shape[fit.leader] == shape:
                break
        if tolerance is EXACT and change.whole:
            fit = self._polish(fitter, fit, white, solved)
        return fit, solved, errors, white

    def _polish(self, fitter: Fitter, fit: Fit, white: Floats, leader: Solved) -> Fit:
        """Gives the likeliest places their own loads: only these tell twin laterals apart."""
        order = np.argsort(-fit.log_evidence.max(axis=1))
        places = self._places(fitter, fit)
        leaders = order[np.sort(np.unique(places[order], return_index=True)[1])[:SOLVED_WHEN_EXACT]]
        leaders = leaders[fit.misfit[leaders] < fit.misfit.min() + HOPELESS_MISFIT]
        if len(leaders) < 2:
            return fit
        site_place = np.zeros(len(fitter.sites), int)
        site_place[fit.trials.site[order[::-1]]] = places[order[::-1]]
        borrowed = (site_place[:, None] == places[leaders]).argmax(axis=1)
        return fitter.fit(fit.trials, white, [fitter.solve(fit.trials, trial, leader) for trial in leaders], borrowed)

    def _places(self, fitter: Fitter, fit: Fit) -> Ints:
        """[trial], the nearest."""
        end = (fit.trials.values[:, ALONG] > 0.5).astype(int)
        return np.asarray(self._place[fitter.sites.buses[fit.trials.site, end]])
