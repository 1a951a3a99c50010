"""A fault finder from the user's grid model and sensors file."""

from pathlib import Path

from nodewake.connectors.grids.sensors import read_sensors
from nodewake.models.faults.finder import FaultFinder
from nodewake.models.faults.grid import Grid


def load_fault_finder(grid: str, sensors: Path) -> FaultFinder:
    model = load_grid(grid)
    return FaultFinder(model, read_sensors(sensors, model, grid))


def load_grid(grid: str) -> Grid:
    """`grid` is a pandapower JSON file, the name of a pandapower network, or an OpenDSS master file."""
    # Either library takes a second or more to import.
    path = Path(grid)
    if grid.isidentifier() and not path.is_file():
        from nodewake.connectors.grids.pandapower_files import read_bundled

        return read_bundled(grid)
    if path.suffix.lower() == ".json":
        from nodewake.connectors.grids.pandapower_files import read_json

        return read_json(path)
    from nodewake.connectors.grids.opendss_grid import read_opendss

    return read_opendss(path)
