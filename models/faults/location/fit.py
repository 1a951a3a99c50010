"""Fits a shortlist of trial faults to one change, and weighs each by its evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodewake.models.arrays import Complexes, Floats, Ints
from nodewake.models.faults.detection.change import Change
from nodewake.models.faults.location.effects import Flow, as_real
from nodewake.models.faults.location.estimate import OperatingPoint
from nodewake.models.faults.location.trials import ALONG, LOADS, OHM, SHARE, Trial, Trials, draw, inner_products, refine
from nodewake.models.faults.physics.circuit import NO_TERMINAL, Faulted
from nodewake.models.faults.physics.grid import GROUND
from nodewake.models.faults.physics.probes import Probes
from nodewake.models.faults.physics.sites import LEGS, SHAPES, Sites

POINTS = (np.arange(64) + 0.5) / 64  # along a line, over which its likelihood is summed
HALVES = np.column_stack([POINTS < 0.5, POINTS > 0.5]) / len(POINTS)
SHAPE_PRIOR = np.array([shape.prior for shape in SHAPES])


@dataclass(frozen=True, eq=False)
class Fit:
    trials: Trials
    misfit: Floats  # [trial], χ²
    fault_a: Complexes  # [trial, tip]
    stiffness: Floats  # [trial, value], the precision of each value, were the later ones known
    log_evidence: Floats  # [trial, end], the posterior of the half of the site at each end, up to a constant
    mean_along: Floats  # [trial]

    @cached_property
    def probability(self) -> Floats:
        """[trial]"""
        weight = np.exp(self.log_evidence - self.log_evidence.max()).sum(axis=1)
        return np.asarray(weight / weight.sum())

    @cached_property
    def leader(self) -> int:
        return int(self.probability.argmax())


@dataclass(frozen=True, eq=False)
class Solved:
    """One trial solved in full. Other trials borrow its loads' excess currents, and so are linear."""

    flow: Flow
    faulted: Faulted
    relative: Complexes  # [every probe]
    by_loads: Complexes  # [every probe], the part of it that those currents make


class Fitter:
    def __init__(self, probes: Probes, point: OperatingPoint, change: Change, sites: Sites) -> None:
        self._probes, self._point, self._change, self.sites = probes, point, change, sites
        self._thevenin_ohm = sites.thevenin_ohm(point.impedance_ohm)
        self._rows = np.where(sites.terminals == NO_TERMINAL, sites.nodes, probes.row[sites.terminals]).reshape(-1, 6)

        tips = np.where(sites.on_line[:, None] | (np.arange(6) < 3), self._rows, GROUND)
        rows = np.unique(tips[tips != GROUND])
        drawing = -point.flow.transfer[rows][:, change.probes]
        self._currents = as_real(drawing[:, None] * np.array([[1], [1j]])).reshape(2 * len(rows), -1)
        term = 2 * np.searchsorted(rows, tips)[..., None] + [0, 1]
        self._term_of = np.where(tips[..., None] == GROUND, -1, term).reshape(-1, LOADS)

    def solve(self, trials: Trials, trial: int, like: Solved | None = None) -> Solved:
        point, site, (_, ohm, along) = self._point, trials.site[trial], trials.values[trial]
        circuit = point.flow.circuit
        faulted = circuit.faulted(
            self.sites.short(site, trials.shape[trial], along, ohm), like.faulted.voltage if like else None
        )
        relative = point.scale * (self._probes.faulted_pu(circuit, faulted) - point.steady_pu)
        by_loads = point.scale * (self._probes.phasors_pu(circuit, faulted.open_v) - point.steady_pu)
        return Solved(Flow(circuit, point.flow.transfer, faulted, self._rows[site]), faulted, relative, by_loads)

    def fit(self, trials: Trials, whitener: Floats, solved: Sequence[Solved], borrowed: Ints) -> Fit:
        """`whitener` is [part, part] or its diagonal, and `borrowed` [site] picks each site's loads from `solved`."""
        change, sites = self._change, self.sites
        others = as_real(np.stack([*(one.by_loads[change.probes] for one in solved), change.relative]))
        terms = np.vstack([self._currents, others])
        terms = terms * whitener if whitener.ndim == 1 else terms @ whitener
        term_of = np.column_stack([self._term_of, len(self._currents) + borrowed, np.full(len(sites), len(terms) - 1)])
        open_v = np.stack([one.faulted.open_v[sites.nodes] for one in solved])[borrowed, np.arange(len(sites))]

        trials = Trials(trials.site, trials.shape, trials.values.copy())
        free = np.ones(trials.values.shape, bool)
        free[:, SHARE], free[:, ALONG] = not change.whole, sites.on_line[trials.site]
        products = inner_products(terms, term_of)
        misfit, weights, equations = refine(
            trials.site, LEGS[trials.shape], trials.values, free, self._thevenin_ohm, open_v, products
        )
        stiffness = np.maximum(equations.diagonal(axis1=1, axis2=2), 1e-3)

        # A best fit far worse than expected shows that the errors are larger than was allowed for.
        scale = max(1.0, misfit.min() / len(whitener))
        blur = np.minimum(1, len(POINTS) ** 2 * scale / stiffness[:, ALONG])  # widens a peak narrower than POINTS
        offset = POINTS - trials.values[:, ALONG, None]
        profile = (blur / scale)[:, None] * offset * (equations[:, ALONG, 3:] - stiffness[:, ALONG, None] * offset / 2)
        peak = profile.max(axis=1)
        density = np.exp(np.maximum(profile - peak[:, None], -100))
        volume = blur / stiffness[:, OHM] / (1 if change.whole else stiffness[:, SHARE])
        prior = sites.prior[trials.site] * SHAPE_PRIOR[trials.shape] * np.sqrt(volume)
        log_evidence = (np.log(prior) + peak - misfit / (2 * scale))[:, None] + np.log(density @ HALVES)
        fault_a = np.ascontiguousarray(weights[:, :LOADS]).view(complex)
        return Fit(trials, misfit, fault_a, stiffness, log_evidence, density @ POINTS / density.sum(axis=1))

    def residual(self, fit: Fit, solved: Solved) -> Complexes:
        """[probe], what the leader leaves unexplained, with the loads of `solved`."""
        site, share = fit.trials.site[fit.leader], fit.trials.values[fit.leader, SHARE]
        return np.asarray(self._change.relative - share * self._effect(site, fit.fault_a[fit.leader], solved))

    def predict(self, trial: Trial, solved: Solved) -> Complexes:
        """[probe], the change that any one trial makes, with the loads of `solved`."""
        thevenin_ohm, open_v = self._thevenin_ohm[trial.site], solved.faulted.open_v[self.sites.nodes[trial.site]]
        work, weights = np.empty((3, 3, 4), complex), np.empty(LOADS + 1)
        draw(LEGS[trial.shape], thevenin_ohm, open_v, trial.ohm, trial.along, work, weights)
        return trial.share * self._effect(trial.site, weights[:LOADS].view(complex), solved)

    def _effect(self, site: int, fault_a: Complexes, solved: Solved) -> Complexes:
        drawing = -self._point.flow.transfer[self._rows[site]]
        return np.asarray((fault_a @ drawing + solved.by_loads)[self._change.probes])
