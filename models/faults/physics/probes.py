"""What a grid's sensors measure. A probe is one phasor of one sensor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nodewake.models.arrays import Bools, Complexes, Floats, Ints
from nodewake.models.faults.physics.circuit import NO_TERMINAL, Circuit, Faulted
from nodewake.models.faults.physics.grid import GROUND, LIVE_V, Grid, Kind
from nodewake.models.stream.snapshots import Layout

TO_GROUND: dict[str, tuple[int, ...]] = {"va": (0,), "vb": (1,), "vc": (2,)}
BETWEEN_PHASES = {"vab": (0, 1), "vbc": (1, 2), "vca": (2, 0)}
CURRENTS = {"ia": 0, "ib": 1, "ic": 2}
BASE_A = 1000.0
UNGROUNDED_RATIO = 20.0  # of zero- to positive-sequence impedance


@dataclass(frozen=True)
class Sensor:
    name: str
    bus: int
    line: str | None = None


@dataclass(frozen=True, eq=False)
class Probes:
    """Each is a weighted sum of a few node voltages. They are the same whichever switches are closed."""

    layout: Layout
    sensor: Ints  # [probe]
    cell: Ints  # [probe], of its magnitude among a snapshot's flattened values; its angle is the next
    terminal: Ints  # [probe], at which a current is measured, or NO_TERMINAL
    normal: Floats  # [probe], the volts or amperes of one per unit
    nodes: Ints  # [probe, term]
    signs: Floats  # [probe, term], zero where there is no term
    entry: Ints  # [probe, term], of the wiring: the admittance that weighs a term of a current
    row: Ints  # [terminal], of a transfer matrix, for a current injected just inside the terminal's branch

    @staticmethod
    def of(grid: Grid, sensors: Sequence[Sensor]) -> Probes:
        circuit = Circuit(grid if all(grid.closed) else grid.switched([True] * len(grid.switches)))
        ungrounded = any(_is_ungrounded(circuit, grid.bus_nodes[sensor.bus]) for sensor in sensors)
        voltages = TO_GROUND | BETWEEN_PHASES if ungrounded else TO_GROUND
        phasors = [*voltages, *(CURRENTS if any(sensor.line for sensor in sensors) else ())]
        channels = tuple(f"{phasor}_{part}" for phasor in phasors for part in ("mag", "deg"))

        probes = [*_voltages(circuit, sensors, voltages), *_currents(circuit, sensors)]
        width = max(len(probe.nodes) for probe in probes)
        nodes, signs, entry = (
            np.array([np.pad(terms, (0, width - len(terms))) for terms in column])
            for column in zip(*((probe.nodes, probe.signs, probe.entry) for probe in probes), strict=True)
        )
        sensor, terminal = np.array([(probe.sensor, probe.terminal) for probe in probes]).T
        cell = sensor * len(channels) + [2 * phasors.index(probe.phasor) for probe in probes]
        row, metered = circuit.wiring.node.copy(), terminal[terminal != NO_TERMINAL]
        row[metered] = len(grid.node_bus) + np.arange(len(metered))
        layout, normal = Layout(tuple(s.name for s in sensors), channels), np.array([p.normal for p in probes])
        return Probes(layout, sensor, cell, terminal, normal, nodes, signs, entry, row)

    @cached_property
    def is_current(self) -> Bools:
        return np.asarray(self.terminal != NO_TERMINAL)

    def normal_v(self) -> dict[str, dict[str, float]]:
        """The grid model's voltages, by sensor and then by the channel of their magnitudes."""
        found: dict[str, dict[str, float]] = {sensor: {} for sensor in self.layout.sensors}
        for cell, volts in zip(self.cell[~self.is_current], self.normal[~self.is_current].tolist(), strict=True):
            sensor, channel = np.unravel_index(cell, self.layout.shape)
            found[self.layout.sensors[sensor]][self.layout.channels[channel]] = volts
        return found

    def values(self, phasor_pu: Complexes) -> Floats:
        """[time, sensor, channel], the readings that these phasors [time, probe] are sent as."""
        values = np.full((len(phasor_pu), *self.layout.shape), np.nan, np.float32)
        cells = values.reshape(len(phasor_pu), -1)
        cells[:, self.cell], cells[:, self.cell + 1] = self.normal * np.abs(phasor_pu), np.angle(phasor_pu, deg=True)
        return values

    def phasors_pu(self, circuit: Circuit, voltage: Complexes) -> Complexes:
        """[probe], while no current enters a line between its ends."""
        return np.asarray(np.sum(self._weights(circuit) * voltage[self.nodes], axis=1))

    def faulted_pu(self, circuit: Circuit, faulted: Faulted) -> Complexes:
        """[probe]"""
        short = faulted.short
        through_a = (self.terminal[:, None] == short.terminals) @ (short.legs @ faulted.current_a)
        return np.asarray(self.phasors_pu(circuit, faulted.voltage) + self.is_current * through_a / self.normal)

    def transfer(self, circuit: Circuit, scale: Complexes) -> Complexes:
        """[row, probe], each probe's change per unit, times `scale`, for an ampere injected at each node, and then
        inside each metered terminal."""
        nodes, metered = len(circuit.grid.node_bus), self.terminal[self.is_current]
        transfer = np.zeros((nodes + len(metered), len(scale)), complex)
        np.add.at(
            transfer[:nodes], (self.nodes, np.arange(len(scale))[:, None]), self._weights(circuit) * scale[:, None]
        )
        circuit.factors.solve(transfer[:nodes])  # Z is symmetric
        unmetered = (metered[:, None] == self.terminal) * scale / self.normal
        transfer[nodes:] = transfer[circuit.wiring.node[metered]] - unmetered
        return transfer

    def _weights(self, circuit: Circuit) -> Complexes:
        admittance = np.where(self.is_current[:, None], circuit.entries[self.entry], 1)
        return np.asarray(self.signs * admittance / self.normal[:, None])


class _Probe(NamedTuple):
    sensor: int
    phasor: str
    terminal: int
    normal: float
    nodes: Ints
    signs: Floats
    entry: Ints


def _voltages(circuit: Circuit, sensors: Sequence[Sensor], phasors: dict[str, tuple[int, ...]]) -> Iterator[_Probe]:
    for index, sensor in enumerate(sensors):
        for phasor, phases in phasors.items():
            nodes, signs = circuit.grid.bus_nodes[sensor.bus, phases], np.array([1.0, -1.0])[: len(phases)]
            if GROUND not in nodes and (normal_v := abs(circuit.voltage[nodes] @ signs)) > LIVE_V:
                yield _Probe(index, phasor, NO_TERMINAL, normal_v, nodes, signs, 0 * nodes)


def _currents(circuit: Circuit, sensors: Sequence[Sensor]) -> Iterator[_Probe]:
    grid, wiring = circuit.grid, circuit.wiring
    lines = {grid.branches[branch].name: branch for branch in grid.of_kind(Kind.LINE, Kind.SWITCH)}
    for index, sensor in enumerate(sensors):
        if not sensor.line:
            continue
        terminals = np.flatnonzero((grid.terminals.branch == lines[sensor.line]) & (wiring.node != GROUND))
        ends, place = grid.node_bus[wiring.node[terminals]], grid.bus_place
        end = max(ends, key=lambda bus: (bus == sensor.bus, place[bus] == place[sensor.bus]))
        for phasor, phase in CURRENTS.items():
            for terminal in terminals[wiring.node[terminals] == grid.bus_nodes[end, phase]]:
                entry = np.arange(wiring.starts[terminal], wiring.starts[terminal + 1])
                nodes = wiring.node[wiring.column[entry]]
                yield _Probe(index, phasor, terminal, BASE_A, nodes, 1.0 * (nodes != GROUND), entry)


def _is_ungrounded(circuit: Circuit, nodes: Ints) -> bool:
    nodes = nodes[nodes != GROUND]
    if len(nodes) < 2:
        return False
    injected_a = np.zeros((len(circuit.voltage), 2), complex)
    injected_a[nodes[:2]] = [[1, 1], [1, -1]]
    common_ohm, between_ohm = np.abs((injected_a * circuit.factors.solve(injected_a.copy())).sum(axis=0))
    return bool(common_ohm > UNGROUNDED_RATIO * between_ohm)
