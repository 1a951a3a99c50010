"""The inner loops over trial faults.

A fault with legs C and resistance R draws I = C (Cᵀ Z_ff C + R)⁻¹ Cᵀ V_f, and the probes change by −Z_sf I.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nodewake.models.arrays import Bools, Complexes, Floats, Ints
from nodewake.models.compiled import compiled
from nodewake.models.faults.physics.grid import GROUND

MIN_OHM, MAX_OHM = 1e-4, 1e4
BOLTED_OHM = 0.05  # above this, every decade of resistance is as likely as the next
MIN_SHARE = 0.05
MAX_STEPS, SETTLED_MISFIT, NUDGE = 8, 0.01, 1e-6
SHARE, OHM, ALONG = range(3)
PRIOR_STIFFNESS = (12.0, 0.25, 1e-3)  # what is known of each before any reading
# A trial's prediction is a sum of terms: the real and imaginary current at each tip, and the loads' answer.
LOADS, TARGET = 12, 13


class Trial(NamedTuple):
    site: int
    shape: int
    share: float
    ohm: float
    along: float


@dataclass(frozen=True, eq=False)
class Trials:
    site: Ints
    shape: Ints
    # [trial, SHARE | OHM | ALONG]: the share of the change that the sensors' filters passed, the resistance, and the
    # share of the site's length.
    values: Floats

    def __getitem__(self, chosen: Ints | Bools) -> Trials:
        return Trials(self.site[chosen], self.shape[chosen], self.values[chosen])


@compiled
def project(transfer: Complexes, nodes: Ints, weight: Floats, relative: Complexes) -> Complexes:
    """[bus, phase, phase + 1], the normal equations for the currents at each bus that would explain a change."""
    normal = np.zeros((len(nodes), 3, 4), np.complex128)
    for bus in range(len(nodes)):
        for phase in range(3):
            if nodes[bus, phase] != GROUND:
                own = transfer[nodes[bus, phase]]
                normal[bus, phase, 3] = -_inner(own, weight, relative)
                for other in range(phase + 1):
                    if nodes[bus, other] != GROUND:
                        normal[bus, phase, other] = _inner(own, weight, transfer[nodes[bus, other]])
                        normal[bus, other, phase] = np.conj(normal[bus, phase, other])
    return normal


@compiled
def screen(
    bus: Ints, legs: Floats, normal: Complexes, thevenin_ohm: Complexes, open_v: Complexes, whole: bool
) -> tuple[Floats, Floats]:
    """Trials' values in closed form, and their misfits up to a constant. `legs` is theirs, the rest their buses'."""
    values, misfit = np.zeros((len(bus), 3)), np.zeros(len(bus))
    fitted, grid, work = np.empty((3, 3, 4), np.complex128)
    for trial, at in enumerate(bus):
        _through(legs[trial], normal[at], normal[at, :, 3], fitted)
        _through(legs[trial], thevenin_ohm[at], open_v[at], grid)
        _solve(fitted, 1e-9 * (fitted[0, 0].real + fitted[1, 1].real) + 1e-30, work)
        # With the currents I that fit best, V = (Z I + R I) / share.
        ii = zz = zi = vi = vz = 1e-30
        for leg in range(3):
            current_a, across_v = work[leg, 3], grid[leg, 3]
            drop_v = grid[leg, 0] * work[0, 3] + grid[leg, 1] * work[1, 3] + grid[leg, 2] * work[2, 3]
            ii, zz, zi = ii + _dot(current_a, current_a), zz + _dot(drop_v, drop_v), zi + _dot(drop_v, current_a)
            vi, vz = vi + _dot(across_v, current_a), vz + _dot(across_v, drop_v)
        inverse = 1.0 if whole else min(max((vz * ii - vi * zi) / (zz * ii - zi * zi + 1e-30), 1), 1 / MIN_SHARE)
        values[trial, SHARE], values[trial, OHM] = 1 / inverse, min(max((vi / inverse - zi) / ii, MIN_OHM), MAX_OHM)
        _solve(grid, values[trial, OHM], work)
        for leg in range(3):
            predicted = fitted[leg, 0] * work[0, 3] + fitted[leg, 1] * work[1, 3] + fitted[leg, 2] * work[2, 3]
            misfit[trial] += _dot(work[leg, 3], predicted / inverse - 2 * fitted[leg, 3]) / inverse
    return values, misfit


@compiled
def inner_products(terms: Floats, term_of: Ints) -> Floats:
    """[site, term, term], of the rows of `terms` that `term_of` [site, term] picks. A negative index picks zeros."""
    products = np.zeros((len(term_of), TARGET + 1, TARGET + 1))
    for site in range(len(term_of)):
        for one in range(TARGET + 1):
            for other in range(one + 1):
                if term_of[site, one] >= 0 and term_of[site, other] >= 0:
                    left, right, total = terms[term_of[site, one]], terms[term_of[site, other]], 0.0
                    for part in range(len(left)):
                        total += left[part] * right[part]
                    products[site, one, other] = products[site, other, one] = total
    return products


@compiled
def refine(
    site: Ints, legs: Floats, values: Floats, free: Bools, thevenin_ohm: Complexes, open_v: Complexes, products: Floats
) -> tuple[Floats, Floats, Floats]:
    """Gauss-Newton steps in those `values` that are `free`, in place.

    Gives each trial's χ², the weights of its terms, and its normal equations [value, value + 1] made triangular.
    """
    misfits, weights, equations = np.empty(len(site)), np.empty((len(site), TARGET + 1)), np.empty((len(site), 3, 4))
    rows, move, moving = np.zeros((4, TARGET + 1)), np.zeros(3), np.zeros(3, np.bool_)
    work = np.empty((3, 3, 4), np.complex128)
    for trial, at in enumerate(site):
        value, normal = values[trial], equations[trial]
        for step in range(MAX_STEPS + 1):
            _linearise(legs[trial], thevenin_ohm[at], open_v[at], value, free[trial, ALONG], work, rows)
            misfits[trial] = _normal_equations(rows, products[at], normal)
            unit_ohm = value[OHM] + BOLTED_OHM
            low = MIN_SHARE - value[SHARE], max((MIN_OHM - value[OHM]) / unit_ohm, -0.8), -value[ALONG]
            high = 1 - value[SHARE], min((MAX_OHM - value[OHM]) / unit_ohm, 2.0), 1 - value[ALONG]
            for one in range(3):
                room = high[one] if normal[one, 3] > 0 else -low[one]
                moving[one] = free[trial, one] and room > 1e-12
                for later in range(one + 1, 3 if moving[one] else 0):
                    for column in range(one + 1, 4):
                        normal[later, column] -= normal[one, later] / normal[one, one] * normal[one, column]
            gain = 0.0
            for one in range(2, -1, -1):
                pull = normal[one, 3]
                for later in range(one + 1, 3):
                    pull -= normal[one, later] * move[later]
                move[one] = min(max(pull / normal[one, one], low[one]), high[one]) if moving[one] else 0.0
                gain += abs(move[one] * normal[one, 3])
            if step == MAX_STEPS or gain < SETTLED_MISFIT * (1 + misfits[trial] / len(rows[0]) ** 2):
                break
            move[OHM] *= unit_ohm
            value += move
        weights[trial] = rows[SHARE]
    return misfits, weights, equations


@compiled
def _linearise(
    legs: Floats, thevenin_ohm: Complexes, open_v: Complexes, value: Floats, slides: bool, work: Complexes, rows: Floats
) -> None:
    """`rows` gets the weights of the terms in the prediction's slope by each value, and then in the residual."""
    share, ohm, along = value[SHARE], value[OHM], value[ALONG]
    draw(legs, thevenin_ohm, open_v, ohm, along, work, rows[SHARE])
    draw(legs, thevenin_ohm, open_v, ohm + NUDGE * (ohm + BOLTED_OHM), along, work, rows[OHM])
    if slides:
        draw(legs, thevenin_ohm, open_v, ohm, along + NUDGE, work, rows[ALONG])
    for term in range(TARGET):
        rows[OHM, term] = share * (rows[OHM, term] - rows[SHARE, term]) / NUDGE
        rows[ALONG, term] = share * (rows[ALONG, term] - rows[SHARE, term]) / NUDGE if slides else 0.0
        rows[3, term] = -share * rows[SHARE, term]
    rows[3, TARGET] = 1


@compiled
def _normal_equations(rows: Floats, products: Floats, normal: Floats) -> float:
    """Fills the upper triangle, and gives χ²."""
    normal[:], misfit = 0, 0.0
    for term in range(TARGET + 1):
        if products[term, term] == 0:
            continue
        for one in range(4):
            total = 0.0
            for other in range(TARGET + 1):
                total += products[term, other] * rows[one, other]
            for earlier in range(min(one + 1, 3)):
                normal[earlier, one] += rows[earlier, term] * total
        misfit += rows[3, term] * total
    for one in range(3):
        normal[one, one] = abs(normal[one, one]) + PRIOR_STIFFNESS[one]
    return max(misfit, 0.0)


@compiled
def draw(
    legs: Floats, thevenin_ohm: Complexes, open_v: Complexes, ohm: float, along: float, work: Complexes, weights: Floats
) -> None:
    """The weights of the terms for one fault."""
    near, here = 1 - along, work[0]
    for phase in range(3):
        here[phase, 3] = near * open_v[0, phase] + along * open_v[1, phase]
        for other in range(3):
            here[phase, other] = (
                near * (near * thevenin_ohm[0, phase, other] + along * thevenin_ohm[1, phase, other])
                + along * along * thevenin_ohm[2, phase, other]
            )
    _through(legs, here, here[:, 3], work[1])
    _solve(work[1], ohm, work[2])
    for phase in range(3):
        current_a = legs[phase, 0] * work[2, 0, 3] + legs[phase, 1] * work[2, 1, 3] + legs[phase, 2] * work[2, 2, 3]
        weights[2 * phase], weights[2 * phase + 1] = near * current_a.real, near * current_a.imag
        weights[2 * phase + 6], weights[2 * phase + 7] = along * current_a.real, along * current_a.imag
    weights[LOADS] = 1


@compiled
def _through(legs: Floats, matrix: Complexes, vector: Complexes, system: Complexes) -> None:
    """system = [Cᵀ matrix C | Cᵀ vector]"""
    system[:] = 0
    for phase in range(3):
        for leg in range(3):
            if legs[phase, leg] != 0:
                system[leg, 3] += legs[phase, leg] * vector[phase]
                for other in range(3):
                    for column in range(3):
                        if legs[other, column] != 0:
                            system[leg, column] += legs[phase, leg] * legs[other, column] * matrix[phase, other]


@compiled
def _solve(system: Complexes, diagonal: float, work: Complexes) -> None:
    """Solves [matrix + diagonal | vector] into the last column of `work`."""
    for row in range(3):
        for column in range(4):
            work[row, column] = system[row, column] + (diagonal if row == column else 0)
    for pivot in range(3):
        inverse = np.conj(work[pivot, pivot]) * (1 / (_dot(work[pivot, pivot], work[pivot, pivot]) + 1e-300))
        for column in range(pivot + 1, 4):
            work[pivot, column] *= inverse
            for row in range(3):
                if row != pivot:
                    work[row, column] -= work[row, pivot] * work[pivot, column]


@compiled
def _inner(left: Complexes, weight: Floats, right: Complexes) -> complex:
    real = imag = 0.0
    for probe in range(len(weight)):
        product = np.conj(left[probe]) * right[probe]
        real, imag = real + weight[probe] * product.real, imag + weight[probe] * product.imag
    return complex(real, imag)


@compiled
def _dot(left: complex, right: complex) -> float:
    return left.real * right.real + left.imag * right.imag
