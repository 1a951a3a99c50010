"""Finds the faults that best fit a change of the voltages."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from nodewake.models.arrays import Complexes, Floats
from nodewake.models.faults.change import Change
from nodewake.models.faults.circuit import Circuit
from nodewake.models.faults.fit import Fit, Signatures, Trials
from nodewake.models.faults.sites import Sites
from nodewake.models.faults.uncertainty import OperatingPoint, Uncertainty

SCREENING_ERROR = 0.03
MIN_SHORTLIST, SHORTLIST_SHARE = 80, 0.08  # trials that are refined, and their number for each site
MAX_PASSES = 4
GOOD_MISFIT = 2.0


@dataclass(frozen=True, eq=False)
class Answer:
    change: Change
    sites: Sites
    fit: Fit
    fault_a: Complexes  # [trial, phase]
    residual: Complexes  # [probe], what the leading trial leaves unexplained
    whitener: Floats  # [part, part], for the errors of the leading trial

    @property
    def probability(self) -> Floats:
        """[trial]"""
        return np.asarray(softmax(self.fit.log_evidence))

    @property
    def misfit(self) -> float:
        """χ² for each real number measured: about 1 if the fault is real and the model as good as is assumed."""
        return float(self.fit.misfit.min()) / len(self.whitener)

    @property
    def unexplained(self) -> float:
        return float(np.linalg.norm(self.residual) / np.linalg.norm(self.change.relative))


class Search:
    def __init__(self, nominal: Circuit, sites: Sites, uncertainty: Uncertainty) -> None:
        self._sites, self._uncertainty = sites, uncertainty
        self._thevenin_ohm = sites.thevenin_ohm(nominal)

    def answer(self, change: Change) -> Answer:
        """Takes the grid model for a good one, unless no fault fits it then."""
        point = self._uncertainty.estimate(change)
        trials = self._shortlist(point, change)
        chosen, site = np.unique(trials.site, return_inverse=True)
        sites, trials = self._sites[chosen], replace(trials, site=site)
        signatures = Signatures(sites, sites.thevenin_ohm(point.circuit), point.circuit.voltage, point.transfer)
        answer = self._converge(point, change, signatures, trials, rough=False)
        return answer if answer.misfit < GOOD_MISFIT else self._converge(point, change, signatures, trials, rough=True)

    def _shortlist(self, point: OperatingPoint, change: Change) -> Trials:
        """Best first. Thévenin impedances take a solve for each node, so here they are those of the nominal grid."""
        everywhere = Signatures(self._sites, self._thevenin_ohm, point.circuit.voltage, point.transfer)
        size = np.abs(change.relative)
        weight = (change.variance + change.drift_rad**2 + (SCREENING_ERROR * (size + size.mean())) ** 2) ** -0.5
        trials, misfit = everywhere.screen(change.relative, weight)
        return trials[np.argsort(misfit)[: max(MIN_SHORTLIST, int(SHORTLIST_SHARE * len(self._sites.branch)))]]

    def _converge(
        self, point: OperatingPoint, change: Change, signatures: Signatures, trials: Trials, rough: bool
    ) -> Answer:
        """Solves the leading trial in full, and refits all by how the model errs for it, until it stays ahead."""
        best = 0
        for done in range(MAX_PASSES):
            short = signatures.sites.short(trials.site[best], trials.shape[best], trials.along[best], trials.ohm[best])
            predicted, covariance = self._uncertainty.predict(point, change, short, rough)
            whitener = solve_triangular(np.linalg.cholesky(covariance), np.eye(len(covariance)), lower=True).T
            # Signatures take loads for impedances. What that leaves out is much the same for nearby faults.
            linear = change.relative - predicted + signatures.relative(trials[np.array([best])])[0]
            fit = signatures.refine(trials, linear, whitener)
            trials, previous, best = fit.trials, best, int(fit.log_evidence.argmax())
            if done and best == previous:
                break
        fault_a = signatures.drawn_a(trials).reshape(-1, 2, 3).sum(axis=1)
        residual = linear - signatures.relative(trials[np.array([best])])[0]
        return Answer(change, signatures.sites, fit, fault_a, residual, whitener)
