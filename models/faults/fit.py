"""Fits many trial faults to one change of the voltages, with the loads taken as impedances.

A fault with legs C and resistance R draws I = C (Cᵀ Z_ff C + R)⁻¹ Cᵀ V_f, and the probes change by −Z_sf I.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, softmax

from nodewake.models.arrays import Complexes, Floats, Ints
from nodewake.models.faults.grid import with_ground
from nodewake.models.faults.sites import AT_BUS, LEGS, SHAPES, Sites
from nodewake.models.faults.uncertainty import as_real

MIN_OHM, MAX_OHM = 1e-4, 1e4
BOLTED_OHM = 0.05  # above this, every decade of resistance is as likely as the next
STEPS = 4
NUDGE = 1e-5
POINTS = (np.arange(64) + 0.5) / 64  # along a line, over which its likelihood is summed
SHAPE_PRIOR = np.array([shape.prior for shape in SHAPES])


@dataclass(frozen=True, eq=False)
class Trials:
    site: Ints
    shape: Ints
    along: Floats  # the share of the site's length
    ohm: Floats

    def __getitem__(self, chosen: Ints) -> Trials:
        return Trials(*(column[chosen] for column in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Fit:
    trials: Trials
    misfit: Floats  # [trial], χ²
    log_evidence: Floats  # [trial], the posterior over all resistances and points of the site, up to a constant
    far_share: Floats  # [trial], the part of it that is nearer to the site's second bus
    mean_along: Floats  # [trial]


class Signatures:
    """What faults at some sites would do to some probes."""

    def __init__(self, sites: Sites, thevenin_ohm: Complexes, voltage: Complexes, transfer: Complexes) -> None:
        self.sites, self._thevenin_ohm = sites, thevenin_ohm
        self._voltage = with_ground(voltage)[sites.nodes]  # [site, end, phase]
        self._transfer = with_ground(transfer)  # [node, probe]

    def drawn_a(self, trials: Trials) -> Complexes:
        """[trial, end × phase]"""
        impedance_ohm, across_v = self._seen_by_legs(trials)
        current_a = LEGS[trials.shape] @ np.linalg.solve(
            impedance_ohm + trials.ohm[:, None, None] * np.eye(3), across_v
        )
        along = trials.along[:, None]
        return np.hstack([(1 - along) * current_a[..., 0], along * current_a[..., 0]])

    def relative(self, trials: Trials) -> Complexes:
        """[trial, probe]"""
        transfer = self._transfer[self.sites.nodes[trials.site].reshape(-1, 6)]
        relative: Complexes = -(self.drawn_a(trials)[:, None] @ transfer)[:, 0]
        return relative

    def screen(self, relative: Complexes, weight: Floats) -> tuple[Trials, Floats]:
        """Every shape at the middle of every site, with a resistance in closed form, and its misfit."""
        site, shape = np.nonzero(self.sites.allows)
        transfer: Complexes = self._transfer * weight
        transfer = (transfer[self.sites.nodes[:, 0]] + transfer[self.sites.nodes[:, 1]]) / -2
        legs, target = LEGS[shape], relative * weight
        gram = legs.mT @ (transfer.conj() @ transfer.mT)[site] @ legs
        match = legs.mT @ (transfer.conj() @ target)[site, :, None]

        trials = Trials(site, shape, np.full(len(site), 0.5), np.zeros(len(site)))
        impedance_ohm, across_v = self._seen_by_legs(trials)
        ridge = 1e-9 * np.abs(gram).max(axis=(1, 2), keepdims=True) + 1e-30
        free_a = np.linalg.solve(gram + ridge * np.eye(3), match)
        ohm = _dot(free_a, across_v - impedance_ohm @ free_a) / (_dot(free_a, free_a) + 1e-30)
        trials = replace(trials, ohm=np.clip(ohm, MIN_OHM, MAX_OHM))
        current_a = np.linalg.solve(impedance_ohm + trials.ohm[:, None, None] * np.eye(3), across_v)
        return trials, np.sum(np.abs(target) ** 2) + _dot(current_a, gram @ current_a - 2 * match)

    def refine(self, trials: Trials, relative: Complexes, whitener: Floats) -> Fit:
        """Gauss-Newton steps in resistance and position, for errors that `whitener` [part, part] makes standard."""
        nodes, index = np.unique(self.sites.nodes[trials.site].ravel(), return_inverse=True)
        basis = as_real(-self._transfer[nodes, None] * np.array([[1], [1j]])).reshape(2 * len(nodes), -1) @ whitener
        basis = basis.reshape(len(nodes), 2, -1)[index].reshape(len(trials.site), 12, -1)
        target = as_real(relative) @ whitener
        on_line = self.sites.branch[trials.site] != AT_BUS

        for step in range(STEPS + 1):
            unit_ohm = trials.ohm + BOLTED_OHM
            drawn = as_real(self.drawn_a(trials))
            nudged = replace(trials, ohm=trials.ohm + NUDGE * unit_ohm), replace(trials, along=trials.along + NUDGE)
            slopes = np.stack([as_real(self.drawn_a(moved)) - drawn for moved in nudged], axis=1) / NUDGE
            slopes[:, 1] *= on_line[:, None]
            slopes, residual = slopes @ basis, target - (drawn[:, None] @ basis)[:, 0]
            pull_ohm, pull_along = (slopes @ residual[..., None])[..., 0].T
            (stiff_ohm, coupling), (_, stiff_along) = (slopes @ slopes.mT).transpose(1, 2, 0)
            stiff_ohm = stiff_ohm + 0.25
            # The resistance follows the position, unless it is already as low as it can be.
            follows = np.where((trials.ohm <= MIN_OHM) & (pull_ohm < 0), 0, coupling / stiff_ohm)
            pull_along, stiff_along = (
                pull_along - follows * pull_ohm,
                np.maximum(stiff_along - follows * coupling, 1e-3),
            )
            if step < STEPS:
                along = np.clip(trials.along + pull_along / stiff_along, 0, 1)
                move = np.clip((pull_ohm - coupling * (along - trials.along)) / stiff_ohm, -0.8, 2)
                trials = replace(trials, along=along, ohm=np.clip(trials.ohm + move * unit_ohm, MIN_OHM, MAX_OHM))

        misfit = np.sum(residual**2, axis=1)
        # A best fit far worse than expected shows that the errors are larger than was allowed for.
        scale = max(1.0, misfit.min() / len(target))
        blur = np.minimum(1, len(POINTS) ** 2 * scale / stiff_along)  # widens a peak that would fall between POINTS
        offset = POINTS - trials.along[:, None]
        profile = (blur / scale)[:, None] * (pull_along[:, None] * offset - stiff_along[:, None] * offset**2 / 2)
        log_evidence = (
            np.log(self.sites.prior[trials.site] * SHAPE_PRIOR[trials.shape] * np.sqrt(blur / stiff_ohm))
            + logsumexp(profile, axis=1)
            - misfit / (2 * scale)
        )
        density = softmax(profile, axis=1)
        return Fit(trials, misfit, log_evidence, density @ (POINTS > 0.5), density @ POINTS)

    def _seen_by_legs(self, trials: Trials) -> tuple[Complexes, Complexes]:
        """The grid's impedance [trial, leg, leg] and its voltage [trial, leg, 1]."""
        legs, along = LEGS[trials.shape], trials.along[:, None, None]
        near, mutual, far = self._thevenin_ohm[trials.site].swapaxes(0, 1)
        first, second = self._voltage[trials.site, :, :, None].swapaxes(0, 1)
        impedance_ohm = (1 - along) ** 2 * near + along * (1 - along) * mutual + along**2 * far
        return legs.mT @ impedance_ohm @ legs, legs.mT @ ((1 - along) * first + along * second)


def _dot(left: Complexes, right: Complexes) -> Floats:
    return np.asarray(np.sum((left.conj() * right).real, axis=(1, 2)))
