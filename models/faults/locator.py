"""Decides whether a change of the voltages is a fault, and where."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from nodewake.models.arrays import Floats
from nodewake.models.faults.change import Change
from nodewake.models.faults.circuit import Circuit
from nodewake.models.faults.fault import Candidate, Fault
from nodewake.models.faults.fit import Fit, Signatures, Trials
from nodewake.models.faults.grid import Grid
from nodewake.models.faults.probes import Probes, Sensor
from nodewake.models.faults.rivals import Contest, Rivals
from nodewake.models.faults.sites import AT_BUS, SHAPES, Sites, watched_buses
from nodewake.models.faults.uncertainty import OperatingPoint, Uncertainty, gram

MIN_FAULT_A = 80.0  # less is taken for load, as a ground relay takes it
SCREENING_ERROR = 0.03
MIN_SHORTLIST, SHORTLIST_SHARE = 80, 0.08  # trials that are refined, and their number for each site
MAX_PASSES = 4
UNMODELLED = 3e-4  # of each probe's change
MAX_UNEXPLAINED = 0.3  # of the whole change, beyond which a fit is none
MIN_CANDIDATES, LISTED_PROBABILITY = 3, 0.95


class Locator:
    def __init__(self, grid: Grid, sensors: Sequence[Sensor]) -> None:
        self._grid, self._nominal = grid, Circuit(grid)
        self.probes = Probes.of(self._nominal, sensors)
        watched = watched_buses(self._nominal, [sensor.bus for sensor in sensors])
        self._sites = Sites.of(grid, watched)
        self._thevenin_ohm = self._sites.thevenin_ohm(self._nominal)
        self._uncertainty = Uncertainty(self._nominal, self.probes, watched)
        self._rivals = Rivals(self._nominal, self._uncertainty.transfer, self._uncertainty.routine, self.probes.sensor)

    def explain(self, change: Change, onset_us: int) -> Fault | None:
        """The fault that made this change, or None if it is harmless."""
        point = self._uncertainty.estimate(change)
        signatures, trials = self._shortlist(point, change)
        fit, whitener = self._fit(point, change, signatures, trials)
        leader = fit.trials[fit.log_evidence.argmax(axis=0, keepdims=True)]
        current_a = np.abs(signatures.drawn_a(leader).reshape(2, 3).sum(axis=0)).max()
        unexplained = np.linalg.norm(change.relative - signatures.relative(leader)) / np.linalg.norm(change.relative)
        contest = Contest(change, whitener, fit.misfit.min())

        if self._rivals.bad_sensor(contest):
            return None
        if not change.is_deep and (
            current_a < MIN_FAULT_A or unexplained > 2 * MAX_UNEXPLAINED or self._rivals.harmless(contest)
        ):
            return None
        fault = self._describe(signatures.sites, fit, onset_us)
        if change.is_deep and (unexplained > MAX_UNEXPLAINED or self._rivals.upstream(contest)):
            return replace(fault, bus=None, line=None, distance_m=None, candidates=())
        return fault

    def _shortlist(self, point: OperatingPoint, change: Change) -> tuple[Signatures, Trials]:
        """Screens all sites in the grid as modelled, and solves the best at the true operating point."""
        transfer = self._uncertainty.transfer[:, change.probes]
        everywhere = Signatures(self._sites, self._thevenin_ohm, self._nominal.voltage, transfer)
        size = np.abs(change.relative)
        weight = (change.variance + change.drift_rad**2 + (SCREENING_ERROR * (size + size.mean())) ** 2) ** -0.5
        trials, misfit = everywhere.screen(change.relative, weight)
        trials = trials[np.argsort(misfit)[: max(MIN_SHORTLIST, int(SHORTLIST_SHARE * len(self._sites.branch)))]]
        chosen, site = np.unique(trials.site, return_inverse=True)
        sites, circuit = self._sites[chosen], point.circuit
        return Signatures(sites, sites.thevenin_ohm(circuit), circuit.voltage, point.transfer), replace(
            trials, site=site
        )

    def _fit(self, point: OperatingPoint, change: Change, signatures: Signatures, trials: Trials) -> tuple[Fit, Floats]:
        """Solves the leading trial in full, and judges all by how the model errs for it, until it stays ahead."""
        size = np.abs(change.relative)
        noise = np.diag(np.repeat(change.variance + (UNMODELLED * (size + size.mean())) ** 2, 2))
        noise += gram(1j * change.drift_rad * (1 + change.relative)[None])
        best = 0
        for done in range(MAX_PASSES):
            short = signatures.sites.short(trials.site[best], trials.shape[best], trials.along[best], trials.ohm[best])
            predicted, covariance = self._uncertainty.predict(point, change, short)
            whitener = solve_triangular(np.linalg.cholesky(covariance + noise), np.eye(len(noise)), lower=True).T
            by_loads = predicted - signatures.relative(trials[np.array([best])])[0]
            fit = signatures.refine(trials, change.relative - by_loads, whitener)
            trials, previous, best = fit.trials, best, int(fit.log_evidence.argmax())
            if done and best == previous:
                break
        return fit, whitener

    def _describe(self, sites: Sites, fit: Fit, onset_us: int) -> Fault:
        grid, trials = self._grid, fit.trials
        buses = sites.buses[trials.site]  # [trial, end]
        weight = softmax(fit.log_evidence)[:, None] * np.column_stack([1 - fit.far_share, fit.far_share])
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
