"""The phase-domain model of a pandapower network, at its load flow.

pandapower's own solved case gives the positive sequence, so its taps, switches and shunts all count as they do there.
Its points are buses fused across closed switches, the open ends of branches, and transformers' star points.
"""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandapower
from pandapower.pypower.idx_brch import BR_STATUS, F_BUS, T_BUS
from pandapower.pypower.idx_bus import BASE_KV, BS, BUS_TYPE, GS, NONE, VA, VM
from pandapower.pypower.makeYbus import branch_vectors

from nodewake.connectors.grids.pandapower_sequences import POSITIVE, ShortCircuitData, by_phase
from nodewake.models.arrays import Complexes, Ints
from nodewake.models.errors import InputError
from nodewake.models.faults.grid import GROUND, LOW_VOLTAGE_V, Branch, Grid, Kind, Loads

LOAD_RANGE_PU = (0.9, 1.1)
NEGLIGIBLE_VA = 1.0


def convert(net: Any, source: str) -> Grid:
    try:
        with warnings.catch_warnings(action="ignore"):
            pandapower.runpp(net, calculate_voltage_angles=True, numba=False, max_iteration=50)
    except pandapower.LoadflowNotConverged:
        raise InputError(f"The load flow of {source} does not converge.") from None
    except Exception as error:  # pandapower refuses a network with whatever error comes first
        raise InputError(f"pandapower cannot solve {source}: {error}") from None
    if not net._pd2ppc_lookups["branch"]:
        raise InputError(f"{source} has no line or transformer.")
    return _Case(net).grid()


class _Case:
    """Point k is the grid's bus k. The buses that were fused into a point come after all points."""

    def __init__(self, net: Any) -> None:
        self._net, self._data = net, ShortCircuitData(net)
        self._points = points = net._ppc["bus"].real
        self._base_va = net._ppc["baseMVA"] * 1e6
        self._base_v = points[:, BASE_KV] * 1000
        self._live = points[:, BUS_TYPE] != NONE
        phasor_pu = np.where(self._live, points[:, VM] * np.exp(1j * np.radians(points[:, VA])), 0)
        self._voltage = phasor_pu * self._base_v / 3**0.5
        self._point_of = net._pd2ppc_lookups["bus"]

    def grid(self) -> Grid:
        names, aliases = [""] * len(self._points), {}
        switches = []
        for index, name in _names(self._net.bus).items():
            bus = point = int(self._point_of[index])
            if names[point]:
                bus = len(names)
                names.append(name)
                closed = 1e6 * np.kron([[1, -1], [-1, 1]], np.eye(3, dtype=complex))
                switches.append(Branch(f"{names[point]}-{name}", Kind.SWITCH, _nodes(point, bus), closed))
            names[bus], aliases[str(index)] = name, bus

        branches = [*self._branches(names), *self._shunts()]
        drawn_a = np.zeros(len(self._points), complex)  # in phase A, by everything but these branches
        for branch in branches:
            points = branch.nodes[::3] // 3
            np.subtract.at(drawn_a, points, (branch.admittance @ np.kron(self._voltage[points], POSITIVE))[::3])
        sources = list(self._sources(drawn_a))
        drawn_a[[source.nodes[0] // 3 for source in sources]] = 0

        node_bus, node_phase = np.divmod(np.arange(3 * len(names)), 3)
        everything, assumptions = (*branches, *sources, *switches), tuple(self._data.assumptions)
        return Grid(tuple(names), node_bus, node_phase, everything, self._loads(drawn_a), assumptions, aliases)

    def _branches(self, names: list[str]) -> Iterator[Branch]:
        """Also gives each point without a name that of the bus where it lies."""
        rows = self._net._ppc["branch"]
        to_to, from_from, from_to, to_from = branch_vectors(rows, len(rows))
        positive_pu = np.array([[from_from, from_to], [to_from, to_to]]).transpose(2, 0, 1)
        for table, (start, stop) in self._net._pd2ppc_lookups["branch"].items():
            labels, elements = list(_names(self._net[table]).values()), self._net[table].to_dict("records")
            for row in range(start, stop):
                ends = rows[row, [F_BUS, T_BUS]].real.astype(int)
                if not (rows[row, BR_STATUS] and self._live[ends].all()):
                    continue
                name, element = labels[(row - start) % len(labels)], elements[(row - start) % len(labels)]
                beside = [
                    element.get(end, element.get(side)) for end, side in (("from_bus", "hv_bus"), ("to_bus", "lv_bus"))
                ]
                for point, bus in zip(ends, beside, strict=True):
                    names[point] = names[point] or names[ends[0] if bus is None else self._point_of[bus]]

                positive = positive_pu[row] * self._base_va / np.outer(self._base_v[ends], self._base_v[ends])
                kind, zero, length_m = Kind.SWITCH if table == "switch" else Kind.FIXED, positive, 0.0
                if table == "line":
                    kind, zero, length_m = Kind.LINE, self._data.line(element), element["length_km"] * 1000
                elif table == "trafo":
                    kind = Kind.TAP_CHANGER if element["tap_step_percent"] > 0 else Kind.FIXED
                    zero = self._data.transformer(element, positive)
                elif table == "trafo3w":
                    zero = self._data.star_arm(positive)
                yield Branch(name, kind, _nodes(*ends), by_phase(zero, positive), length_m=length_m)

    def _shunts(self) -> Iterator[Branch]:
        admittance = (self._points[:, GS] + 1j * self._points[:, BS]) * 1e6 / self._base_v**2
        for point in np.flatnonzero(admittance * self._live).tolist():
            positive = np.array([[admittance[point]]])
            yield Branch("shunt", Kind.SHUNT, _nodes(point), by_phase(0 * positive, positive))

    def _sources(self, drawn_a: Complexes) -> Iterator[Branch]:
        """Each is driven so as to hold the load flow's voltage."""
        by_point: dict[int, Complexes] = {}
        for table, sequences in (("ext_grid", self._data.external_grid), ("gen", self._data.generator)):
            for element in self._net[table].to_dict("records"):
                point = int(self._point_of[element["bus"]])
                if element["in_service"] and self._live[point]:
                    by_point[point] = by_point.get(point, 0) + by_phase(*sequences(element, self._base_v[point]))
        for point, admittance in by_point.items():
            drive_a = admittance @ (self._voltage[point] * POSITIVE) - drawn_a[point] * POSITIVE
            yield Branch("source", Kind.SOURCE, _nodes(point), admittance, drive_a)

    def _loads(self, drawn_a: Complexes) -> Loads:
        """Low-voltage loads return through the neutral. The others are behind transformers that have none."""
        power_va = self._voltage * drawn_a.conj()
        point = np.repeat(np.flatnonzero(np.abs(power_va) > NEGLIGIBLE_VA), 3)
        phase, delta = np.arange(len(point)) % 3, self._base_v[point] > LOW_VOLTAGE_V
        nodes = np.column_stack([3 * point + phase, np.where(delta, 3 * point + (phase + 1) % 3, GROUND)])
        rated_v = np.abs(self._voltage[point]) * np.where(delta, 3**0.5, 1)
        return Loads(nodes, power_va[point], rated_v, np.zeros(len(point)), np.tile(LOAD_RANGE_PU, (len(point), 1)))


def _nodes(*buses: int) -> Ints:
    return np.array([3 * bus + phase for bus in buses for phase in range(3)])


def _names(table: Any) -> dict[int, str]:
    """By index: the names if every row has its own, or else the indices."""
    names = [str(name).strip() for name in table["name"].dropna()]
    unique = len(set(names) - {""}) == len(table)
    return dict(zip(table.index, names if unique else map(str, table.index), strict=True))
