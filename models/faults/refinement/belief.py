"""A Gaussian belief about the unknowns, from the equations of many faults."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from nodewake.models.arrays import Floats, Ints
from nodewake.models.faults.location.estimate import whitener

SCALING_STEPS, USUAL_SCALE, MAX_SCALE = 6, 0.2, 3.0
USUAL_MISFIT = 1.5  # χ² for each equation; a fault that fits worse counts for less
USUAL_SWAY = 4.0  # the same for its sway, which is about 1 if its label is right
JUDGING_STEPS, FAULTS_AT_ONCE = 3, 128


@dataclass(frozen=True, eq=False)
class Belief:
    mean: Floats  # [unknown]
    root: Floats  # [unknown, unknown]; the covariance is root @ root.T
    log_evidence: float = 0.0  # that the grid model is wrong at all, against that it is right

    @staticmethod
    def prior(unknowns: int) -> Belief:
        return Belief(np.zeros(unknowns), np.eye(unknowns))

    def draw(self, random: np.random.Generator) -> Floats:
        return np.asarray(self.mean + self.root @ random.standard_normal(len(self.mean)))


class Update:
    """Sums equations that are linear about a belief's mean. Its size does not grow beyond FAULTS_AT_ONCE of them.

    Whatever they seem to say of a move `unseen` [unknown] goes to one more unknown, the first, and is not believed.
    """

    def __init__(self, around: Belief, family: Ints, unseen: Floats) -> None:
        self._around, self._family, self._unseen = around, np.append(0, 1 + family), unseen
        self._sums: tuple[Floats, Floats] = np.zeros((len(self._family),) * 2), np.zeros(len(self._family))
        self._held: list[tuple[Floats, Floats]] = []  # slopes, and what they should make of the unknowns

    def add(self, slopes: Floats, residual: Floats) -> None:
        doubt = self._around.root.T @ slopes
        misfit = residual @ solve(np.eye(len(residual)) + doubt.T @ doubt, residual, assume_a="pos") / len(residual)
        scale = USUAL_MISFIT / max(misfit, USUAL_MISFIT)
        if len(self._held) == FAULTS_AT_ONCE:
            self._sums, self._held = self._judged(), []
        target = residual + self._around.mean @ slopes
        self._held.append((scale * np.vstack([self._unseen @ slopes, slopes]), scale * target))

    def belief(self) -> Belief:
        precision, pull = self._judged()
        full, alone = _solve(precision, pull, self._family), _solve(precision[:1, :1], pull[:1], self._family[:1])
        return Belief(full.mean[1:], full.root[1:, 1:], full.log_evidence - alone.log_evidence)

    def _judged(self) -> tuple[Floats, Floats]:
        """The sums, in which a fault counts for less if it alone would move the belief much too far.

        A fault that is put at a wrong place fits well enough, once the lines that lead there are made twice as long.
        """
        weights = np.ones(len(self._held))
        for _ in range(JUDGING_STEPS):
            belief = _solve(*self._summed(weights), self._family)
            sways = [_sway(belief, *one, weight) for one, weight in zip(self._held, weights, strict=True)]
            weights = (USUAL_SWAY / np.maximum(sways, USUAL_SWAY)) ** 2
        return self._summed(weights)

    def _summed(self, weights: Floats) -> tuple[Floats, Floats]:
        slopes, target = map(np.hstack, zip(*self._held, strict=True))
        scale = np.repeat(np.sqrt(weights), [len(own) for _, own in self._held])
        slopes *= scale
        return self._sums[0] + slopes @ slopes.T, self._sums[1] + slopes @ (scale * target)


def _solve(precision: Floats, pull: Floats, family: Ints) -> Belief:
    """How far each family of unknowns strays is estimated too, so that what is right stays as it is."""
    variance = np.ones(len(family))
    for _ in range(SCALING_STEPS):
        root = whitener(precision + np.diag(1 / variance))
        mean = root @ (pull @ root)
        log_evidence = pull @ mean / 2 + np.log(root.diagonal()).sum() - np.log(variance).sum() / 2
        # MacKay's rule, as if one more of each family had been found to be off by the usual.
        determined = 1 - np.sum(root**2, axis=1) / variance
        scale = (USUAL_SCALE**2 + np.bincount(family, mean**2)) / (1 + np.bincount(family, determined))
        variance = np.minimum(scale, MAX_SCALE**2)[family]
    return Belief(mean, root, float(log_evidence))


def _sway(belief: Belief, slopes: Floats, target: Floats, weight: float) -> float:
    """How far a fault would move what the others believe, as a χ² over the one to expect: Cook's distance, scaled.

    `belief` holds the fault with this weight, and it is taken out again along the axes of its leverage.
    """
    doubt = belief.root.T @ slopes
    leverage, axes = np.linalg.eigh(doubt.T @ doubt)
    others = 1 - weight * leverage
    residual, variance = (target - belief.mean @ slopes) @ axes / others, leverage / others
    followed = variance / (1 + variance)
    return float(followed @ (residual**2 / (1 + variance)) / (1 + followed.sum()))
