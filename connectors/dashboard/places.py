"""Holds an operator's word on where a fault was to the grid model, as `train refine` will."""

from nodewake.connectors.alerts.actions import Confirm
from nodewake.connectors.faults.confirmed import MAX_OVERSHOOT
from nodewake.models.drawing.drawing import Drawing, Link
from nodewake.models.errors import InputError, suggestion


def lines_at(drawing: Drawing, bus: str) -> list[Link]:
    """Also those beyond its closed switches and regulators, which join buses into one place."""
    if bus not in drawing.places:
        raise InputError(f"The grid has no bus {bus}.{suggestion(bus, drawing.places)}")
    joints = [
        {link.start, link.end} for link in drawing.links if link.kind in ("switch", "regulator") and not link.open
    ]
    place = {drawing.places.index(bus)}
    while beyond := set().union(*(joint for joint in joints if joint & place)) - place:
        place |= beyond
    return [link for link in drawing.links if link.kind == "line" and place & {link.start, link.end}]


def check_place(drawing: Drawing, confirm: Confirm) -> None:
    if confirm.bus is None:
        return
    lines = {link.name: link for link in lines_at(drawing, confirm.bus)}
    if confirm.line is None:
        return
    if not (line := lines.get(confirm.line)):
        raise InputError(f"No line {confirm.line} ends at bus {confirm.bus}.")
    if line.length_m and not 0 <= (confirm.distance_m or 0) <= MAX_OVERSHOOT * line.length_m:
        raise InputError(f"{confirm.distance_m:g} m is not on {line.name}, which is {line.length_m:.0f} m long.")
