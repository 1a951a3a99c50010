"""A fault finder from the user's grid model and sensors file."""

from dataclasses import replace
from pathlib import Path

from nodewake.connectors.grids.names import check_grid, is_bundled
from nodewake.connectors.grids.sensors import read_sensors
from nodewake.models.faults.finder import FaultFinder
from nodewake.models.faults.physics.grid import Grid
from nodewake.models.faults.physics.probes import Sensor


def load_fault_finder(grid: str, sensors: Path) -> FaultFinder:
    return FaultFinder(*load_with_sensors(grid, sensors))


def load_with_sensors(grid: str, sensors: Path) -> tuple[Grid, list[Sensor]]:
    """A switch that has a sensor's name in another case is that sensor, and takes its spelling."""
    model = load_grid(grid)
    placed = read_sensors(sensors, model, grid)
    spelling = {sensor.name.lower(): sensor.name for sensor in placed}
    branches = (replace(b, switch=spelling.get(b.switch.lower(), b.switch)) if b.switch else b for b in model.branches)
    return replace(model, branches=tuple(branches)), placed


def load_grid(grid: str) -> Grid:
    """`grid` is a pandapower JSON file, the name of a pandapower network, or an OpenDSS master file."""
    check_grid(grid)
    # Either library takes a second or more to import.
    path = Path(grid)
    if is_bundled(grid):
        from nodewake.connectors.grids.pandapower_files import read_bundled

        return read_bundled(grid)
    if path.suffix.lower() == ".json":
        from nodewake.connectors.grids.pandapower_files import read_json

        return read_json(path)
    from nodewake.connectors.grids.opendss_grid import read_opendss

    return read_opendss(path)
