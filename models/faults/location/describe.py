"""From the weights of sites to what an alert says."""

from dataclasses import dataclass, replace

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.faults.fault import Candidate, Fault
from nodewake.models.faults.location.search import Answer
from nodewake.models.faults.location.trials import Trial
from nodewake.models.faults.physics.grid import Grid
from nodewake.models.faults.physics.sites import SHAPES

MIN_CANDIDATES, LISTED_PROBABILITY = 3, 0.95


@dataclass(frozen=True, eq=False)
class Diagnosis:
    fault: Fault
    answer: Answer
    trial: Trial  # the fault as it is described, which need not be the best fit

    def explained_pu(self) -> Floats:
        """[every probe], the magnitudes that it would make them read. NaN for those that it was not fitted to."""
        change = self.answer.change
        explained_pu = np.full(len(change.steady_pu), np.nan)
        explained_pu[change.probes] = change.magnitudes_pu(self.answer.predict(self.trial))
        return explained_pu


def rank_places(grid: Grid, answer: Answer, log_weight: Floats) -> tuple[Ints, Floats]:
    """Places and their probabilities, likeliest first, from the weight of each site's halves [site, end]."""
    places, index = np.unique(grid.bus_place[answer.sites.buses].ravel(), return_inverse=True)
    total = np.full(len(places), -np.inf)
    np.logaddexp.at(total, index, log_weight.ravel())
    order = np.argsort(-total, kind="stable")
    return places[order], np.exp(total[order] - np.logaddexp.reduce(total))


def describe(grid: Grid, answer: Answer, log_weight: Floats, onset_us: int) -> Diagnosis:
    sites, fit, trials = answer.sites, answer.fit, answer.fit.trials
    places, probability = rank_places(grid, answer, log_weight)
    rounded = np.round(probability, 4)
    count = max(MIN_CANDIDATES, int(np.searchsorted(rounded.cumsum(), LISTED_PROBABILITY)) + 1)
    candidates = tuple(map(Candidate, (grid.buses[place] for place in places[:count]), rounded.tolist()))

    here = grid.bus_place[sites.buses] == places[0]  # [site, end]
    evidence = np.where(here[trials.site], fit.log_evidence, -np.inf).max(axis=1)  # [trial]
    best = evidence.argmax()
    trial = Trial(trials.site[best], trials.shape[best], *trials.values[best].tolist())
    shape, ohm = SHAPES[trial.shape], round(float(f"{trial.ohm:.3g}"), 3)
    fault = Fault(onset_us, candidates[0].bus, None, None, shape.fault_type, shape.phases, ohm, candidates)
    beside = here & sites.on_line[:, None]
    if not beside.any():
        return Diagnosis(fault, answer, trial)
    site = int(np.where(beside, log_weight, -np.inf).max(axis=1).argmax())
    along = float(fit.mean_along[np.where(trials.site == site, evidence, -np.inf).argmax()])
    line = grid.branches[sites.branch[site]]
    fault = replace(fault, line=line.name, distance_m=round(float(along * line.length_m), 1))
    has_phases = sites.allows[site, trial.shape]
    return Diagnosis(fault, answer, trial._replace(site=site, along=along) if has_phases else trial)
