"""Lays a network out so that distances on the page are those along its links.

Pivot MDS (Brandes and Pich) gives the overall shape, and the sparse stress model (Ortmann, Klimenta and Brandes) the
detail. Each place is measured only against its neighbours and a few pivots, and all connected parts go at once.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from nodewake.models.arrays import Complexes, Floats, Ints

PIVOTS = (16, 64)  # the fewest and the most
PIVOT_TERMS = 200_000
ROUNDS = (30, 200)
TERM_ROUNDS = 15_000_000
MOMENTUM = 0.85
NEAR_HOPS = 3
NEAR_TERMS = 12  # for each place


def stress_layout(graph: sparse.csr_array, part: Ints) -> Complexes:
    """[place], from the lengths of links, which should be about 1. Each part lies along the east-west axis."""
    count = len(part)
    pivots = int(min(np.clip(PIVOT_TERMS // count, *PIVOTS), np.bincount(part).max()))
    pivot, distance = _pivots(graph, part, pivots)
    point = _pivot_mds(distance, part)
    # Places that the pivots cannot tell apart would otherwise never separate.
    point += 0.1 * np.exp(2j * np.pi * np.random.default_rng(0).random(count))
    return _levelled(_relaxed(point, pivot, distance, _near(graph)), part)


def _pivots(graph: sparse.csr_array, part: Ints, count: int) -> tuple[Ints, Floats]:
    """[pivot, place], the pivots of each place's part and how far they are. Each is the farthest from those before."""
    pivots, distances, nearest = [], [], np.full(len(part), np.inf)
    for _ in range(count):
        farthest, chosen = np.zeros(part.max() + 1), np.zeros(part.max() + 1, int)
        np.maximum.at(farthest, part, nearest)
        candidates = np.flatnonzero(nearest == farthest[part])
        np.maximum.at(chosen, part[candidates], candidates)
        pivots.append(chosen[part])
        distances.append(dijkstra(graph, indices=chosen, min_only=True))
        nearest = np.minimum(nearest, distances[-1])
    return np.array(pivots), np.array(distances)


def _pivot_mds(distance: Floats, part: Ints) -> Complexes:
    point, size, by_part = np.zeros(len(part), complex), np.bincount(part)[part], np.argsort(part, kind="stable")
    for own in np.unique(size[size > 1]):
        places = by_part[size[by_part] == own].reshape(-1, own)  # [part, place], of all parts of one size
        far = distance[:own, places].transpose(1, 2, 0)  # [part, place, pivot]
        centred = far**2 - (far**2).mean(axis=1, keepdims=True)
        centred -= centred.mean(axis=2, keepdims=True)
        spread, axes = np.linalg.eigh(centred.mT @ centred)
        axes = axes[..., -2:] * np.where(axes[:, :1, -2:] < 0, -1, 1)  # LAPACK's signs vary by machine
        flat = centred @ (axes / np.maximum(spread[:, None, -2:], 1e-9) ** 0.25) @ np.array([1j, 1])
        first = np.take_along_axis(flat, far[..., :1].argmin(axis=1), axis=1)
        point[places] = flat * (far[..., 0].sum(axis=1) / np.abs(flat - first).sum(axis=1))[:, None]
    return point


def _near(graph: sparse.csr_array) -> sparse.coo_array:
    """[place, place], the distances within a few links. It goes no further where a hub would make them too many."""
    links, count = graph.tocoo(), graph.shape[0]
    start, end, length = links.row.astype(int), links.col, links.data
    for _ in range(NEAR_HOPS - 1):
        degree = np.diff(graph.indptr)[end]
        if degree.sum() > max(NEAR_TERMS * count, PIVOT_TERMS):
            break
        onward = graph[end].tocoo()
        start, end = np.append(start, start[onward.row]), np.append(end, onward.col)
        length = np.append(length, length[onward.row] + onward.data)
        order = np.argsort(length, kind="stable")
        kept = order[np.unique((start * count + end)[order], return_index=True)[1]]
        kept = kept[start[kept] != end[kept]]
        start, end, length = start[kept], end[kept], length[kept]
    return sparse.coo_array((length, (start, end)), graph.shape)


def _relaxed(point: Complexes, pivot: Ints, distance: Floats, near: sparse.coo_array) -> Complexes:
    """Moves each place, again and again, to the weighted mean of where its terms would have it."""
    count = len(point)
    # A pivot pulls for about half of the places that are nearest to it.
    region = np.bincount(pivot[distance.argmin(axis=0), np.arange(count)], minlength=count)[pivot]
    far = distance > 0
    start = np.append(np.nonzero(far)[1], near.row)
    end, length = np.append(pivot[far], near.col), np.append(distance[far], near.data).astype(np.float32)
    weight = np.append(np.clip(distance[far] / 2, 1, np.maximum(region[far] / 2, 1)), np.ones(near.nnz)) / length**2
    share = (weight / np.bincount(start, weight)[start]).astype(np.complex64)
    mean = sparse.csr_array((share, (start, np.arange(len(start)))), (count, len(start)))
    point, step = point.astype(np.complex64), np.zeros(count, np.complex64)
    for _ in range(np.clip(TERM_ROUNDS // (len(start) + 1), *ROUNDS)):
        apart = point.take(start) - point.take(end)
        apart *= length / (np.abs(apart) + 1e-6) - 1
        step = MOMENTUM * step + mean @ apart
        point += step
    return point.astype(complex)


def _levelled(point: Complexes, part: Ints) -> Complexes:
    """Turns each part about its centre until its long axis is level."""
    total = sparse.csr_array((np.ones(len(part)), (part, np.arange(len(part)))))
    point = point - (total @ point / np.bincount(part))[part]
    return np.asarray(point * np.exp(-0.5j * np.angle(total @ point**2))[part])
