"""Points on the page, as complex numbers: east is real and north imaginary."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from nodewake.models.arrays import Complexes, Floats, Ints

Coordinates = Mapping[str, tuple[float, float]]  # east and north, by name, in any one unit

ASPECT = 1.6  # of the panel
DECIMALS = 5
KM_PER_DEGREE = 111.195
SHELF_WIDTHS = np.geomspace(0.8, 2, 12)  # tried, as shares of what would do if the parts left no room between them


def project(degrees: Coordinates) -> dict[str, tuple[float, float]]:
    """Longitudes and latitudes as kilometres, true to shape at their middle. 0°, 0° stands for unknown."""
    known = {name: point for name, point in degrees.items() if any(point)}
    if not known:
        return {}
    longitude, latitude = np.array(list(known.values())).T
    longitude = (longitude - longitude[0] + 180) % 360 - 180 + longitude[0]  # a network may span the date line
    east_km = longitude * KM_PER_DEGREE * np.cos(np.radians(np.median(latitude)))
    return dict(zip(known, zip(east_km.tolist(), (latitude * KM_PER_DEGREE).tolist(), strict=True), strict=True))


def adjacency(count: int, ends: Ints, length: Floats | None = None) -> sparse.csr_array:
    """[place, place], symmetric, from `ends` [link, 2]. Of parallel links the first counts, and loops do not."""
    low, high = np.sort(ends, axis=1).T
    kept = np.unique(low * count + high, return_index=True)[1]
    kept = kept[low[kept] != high[kept]]
    entries = np.ones(len(kept)) if length is None else length[kept]
    upper = sparse.csr_array((entries, (low[kept].astype(np.int32), high[kept].astype(np.int32))), (count, count))
    return upper + upper.T


def bounds(point: Complexes, part: Ints) -> tuple[Complexes, Complexes]:
    """[part], the south-west corner of each and its size."""
    order = np.argsort(part, kind="stable")
    starts = np.unique(part[order], return_index=True)[1]
    east, north = point.real[order], point.imag[order]
    low, high = (end.reduceat(east, starts) + 1j * end.reduceat(north, starts) for end in (np.minimum, np.maximum))
    return low, high - low


def pack(point: Complexes, part: Ints, gap: float) -> Complexes:
    """Moves the parts onto shelves that fill the panel, the tallest first."""
    corner, size = bounds(point, part)
    size += gap * (1 + 1j)
    order = np.lexsort((-size.real, -np.round(size.imag / gap)))
    widths = np.maximum(SHELF_WIDTHS * np.sqrt(ASPECT * size.real @ size.imag), size.real.max())
    tries = [_shelve(size[order], width) for width in np.unique(widths)]
    spans = [max((at + size[order]).real.max(), ASPECT * -at.imag.min()) for at in tries]
    corner[order] -= tries[np.argmin(spans)]
    return point - corner[part]


def _shelve(size: Complexes, width: float) -> Complexes:
    """[part], south-west corners, in rows from the origin down."""
    corner, reach, top, first = np.empty_like(size), np.append(0, size.real.cumsum()), 0.0, 0
    while first < len(size):
        stop = max(first + 1, int(reach.searchsorted(reach[first] + width, "right")) - 1)
        height = size.imag[first:stop]
        corner[first:stop] = reach[first:stop] - reach[first] + 1j * (top - (height.max() + height) / 2)
        top, first = top - height.max(), stop
    return corner


def framed(point: Complexes) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """East and north from 0, and up to 1 along the longer side."""
    axes = np.array([point.real - point.real.min(), point.imag - point.imag.min()])
    east, north = (axes / (axes.max() or 1)).round(DECIMALS).tolist()
    return tuple(east), tuple(north)
