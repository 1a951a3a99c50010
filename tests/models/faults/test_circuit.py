from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodewake.models.faults.circuit import Circuit
from nodewake.models.faults.fit import Signatures, Trials
from nodewake.models.faults.probes import Probes
from nodewake.models.faults.sites import SHAPES

FAULTS = {
    "site": st.integers(0, 16),
    "shape": st.integers(0, len(SHAPES) - 1),
    "along": st.floats(0, 1),
    "ohm": st.floats(0.01, 100),
}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(**FAULTS)
def test_currents_sum_to_zero_at_every_node(grid, sites, site, shape, along, ohm):
    circuit, short = Circuit(grid), sites.short(site, shape, along, ohm)
    faulted = circuit.faulted(short)
    leaving_a = circuit.load_currents_a(faulted.voltage) @ grid.load_incidence
    for branch in grid.branches:
        drive_a = 0 if branch.drive_a is None else branch.drive_a
        leaving_a[branch.nodes] += branch.admittance @ faulted.voltage[branch.nodes] - drive_a
    np.add.at(leaving_a, short.nodes, short.legs @ faulted.current_a)
    assert np.abs(leaving_a).max() < 1e-3
    assert np.abs(faulted.current_a).max() > 50


@settings(derandomize=True, deadline=None, max_examples=40)
@given(**FAULTS)
def test_signatures_are_exact_when_loads_are_impedances(grid, sites, sensors, site, shape, along, ohm):
    circuit = Circuit(replace(grid, loads=replace(grid.loads, exponent=np.full(len(grid.loads.exponent), 2.0))))
    probes = Probes.of(circuit, sensors)
    signatures = Signatures(sites, sites.thevenin_ohm(circuit), circuit.voltage, probes.transfer(circuit))
    faulted = circuit.faulted(sites.short(site, shape, along, ohm))
    expected = probes.incidence @ faulted.voltage / (probes.incidence @ circuit.voltage) - 1
    assert signatures.relative(Trials(*map(np.atleast_1d, (site, shape, along, ohm))))[0] == pytest.approx(
        expected, abs=1e-8
    )


def test_switches_and_regulators_join_places(grid):
    assert grid.bus_place.tolist() == [0, 1, 2, 3, 3, 5, 6, 7, 8, 1]
