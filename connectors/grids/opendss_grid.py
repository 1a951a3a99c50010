"""The phase-domain model of an OpenDSS circuit, with taps and capacitors as its controls leave them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import opendssdirect

from nodewake.connectors.grids.coordinates import with_coordinates
from nodewake.connectors.grids.opendss_elements import Reader
from nodewake.connectors.grids.opendss_script import run_script
from nodewake.models.errors import InputError
from nodewake.models.faults.physics.grid import Grid, Loads

OPERATORS = ("SwtControls", "Reclosers", "Relays", "Fuses")


def read_opendss(master: Path) -> Grid:
    script = run_script(master)
    engine = script.engine
    try:
        engine.Text.Command("Set Mode=Snapshot MaxIterations=200 MaxControlIter=200")
        engine.Solution.Solve()
        if not _is_solved(engine):
            raise InputError(f"The load flow of {master} does not converge.")
        return with_coordinates(_read(engine, Reader(engine, script.units)), script.coordinates)
    except opendssdirect.DSSException as error:
        raise InputError(f"OpenDSS cannot solve {master}: {' '.join(str(error.args[-1]).split())}") from None


def _read(engine: Any, reader: Reader) -> Grid:
    """What is live is read as the script leaves it, and the rest with every switch closed."""
    closed = _switches(engine)
    elements = dict(reader.elements(skipping=set(), machines=True))
    if opened := [line for line in closed if not closed[line]]:
        solved = _close(engine, opened)
        settled = {name for name, element in elements.items() if element.live or not (solved or element.branch)}
        elements |= dict(reader.elements(skipping=settled - set(opened), machines=False))

    branches = tuple(
        replace(element.branch, open=not closed[name], switch=element.branch.name) if name in closed else element.branch
        for name, element in elements.items()
        if element.branch
    )
    rows = [row for element in elements.values() for row in element.loads]
    nodes, power_va, rated_v, exponent, range_pu = (np.array([row[field] for row in rows]) for field in range(5))
    return Grid(
        buses=tuple(reader.buses),
        node_bus=np.array(reader.node_bus),
        node_phase=np.array(reader.node_phase),
        branches=branches,
        loads=Loads(nodes.reshape(-1, 2).astype(int), power_va, rated_v, exponent, range_pu.reshape(-1, 2)),
        assumptions=tuple(reader.assumptions),
    )


def _switches(engine: Any) -> dict[str, bool]:
    """Whether each line that can be switched is closed. One with only some of its phases open stays as it is."""
    operated = {operator.SwitchedObj().lower() for kind in OPERATORS for operator in getattr(engine, kind)}
    line, closed = engine.CktElement, {}
    for name in engine.Lines.AllNames() if engine.Lines.Count() else ():
        engine.Lines.Name(name)
        broken = [line.IsOpen(1, phase) or line.IsOpen(2, phase) for phase in range(1, line.NumPhases() + 1)]
        if all(broken) or not line.Enabled():
            closed[f"line.{name}"] = False
        elif not any(broken) and (engine.Lines.IsSwitch() or f"line.{name}" in operated):
            closed[f"line.{name}"] = True
    return closed


def _close(engine: Any, lines: list[str]) -> bool:
    """Closes them for good, and says whether the circuit then has a load flow. Its admittances need none."""
    for kind in OPERATORS:
        for _ in getattr(engine, kind):
            engine.CktElement.Enabled(False)
    for line in lines:
        engine.Text.Commands([f'Enable "{line}"', f'Close "{line}" 1', f'Close "{line}" 2'])
    try:
        engine.Solution.Solve()
    except opendssdirect.DSSException:  # regulators may fight each other round the loops that this makes
        engine.Solution.SolveNoControl()
    return _is_solved(engine)


def _is_solved(engine: Any) -> bool:
    return bool(engine.Solution.Converged() and np.isfinite(engine.Circuit.YNodeVArray()).all())
