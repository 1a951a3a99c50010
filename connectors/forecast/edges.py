"""Reads a network's edges: `from,to`, and optionally `distance` or `weight`."""

import logging
from pathlib import Path

import numpy as np

from nodewake.connectors.files.tables import Row, read_rows
from nodewake.models.errors import InputError, suggestion
from nodewake.models.forecast.graph import Graph
from nodewake.models.stream.snapshots import Layout

ENDS = ("from", "to")
MEASURES = ("distance", "weight")
NAMED_IN_WARNING = 5

log = logging.getLogger(__name__)


def read_edges(path: Path, layout: Layout) -> Graph:
    """The edges between the sensors of `layout`, joined by ID. Loops and edges of zero weight are left out."""
    rows = read_rows(path, ENDS)
    if not rows:
        raise InputError(f"{path} has no edges. Without an edges file, the graph is learned.")
    measure = _measure(path, rows[0])
    amount = np.array([_amount(row, measure) if measure else 1.0 for row in rows])
    source, target = (np.array([layout.sensor_index.get(row.cells[end], -1) for row in rows]) for end in ENDS)

    matched = (source >= 0) & (target >= 0)
    unknown = list(
        dict.fromkeys(row.cells[end] for row in rows for end in ENDS if row.cells[end] not in layout.sensor_index)
    )
    if not matched.any():
        hint = suggestion(unknown[0], layout.sensors) or f" The readings have sensors such as {layout.sensors[0]}."
        raise InputError(f"No edge of {path} joins two sensors that have readings: {unknown[0]} has none.{hint}")
    kept = matched & (source != target) & ((amount > 0) | (measure == "distance"))
    if not kept.any():
        raise InputError(f"Every edge of {path} between sensors that have readings is a loop or has a weight of 0.")
    if unknown:
        names = ", ".join(unknown[:NAMED_IN_WARNING]) + (", …" if len(unknown) > NAMED_IN_WARNING else "")
        log.warning(
            "Skipped %d of the %d edges in %s: there are no readings from %s", (~matched).sum(), len(rows), path, names
        )
    build = Graph.from_distances if measure == "distance" else Graph
    return build(source[kept], target[kept], amount[kept])


def _measure(path: Path, row: Row) -> str | None:
    named = [measure for measure in MEASURES if measure in row.cells]
    if len(named) > 1:
        raise InputError(f"{path} has both a distance and a weight column. Keep one.")
    others = [name for name in row.cells if name and name not in ENDS]
    if others and not named:
        hint = suggestion(others[0], MEASURES)
        log.warning(
            "%s has no distance or weight column, so its edges count alike: %s is not used.%s", path, others[0], hint
        )
    return named[0] if named else None


def _amount(row: Row, measure: str) -> float:
    amount = row.number(measure)
    if amount < 0:
        raise InputError(f"{row.place}: the {measure} {row.cells[measure]} is negative.")
    return amount
