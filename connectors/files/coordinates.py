"""Reads where sensors or buses are: `sensor` or `bus`, and either `x,y` or `lon,lat`; or OpenDSS's list of buses."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.files.header import find_header
from nodewake.connectors.files.tables import Row, read_rows
from nodewake.models.drawing.plane import project
from nodewake.models.errors import InputError, suggestion

KEYS = ("sensor", "bus")
LONGITUDES, LATITUDES = ("lon", "longitude", "lng", "long"), ("lat", "latitude")
NAMED_IN_WARNING = 5
_NUMBER = r"[\s,]+([-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?)"
BUSCOORDS_LINE = re.compile(rf"""["']?([^\s,;"']+)["']?{_NUMBER}{_NUMBER}[\s,]*""")
BUSCOORDS_COMMENT = re.compile(r"/\*.*?\*/|(?:!|//|\x1a)[^\n]*", re.DOTALL)

log = logging.getLogger(__name__)


def read_coordinates(path: Path, names: Sequence[str], of_grid: bool = False) -> dict[str, tuple[float, float]]:
    """East and north of those of `names` that the file places; degrees come back as kilometres.

    A name matches in another case too, as a bus does in OpenDSS. A row without either number places nothing.
    Only a grid's file may lack a header: OpenDSS says which number is which, and road sensors come in either order.
    """
    rows = (of_grid and _buscoords(path)) or _rows(path)
    east, north = _axes(path, rows[0])
    spelling = {name.lower(): name for name in names} | {name: name for name in names}

    def named(row: Row, key: str) -> str | None:
        return spelling.get(row.cells[key], spelling.get(row.cells[key].lower()))

    # A grid's sensors file has both columns.
    key = max((key for key in KEYS if key in rows[0].cells), key=lambda key: sum(bool(named(r, key)) for r in rows))
    points: dict[str, tuple[float, float]] = {}
    unknown: dict[str, None] = {}
    for row in rows:
        if (name := named(row, key)) is None:
            unknown[row.cells[key]] = None
        elif row.cells[east] or row.cells[north]:
            point = (row.number(east), row.number(north)) if east == "x" else _degrees(row, east, north)
            if points.setdefault(name, point) != point:
                raise InputError(f"{row.place}: {key} {name} is listed twice, at different positions.")

    first = rows[0].cells[key]
    if not any(named(row, key) for row in rows):
        hint = suggestion(first, names) or f" It has names such as {names[0]}."
        raise InputError(f"No {key} in {path} is in the network: {first} is not.{hint}")
    if not points:
        raise InputError(f"{path} has no coordinates for the network: {east} and {north} are empty.")
    if unknown:
        listed = ", ".join(list(unknown)[:NAMED_IN_WARNING]) + (", …" if len(unknown) > NAMED_IN_WARNING else "")
        log.warning("Skipped %d of the names in %s: the network has no %s", len(unknown), path, listed)
    return points if east == "x" else project(points)


def _buscoords(path: Path) -> list[Row]:
    """Empty unless it starts with a bus, x and y. As in OpenDSS, comments may hold any bytes, and the last row wins."""
    with blaming(path):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    text = BUSCOORDS_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    rows = {}
    for number, line in enumerate(text.split("\n"), 1):
        if found := BUSCOORDS_LINE.fullmatch(line.strip()):
            cells = dict(zip(("bus", "x", "y"), found.groups(), strict=True))
            rows[found[1].lower()] = Row(f"{path}, line {number}", cells, decimal_comma=False)
        elif line.strip(" \t,"):
            if rows:
                raise InputError(f"{path}, line {number}: {line[:100]!r} is not a bus, its x and its y.")
            break
    return list(rows.values())


def _rows(path: Path) -> list[Row]:
    try:
        find_header(path, ["bus"])
    except InputError:
        key = "sensor"
    else:
        key = "bus"
    try:
        rows = read_rows(path, [key])
    except InputError as error:
        raise InputError(str(error).replace("header that names sensor", "header that names sensor or bus")) from None
    if not rows:
        raise InputError(f"{path} has no coordinates. Without the file, the network is laid out.")
    return rows


def _axes(path: Path, row: Row) -> tuple[str, str]:
    """The columns for east and north."""
    pairs = [*((east, north) for east in LONGITUDES for north in LATITUDES), ("x", "y")]
    for east, north in pairs:
        if east in row.cells and north in row.cells:
            return east, north
    raise InputError(f"{path} needs the columns x and y, or lon and lat. It has {', '.join(filter(None, row.cells))}.")


def _degrees(row: Row, east: str, north: str) -> tuple[float, float]:
    for column, limit in ((north, 90), (east, 360)):
        if abs(row.number(column)) > limit:
            raise InputError(
                f"{row.place}: the {column} {row.cells[column]} is beyond {limit}°. "
                "Are the two columns swapped? If they are not degrees, name them x and y."
            )
    return row.number(east), row.number(north)
