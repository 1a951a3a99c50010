"""Draws a grid."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from nodewake.models.arrays import Bools, Complexes, Ints
from nodewake.models.drawing.drawing import Drawing, Link
from nodewake.models.drawing.feeders import lay_out_feeders
from nodewake.models.drawing.plane import adjacency, framed
from nodewake.models.drawing.survey import arrange
from nodewake.models.faults.physics.grid import GROUND, LOW_VOLTAGE_V, PHASES, Branch, Grid, Kind
from nodewake.models.faults.physics.probes import Sensor

WINDINGS = ("transformer", "regulator")


def draw_grid(grid: Grid, sensors: Sequence[Sensor]) -> Drawing:
    places = tuple(dict.fromkeys(grid.buses))
    number = {name: place for place, name in enumerate(places)}
    place = [number[name] for name in grid.buses]
    links = _links(grid, place)
    sources = [branch for branch in grid.branches if branch.kind is Kind.SOURCE and not branch.follower]
    supplies = tuple(dict.fromkeys(place[grid.buses_of(source)[0]] for source in sources))

    ends = np.array([(link.start, link.end) for link in links], int).reshape(-1, 2)
    opened = np.array([link.open for link in links], bool)
    # An open link is longer than any way round it, so the tree follows the power wherever that can go.
    order = np.argsort(opened, kind="stable")
    graph = adjacency(len(places), ends[order], np.where(opened[order], len(places), 1.0))

    def lay_out(own: Ints, part: Ints) -> Complexes:
        return lay_out_feeders(graph[own][:, own], part, np.isin(own, supplies))

    point, surveyed = arrange(places, grid.coordinates, graph, lay_out)
    sensed = {sensor.name: place[sensor.bus] for sensor in sensors}
    return Drawing(places, *framed(point), links, sensed, supplies, surveyed)


def _links(grid: Grid, place: list[int]) -> tuple[Link, ...]:
    """A bank of transformers is one link. A switch within a place goes to the link that it cuts off, if it is free."""
    joins = [(branch, buses) for branch in grid.branches if len(buses := grid.buses_of(branch)) > 1]
    phases: defaultdict[frozenset[int], set[int]] = defaultdict(set)
    for branch, buses in joins:
        nodes = branch.nodes[branch.nodes != GROUND]
        phases[frozenset(buses)].update(grid.node_phase[nodes[grid.node_bus[nodes] == buses[0]]].tolist())
    kinds = [_kind(branch) for branch, _ in joins]
    service = _services(grid, [(buses, kind) for (_, buses), kind in zip(joins, kinds, strict=True)])

    links: dict[object, Link] = {}
    at_bus: dict[int, object] = {}
    inner: list[tuple[int, Link]] = []
    for index, ((branch, buses), kind) in enumerate(zip(joins, kinds, strict=True)):
        lateral = not phases[frozenset(buses)].issuperset(range(len(PHASES)))
        for bus in buses[1:]:
            start, end, minor = place[buses[0]], place[bus], bool(lateral or service[bus] or service[buses[0]])
            link = Link(start, end, branch.name, float(branch.length_m), kind, branch.switch, branch.open, minor)
            if start != end:
                at_bus[buses[0]] = at_bus[bus] = key = (buses[0], bus, None if kind in WINDINGS else index)
                links.setdefault(key, link)
            elif branch.switch:
                inner.append((bus, link))
    for bus, switch in sorted(inner, key=lambda found: not found[1].open):
        if bus in at_bus and not (cut := links[at_bus[bus]]).switch:
            links[at_bus[bus]] = replace(cut, switch=switch.switch, open=switch.open)
        else:
            links[switch.switch] = switch
    return tuple(links.values())


def _kind(branch: Branch) -> str:
    if branch.kind in (Kind.LINE, Kind.SWITCH, Kind.REGULATOR):
        return branch.kind.value
    # A series reactor or capacitor, unlike a transformer, carries nothing when both ends have the same voltage.
    own, across = branch.admittance[0, 0], branch.admittance[0, len(branch.nodes) // 2]
    return "line" if branch.kind is Kind.FIXED and abs(own + across) < 1e-3 * abs(own) else "transformer"


def _services(grid: Grid, joins: list[tuple[list[int], str]]) -> Bools:
    """[bus], at low voltage, as its loads tell without a load flow. A grid with no other lines has no services."""
    ends = np.array([(buses[0], buses[-1]) for buses, kind in joins if kind not in WINDINGS], int).reshape(-1, 2)
    level = connected_components(adjacency(len(grid.buses), ends), directed=False)[1]
    loaded = grid.node_bus[grid.loads.nodes.max(axis=1)[grid.loads.rated_v < LOW_VOLTAGE_V]]
    low = np.isin(level, level[loaded])
    return low & any(not low[buses[0]] for buses, kind in joins if kind == "line")
