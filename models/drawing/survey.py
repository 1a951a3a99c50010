"""Puts places where the user's coordinates say, and the rest beside their neighbours."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra, laplacian
from scipy.sparse.linalg import splu

from nodewake.models.arrays import Bools, Complexes, Ints
from nodewake.models.drawing.plane import Coordinates, pack

MIN_KNOWN = 0.2  # of the places; a feeder whose services have no coordinates has them for a third to a half
STEP = 0.4  # from a place to one that hangs from it, as a share of the usual distance between places
FAN_RAD = 0.7
GOLDEN_RAD = np.pi * (3 - 5**0.5)
NEAR = 3  # times the size of the network
GAP = 2.0  # between parts that are laid out, in links

LayOut = Callable[[Ints, Ints], Complexes]  # from some whole parts' places and their parts' numbers, counted from 0


def arrange(
    places: Sequence[str], coordinates: Coordinates, graph: sparse.csr_array, lay_out: LayOut
) -> tuple[Complexes, bool]:
    """[place], and whether the coordinates were of use. Parts that have none are laid out and packed."""
    point = np.array([complex(*coordinates.get(place, (np.nan, np.nan))) for place in places])
    known = _credible(point)
    part = connected_components(graph, directed=False)[1]
    adrift = np.flatnonzero(~np.isin(part, part[known]))
    if len(adrift):
        own = np.unique(part[adrift], return_inverse=True)[1]
        point[adrift] = pack(lay_out(adrift, own), own, GAP)
    if not known.any():
        return point, False

    east, north = point.real[known], point.imag[known]
    extent = max(np.ptp(east), np.ptp(north))
    spacing = extent / np.sqrt(known.sum()) / 2
    anchored = np.setdiff1d(np.arange(len(point)), adrift)
    point[anchored] = _filled(point[anchored], known[anchored], graph[anchored][:, anchored], STEP * spacing)
    point[anchored] += STEP * spacing / 4 * _unstacked(point[anchored])
    if len(adrift):
        aside = point[adrift] * min(spacing / GAP, extent / 2 / np.abs(point[adrift]).max())
        point[adrift] = aside + complex(point.real[anchored].max() + 2 * spacing, north.max())
    return point, True


def _credible(point: Complexes) -> Bools:
    """Exports write 0, 0 for unknown. It is believed of one place alone, in or near the rest."""
    known: Bools = np.isfinite(point) & (point != 0)
    if known.any() and (point == 0).sum() == 1:
        east, north = point.real[known], point.imag[known]
        if np.abs(point[known]).min() <= NEAR * max(np.ptp(east), np.ptp(north)):
            known |= point == 0
    return known & (len(np.unique(point[known])) >= max(2, MIN_KNOWN * len(point)))


def _unstacked(point: Complexes) -> Complexes:
    """[place], steps along a spiral for those that share a position, so that none hides another."""
    order = np.argsort(point, kind="stable")
    beneath = np.empty(len(point))
    beneath[order] = np.arange(len(point)) - point[order].searchsorted(point[order])
    return np.asarray(np.sqrt(beneath) * np.exp(1j * GOLDEN_RAD * beneath))


def _filled(point: Complexes, known: Bools, graph: sparse.csr_array, step: float) -> Complexes:
    """A place between known ones goes to the mean of its neighbours. Those that this piles up fan out from there."""
    if known.all():
        return point
    springs = sparse.csr_array(laplacian(graph.sign()))
    origin = point[known][0]
    point = np.where(known, point - origin, 0)
    point[~known] = splu(springs[~known][:, ~known].tocsc().astype(complex)).solve(-(springs @ point)[~known])

    hops, parent, _ = dijkstra(graph, True, np.flatnonzero(known), True, unweighted=True, min_only=True)
    piled = np.flatnonzero(~known & (np.abs(point - point[parent.clip(0)]) < step / 1000))
    # The first leaves at a right angle to the link from there to some neighbour.
    links = graph.tocoo()
    along = point[links.col] - point[links.row]
    heading, real = np.full(len(point), np.pi / 2), np.abs(along) >= step / 1000
    heading[links.row[real]] += np.angle(along[real])
    siblings, hanging = Counter[int](), set(piled.tolist())
    for place in piled[np.argsort(hops[piled], kind="stable")].tolist():
        above = int(parent[place])
        turns, side = divmod(siblings[above], 2)
        siblings[above] += 1
        turn = FAN_RAD * (turns + side) * (-1) ** side if above in hanging else FAN_RAD * turns + np.pi * side
        heading[place] = heading[above] + turn
        point[place] = point[above] + step * np.exp(1j * heading[place])
    return np.asarray(point + origin)
