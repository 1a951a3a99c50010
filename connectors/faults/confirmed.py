"""The file in which a control room says when and where faults were found."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nodewake.connectors.alerts.formulas import unguard
from nodewake.connectors.files.tables import Row, read_rows
from nodewake.connectors.readings.rejects import Unusable
from nodewake.connectors.readings.times import MissingZone, format_time, parse_time
from nodewake.models.errors import InputError, suggestion
from nodewake.models.faults.physics.grid import Grid, Kind
from nodewake.models.faults.refinement.history import Confirmation
from nodewake.models.stream.ticks import US

EXACT_US, CLOCK_US, MINUTE_US = 1000, 2 * US, 60 * US
UNKNOWN = ("nan", "n/a", "null")
MAX_OVERSHOOT = 1.25  # of a line's length, which the grid model may have wrong


@dataclass(frozen=True)
class Entry:
    place: str  # the file and the line
    time_us: int
    confirmation: Confirmation


def read_confirmed(path: Path, grid: Grid, zone: str | None) -> list[Entry]:
    """Names of buses and lines match in any case."""
    buses = grid.bus_by_name
    lines = {b.name.lower(): index for index, b in enumerate(grid.branches) if b.kind in (Kind.LINE, Kind.SWITCH)}
    entries = []
    for row in map(_tidied, read_rows(path, ["time", "bus"])):
        bus_name, line_name = unguard(row.cells["bus"]), unguard(row.cells.get("line", ""))
        bus, line = buses.get(bus_name, buses.get(bus_name.lower().removesuffix(".0"))), lines.get(line_name.lower())
        if bus is None:
            raise InputError(f"{row.place}: the model has no bus {bus_name}.{suggestion(bus_name, grid.buses)}")
        if line_name and line is None:
            known = (grid.branches[index].name for index in lines.values())
            raise InputError(f"{row.place}: the model has no line {line_name}.{suggestion(line_name, known)}")
        entries.append(Entry(row.place, _time_us(row, zone), _confirmation(row, grid, bus, line)))
    return entries


def match(entries: Sequence[Entry], onsets_us: Sequence[int]) -> dict[int, Confirmation]:
    """By onset, of which these are in order."""
    matched: dict[int, Entry] = {}
    for entry in entries:
        earlier = matched.setdefault(_onset_us(entry, onsets_us), entry)
        if earlier.confirmation != entry.confirmation:
            raise InputError(f"{entry.place} is about the same fault as {earlier.place}, but puts it elsewhere.")
    return {onset_us: entry.confirmation for onset_us, entry in matched.items()}


def _tidied(row: Row) -> Row:
    """With `Distance (m)` as `distance_m`, and without the optional cells that say they are unknown."""
    cells = {"_".join(re.findall("[a-z]+", name)): text for name, text in row.cells.items()}
    known = {name: text for name, text in cells.items() if text.lower() not in UNKNOWN}
    return replace(row, cells=known | {name: row.cells[name] for name in ("time", "bus")})


def _time_us(row: Row, zone: str | None) -> int:
    try:
        return parse_time(row.cells["time"], zone)
    except Unusable as error:
        advice = " Give --timezone." if isinstance(error, MissingZone) else ""
        raise InputError(f"{row.place}: {error.reason}{advice}") from None


def _confirmation(row: Row, grid: Grid, bus: int, index: int | None) -> Confirmation:
    if index is None:
        if row.cells.get("distance_m"):
            raise InputError(f"{row.place}: a distance_m needs the line along which it runs.")
        return Confirmation(bus)
    line = grid.branches[index]
    ends = grid.buses_of(line)
    if grid.bus_place[bus] not in grid.bus_place[ends]:
        raise InputError(f"{row.place}: line {line.name} does not end at bus {row.cells['bus']}.")
    if line.kind is Kind.SWITCH:
        return Confirmation(bus)
    if not row.cells.get("distance_m") or not line.length_m:
        return Confirmation(bus, index)
    along = row.number("distance_m") / line.length_m
    if not 0 <= along <= MAX_OVERSHOOT:
        raise InputError(f"{row.place}: {row.cells['distance_m']} m is not on {line.name}, of {line.length_m:.0f} m.")
    return Confirmation(ends[0] if along <= 0.5 else ends[-1], index, min(along, 1.0))


def _onset_us(entry: Entry, onsets_us: Sequence[int]) -> int:
    def within(before_us: int, after_us: int) -> Sequence[int]:
        start, stop = entry.time_us - before_us, entry.time_us + after_us
        return onsets_us[bisect_left(onsets_us, start) : bisect_right(onsets_us, stop)]

    # A whole minute or second may have been cut off, or rounded.
    unit_us = next(unit_us for unit_us in (MINUTE_US, US, 1) if entry.time_us % unit_us == 0)
    found = within(EXACT_US, EXACT_US) or within(CLOCK_US + unit_us // 2, CLOCK_US + unit_us)
    if len(found) == 1:
        return found[0]
    if found:
        times = ", ".join(map(format_time, found[:5]))
        raise InputError(f"{entry.place}: {len(found)} faults began near this time. Give one of their times: {times}.")
    nearest = min(onsets_us, key=lambda onset_us: abs(onset_us - entry.time_us), default=None)
    hint = "" if nearest is None else f" The nearest began at {format_time(nearest)}."
    raise InputError(f"{entry.place}: no fault was recorded near {format_time(entry.time_us)}.{hint}")
