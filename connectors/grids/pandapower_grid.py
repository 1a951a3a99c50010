"""The phase-domain model of a pandapower network, at its load flow.

pandapower's own case gives the positive sequence, so its taps and shunts count as they do there.
"""

import json
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandapower
from pandapower.pypower.idx_bus import BASE_KV, BS, GS, PD, QD, VA, VM

from nodewake.connectors.grids.coordinates import with_coordinates
from nodewake.connectors.grids.pandapower_wiring import Case, Wiring, names_of, nodes_of
from nodewake.connectors.grids.sequences import POSITIVE, ShortCircuitData, by_phase
from nodewake.models.arrays import Complexes
from nodewake.models.errors import InputError
from nodewake.models.faults.physics.grid import GROUND, LOW_VOLTAGE_V, Branch, Grid, Kind, Loads

LOAD_RANGE_PU = (0.9, 1.1)
NEGLIGIBLE_VA = 1.0


def convert(net: Any, source: str) -> Grid:
    try:
        with warnings.catch_warnings(action="ignore"):
            pandapower.runpp(net, calculate_voltage_angles=True, numba=False, max_iteration=50)
            wiring = Wiring(net)
    except pandapower.LoadflowNotConverged:
        raise InputError(f"The load flow of {source} does not converge.") from None
    except Exception as error:  # pandapower refuses a network with whatever error comes first
        raise InputError(f"pandapower cannot solve {source}: {error}") from None
    if not wiring.case.rows:
        raise InputError(f"{source} has no line or transformer.")
    return with_coordinates(_Model(net, wiring).grid(), _coordinates(net))


def _coordinates(net: Any) -> dict[str, tuple[float, float]]:
    """Of the buses whose `geo` is a GeoJSON point. pandapower moves an older file's `bus_geodata` there."""
    coordinates = {}
    for name, geo in zip(names_of(net.bus).values(), net.bus.get("geo", ()), strict=False):
        with suppress(TypeError, ValueError, LookupError):
            east, north = json.loads(geo)["coordinates"][:2]
            coordinates[name] = float(east), float(north)
    return coordinates


class _Model:
    def __init__(self, net: Any, wiring: Wiring) -> None:
        self._net, self._wiring, self._data = net, wiring, ShortCircuitData(net)
        self._case, self._solved = case, solved = wiring.case, Case(net, net._ppc)
        self._base_v = case.points[:, BASE_KV] * 1000

        # [point], where each lies in the load flow, which fuses buses across closed switches.
        self._fused = np.full(len(case.points), np.argmin(solved.has_point))
        for table, rows in case.rows.items():
            self._fused[case.ends[rows]] = solved.ends[solved.rows[table]]
        self._fused[case.point_of[net.bus.index]] = solved.point_of[net.bus.index]
        magnitude_pu, angle_deg = solved.points[:, [VM, VA]].T
        self._solved_pu = np.where(solved.has_point, magnitude_pu * np.exp(1j * np.radians(angle_deg)), 0)
        self._live = solved.has_point[self._fused]
        # A dead point's loads are rated at its nominal voltage, for when a switch feeds them.
        self._voltage = np.where(self._live, self._solved_pu[self._fused], 1) * self._base_v / 3**0.5

    def grid(self) -> Grid:
        wiring, power_va = self._wiring, self._drawn_va() / 3
        branches = [*self._branches(), *self._shunts()]
        sources = list(self._sources((power_va / self._voltage).conj()))
        power_va[[source.nodes[0] // 3 for source in sources]] = 0

        node_bus, node_phase = np.divmod(np.arange(3 * len(wiring.names)), 3)
        aliases = {str(index): int(self._case.point_of[index]) for index in self._net.bus.index}
        everything, assumptions = (*branches, *sources, *wiring.switches), tuple(self._data.assumptions)
        return Grid(tuple(wiring.names), node_bus, node_phase, everything, self._loads(power_va), assumptions, aliases)

    def _branches(self) -> Iterator[Branch]:
        case = self._case
        for table, rows in case.rows.items():
            labels, elements = list(names_of(self._net[table]).items()), self._net[table].to_dict("records")
            for row in filter(case.has_row.__getitem__, rows):
                position, base_v = (row - rows.start) % len(labels), self._base_v[case.ends[row]]
                (index, name), element = labels[position], elements[position]
                positive = case.positive_pu[row] * case.base_va / np.outer(base_v, base_v)
                kind, zero, length_m = Kind.FIXED, positive, 0.0
                if table == "line":
                    kind, zero, length_m = Kind.LINE, self._data.line(element), element["length_km"] * 1000
                elif table == "trafo":
                    kind = Kind.TAP_CHANGER if element["tap_step_percent"] > 0 else Kind.FIXED
                    zero = self._data.transformer(element, positive)
                elif table == "trafo3w":
                    zero = self._data.star_arm(positive)
                nodes, switch = nodes_of(*self._wiring.ends[row]), self._wiring.reports_as.get((table, index))
                yield Branch(name, kind, nodes, by_phase(zero, positive), None, length_m, bool(switch), switch)

    def _shunts(self) -> Iterator[Branch]:
        admittance = (self._case.points[:, GS] + 1j * self._case.points[:, BS]) * 1e6 / self._base_v**2
        for point in np.flatnonzero(admittance * self._case.has_point).tolist():
            positive = np.array([[admittance[point]]])
            yield Branch("shunt", Kind.SHUNT, nodes_of(point), by_phase(0 * positive, positive))

    def _drawn_va(self) -> Complexes:
        """[point], by everything but branches and shunts. Where there is voltage, it adds up to the load flow's."""
        net, case, solved = self._net, self._case, self._solved
        drawn_va: Complexes = (case.points[:, PD] + 1j * case.points[:, QD]) * 1e6
        for table in ("ext_grid", "gen"):
            for index, element in net[table][net[table]["in_service"]].iterrows():
                point = case.point_of[element["bus"]]
                if self._live[point]:
                    drawn_va[point] -= 1e6 * complex(*net[f"res_{table}"].loc[index, ["p_mw", "q_mvar"]])
                elif table == "gen" and case.has_point[point]:
                    self._data.assumptions["Generators that the file leaves without voltage add no fault current."] = (
                        None
                    )
                    drawn_va[point] -= 1e6 * element["p_mw"] * element["scaling"]

        ends = solved.ends[solved.has_row]
        flow_pu = np.einsum("rij,rj->ri", solved.positive_pu[solved.has_row], self._solved_pu[ends])
        rest_va = -1e6 * (solved.points[:, GS] - 1j * solved.points[:, BS]) * np.abs(self._solved_pu) ** 2
        np.subtract.at(rest_va, ends, self._solved_pu[ends] * flow_pu.conj() * solved.base_va)
        np.subtract.at(rest_va, self._fused, drawn_va)
        # What converters and loads that follow the voltage add goes to the busiest of the buses that were fused.
        order = np.argsort(-np.abs(drawn_va), kind="stable")
        fused, first = np.unique(self._fused[order], return_index=True)
        drawn_va[order[first]] += np.where(solved.has_point[fused], rest_va[fused], 0)
        return drawn_va

    def _sources(self, drawn_a: Complexes) -> Iterator[Branch]:
        """Each is driven so as to hold the load flow's voltage."""
        by_point: dict[int, Complexes] = {}
        slacks = set()
        for table, sequences in (("ext_grid", self._data.external_grid), ("gen", self._data.generator)):
            for element in self._net[table].to_dict("records"):
                point = int(self._case.point_of[element["bus"]])
                if element["in_service"] and self._live[point]:
                    by_point[point] = by_point.get(point, 0) + by_phase(*sequences(element, self._base_v[point]))
                    if element.get("slack", True):
                        slacks.add(point)
        for point, admittance in by_point.items():
            drive_a = admittance @ (self._voltage[point] * POSITIVE) - drawn_a[point] * POSITIVE
            yield Branch("source", Kind.SOURCE, nodes_of(point), admittance, drive_a, follower=point not in slacks)

    def _loads(self, power_va: Complexes) -> Loads:
        """Low-voltage loads return through the neutral. The others are behind transformers that have none."""
        point = np.repeat(np.flatnonzero(np.abs(power_va) > NEGLIGIBLE_VA), 3)
        phase, delta = np.arange(len(point)) % 3, self._base_v[point] > LOW_VOLTAGE_V
        nodes = np.column_stack([3 * point + phase, np.where(delta, 3 * point + (phase + 1) % 3, GROUND)])
        rated_v = np.abs(self._voltage[point]) * np.where(delta, 3**0.5, 1)
        return Loads(nodes, power_va[point], rated_v, np.zeros(len(point)), np.tile(LOAD_RANGE_PU, (len(point), 1)))
