"""What the fault finder takes from snapshots: the probes' phasors, and how the switches stand."""

from typing import NamedTuple

import numpy as np

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.compiled import compiled_exactly
from nodewake.models.faults.detection.topology import Closed
from nodewake.models.faults.physics.grid import Grid
from nodewake.models.faults.physics.probes import Probes
from nodewake.models.stream.snapshots import SWITCH_CHANNEL, Layout, Snapshots

MAX_VOLTAGE_PU, MAX_CURRENT_PU = 10.0, 300.0  # no instrument transformer gives more: such a reading is an error code


class Phasors(NamedTuple):
    """Both parts are NaN unless both are new and possible."""

    magnitude_pu: Floats  # [time, probe]
    angle_rad: Floats  # [time, probe]
    measured: Bools  # [time], true where there is a voltage


class Switches(NamedTuple):
    """Those that have not reported stand as in the grid model."""

    closed: Bools  # [time, switch]
    moved: Bools  # [time], since the snapshot before
    reported: Bools  # [time], true once any has


def switch_layout(grid: Grid) -> Layout:
    return Layout(grid.switches, (SWITCH_CHANNEL,) if grid.switches else (), grid.switches)


class Intake:
    """For snapshots of one layout, which may hold other sensors too, and may lack the switches."""

    def __init__(self, grid: Grid, probes: Probes, layout: Layout) -> None:
        cells = layout.cells_of(probes.layout).ravel()
        self._probes = cells[probes.cell], cells[probes.cell + 1], probes.normal, probes.is_current
        self._normally_closed = np.array(grid.closed, bool)
        reporting = switch_layout(grid) if SWITCH_CHANNEL in layout.channels else Layout((), ())
        self._switch_cells = layout.cells_of(reporting).ravel()

    def phasors(self, snapshots: Snapshots) -> Phasors:
        shape = len(snapshots), len(self._probes[0])
        phasors = Phasors(np.empty(shape), np.empty(shape), np.zeros(len(snapshots), bool))
        value, fresh = snapshots.value.reshape(len(snapshots), -1), snapshots.fresh.reshape(len(snapshots), -1)
        _read_phasors(value, fresh, *self._probes, *phasors)
        return phasors

    def switches(self, snapshots: Snapshots, before: Closed) -> Switches:
        rows = len(snapshots)
        switches = Switches(np.empty((rows, len(before)), bool), np.zeros(rows, bool), np.zeros(rows, bool))
        value = snapshots.value.reshape(rows, -1)
        _read_switches(value, self._switch_cells, self._normally_closed, np.array(before, bool), *switches)
        return switches


@compiled_exactly
def _read_phasors(
    value: Floats,
    fresh: Bools,
    magnitude_cell: Ints,
    angle_cell: Ints,
    normal: Floats,
    is_current: Bools,
    magnitude_pu: Floats,
    angle_rad: Floats,
    measured: Bools,
) -> None:
    for row in range(len(value)):
        for probe in range(len(normal)):
            magnitude, angle = (row, magnitude_cell[probe]), (row, angle_cell[probe])
            size_pu = value[magnitude] / normal[probe]
            limit_pu = MAX_CURRENT_PU if is_current[probe] else MAX_VOLTAGE_PU
            if fresh[magnitude] and fresh[angle] and np.isfinite(value[angle]) and 0 <= size_pu < limit_pu:
                magnitude_pu[row, probe], angle_rad[row, probe] = size_pu, value[angle] * (np.pi / 180)
                measured[row] |= not is_current[probe]
            else:
                magnitude_pu[row, probe] = angle_rad[row, probe] = np.nan


@compiled_exactly
def _read_switches(
    value: Floats, cell: Ints, normally: Bools, before: Bools, closed: Bools, moved: Bools, reported: Bools
) -> None:
    for row in range(len(value)):
        for switch in range(len(before)):
            closed[row, switch] = normally[switch]
            if len(cell) and not np.isnan(value[row, cell[switch]]):
                closed[row, switch], reported[row] = value[row, cell[switch]] != 0, True
            moved[row] |= closed[row, switch] != (closed[row - 1, switch] if row else before[switch])
