"""The phase-domain model of an OpenDSS circuit, with taps and capacitors as its controls leave them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import opendssdirect

from nodewake.connectors.grids.opendss_script import run_script
from nodewake.models.arrays import Complexes, Ints
from nodewake.models.errors import InputError
from nodewake.models.faults.grid import GROUND, Branch, Grid, Kind, Loads

METRES = {1: 1609.344, 2: 304.8, 3: 1000.0, 4: 1.0, 5: 0.3048, 6: 0.0254, 7: 0.01, 8: 0.001}  # by unit number
KILOFEET = 2
EXPONENTS = {2: 2.0, 4: 1.0, 5: 1.0}  # by load model; the others hold their power
GENERATOR_RANGE_PU = (0.9, 1.1)

LoadRow = tuple[tuple[int, int], complex, float, float, tuple[float, float]]  # one entry of each field of Loads


def read_opendss(master: Path) -> Grid:
    engine = run_script(master)
    try:
        engine.Text.Command("Set Mode=Snapshot MaxIterations=200 MaxControlIter=200")
        engine.Solution.Solve()
    except opendssdirect.DSSException as error:
        raise InputError(f"OpenDSS cannot solve {master}: {' '.join(str(error.args[-1]).split())}") from None
    if not engine.Solution.Converged() or not np.isfinite(engine.Circuit.YNodeVArray()).all():
        raise InputError(f"The load flow of {master} does not converge.")

    names = [node.lower().rsplit(".", 1) for node in engine.Circuit.YNodeOrder()]
    buses = {bus: index for index, bus in enumerate(engine.Circuit.AllBusNames())}
    assumptions: list[str] = []
    branches = (*_branches(engine, assumptions), *_sources(engine))
    rows = [*_loads(engine), *_generators(engine, assumptions)]
    nodes, power_va, rated_v, exponent, range_pu = (np.array([row[field] for row in rows]) for field in range(5))
    return Grid(
        buses=tuple(buses),
        node_bus=np.array([buses[bus] for bus, _ in names]),
        node_phase=np.array([int(conductor) - 1 for _, conductor in names]),
        branches=branches,
        loads=Loads(nodes.reshape(-1, 2).astype(int), power_va, rated_v, exponent, range_pu.reshape(-1, 2)),
        assumptions=tuple(dict.fromkeys(assumptions)),
    )


def _branches(engine: Any, assumptions: list[str]) -> Iterator[Branch]:
    controlled = {control.Transformer().lower() for control in engine.RegControls}
    element = engine.CktElement
    for _ in _each(engine.Circuit.FirstPDElement, engine.Circuit.NextPDElement):
        category, name = element.Name().lower().split(".", 1)
        nodes, admittance = _nodes(engine), _admittance(engine)
        kind, length_m = Kind.FIXED, 0.0
        if len({bus.split(".")[0].lower() for bus in element.BusNames()}) == 1:
            kind = Kind.SHUNT if category in ("capacitor", "reactor") else Kind.FIXED
        elif category == "line" and not (element.IsOpen(1, 0) or element.IsOpen(2, 0)):
            engine.Lines.Name(name)
            kind = Kind.SWITCH if engine.Lines.IsSwitch() else Kind.LINE
            length_m = _length_m(engine, assumptions) if kind is Kind.LINE else 0.0
        elif category == "transformer":
            engine.Transformers.Name(name)
            if _keeps_voltage(engine.Transformers):
                kind = Kind.REGULATOR
            elif name in controlled:
                kind = Kind.TAP_CHANGER
        yield Branch(name, kind, nodes, admittance, length_m=length_m)


def _keeps_voltage(transformer: Any) -> bool:
    """True of a regulator, whether a control or the script sets its tap."""
    windings = set()
    for winding in range(1, transformer.NumWindings() + 1):
        transformer.Wdg(winding)
        windings.add((round(transformer.kV(), 2), transformer.IsDelta()))
    return len(windings) == 1


def _length_m(engine: Any, assumptions: list[str]) -> float:
    unit = engine.Lines.Units()
    if not unit and engine.Lines.LineCode():
        engine.LineCodes.Name(engine.Lines.LineCode())
        unit = engine.LineCodes.Units()
    if not unit:
        assumptions.append("Line lengths without a unit are in thousands of feet.")
    return float(engine.Lines.Length() * METRES[unit or KILOFEET])


def _sources(engine: Any) -> Iterator[Branch]:
    for source in engine.Vsources:
        admittance = _admittance(engine)
        drive_a = admittance @ _complex(engine.CktElement.Voltages()) - _complex(engine.CktElement.Currents())
        yield Branch(source.Name(), Kind.SOURCE, _nodes(engine), admittance, drive_a)


def _loads(engine: Any) -> Iterator[LoadRow]:
    for load in engine.Loads:
        nodes, phases, delta = _nodes(engine).tolist(), load.Phases(), load.IsDelta()
        scale = engine.Solution.LoadMult() if load.Status() == 0 else 1.0
        power_va = 1000 * scale * complex(load.kW(), load.kvar()) / phases
        rated_v = 1000 * load.kV() / (3**0.5 if phases > 1 and not delta else 1)
        for phase in range(phases):
            across = nodes[phase], nodes[(phase + 1) % len(nodes) if delta else -1]
            yield across, power_va, rated_v, EXPONENTS.get(load.Model(), 0.0), (load.Vminpu(), load.Vmaxpu())


def _generators(engine: Any, assumptions: list[str]) -> Iterator[LoadRow]:
    """Every other converter of power, as a load that draws what it does in the load flow."""
    element = engine.CktElement
    for _ in _each(engine.Circuit.FirstPCElement, engine.Circuit.NextPCElement):
        if not element.Name().lower().startswith(("load.", "vsource.")):
            assumptions.append("Generators, PV systems and storage add no fault current.")
            voltages, currents = _complex(element.Voltages()), _complex(element.Currents())
            for node, voltage, current_a in zip(_nodes(engine).tolist(), voltages, currents, strict=True):
                if abs(voltage) > 1:
                    yield (node, GROUND), voltage * current_a.conjugate(), abs(voltage), 0.0, GENERATOR_RANGE_PU


def _each(first: Any, following: Any) -> Iterator[None]:
    """Makes each enabled element of a list the active one."""
    more = first()
    while more > 0:
        yield
        more = following()


def _nodes(engine: Any) -> Ints:
    return np.array([number - 1 for number in engine.CktElement.NodeRef()])


def _admittance(engine: Any) -> Complexes:
    entries = _complex(engine.CktElement.YPrim())
    return entries.reshape(round(len(entries) ** 0.5), -1).T


def _complex(pairs: list[float]) -> Complexes:
    return np.array(pairs, float).view(complex)
