"""A feeder that needs no download, and simulated PMUs on it."""

import json
from collections.abc import Iterator
from pathlib import Path

import pandapower
import pandapower.networks

from nodewake.connectors.grids.load import load_grid
from nodewake.connectors.grids.sensors import read_sensors
from nodewake.models.faults.synthetic.simulation import PIECE_FRAMES, Piece, simulate

# The substation's busbars, the ends of the feeders, and the junction of the larger one.
SENSOR_BUSES = (1, 3, 6, 7, 11, 12, 14)


def write_demo_grid(grid: Path, sensors: Path) -> None:
    """Saves CIGRE's 20 kV benchmark network and its sensors."""
    net = pandapower.networks.create_cigre_network_mv()
    net.bus["name"] = net.bus.index.astype(str)
    net.trafo[["tap_side", "tap_neutral", "tap_pos", "tap_step_percent", "tap_changer_type"]] = (
        "lv",
        0,
        0,
        0.625,
        "Ratio",
    )
    # Its sketch is upright, and a screen is wide.
    points = (json.loads(geo)["coordinates"] for geo in net.bus.geo)
    net.bus["geo"] = [json.dumps({"type": "Point", "coordinates": [-1.3 * y, x]}) for x, y in points]
    pandapower.to_json(net, str(grid))
    sensors.write_text("sensor,bus\n" + "".join(f"pmu-{bus},{bus}\n" for bus in SENSOR_BUSES))


def simulate_pmus(grid: Path, sensors: Path, seed: int, piece_frames: int = PIECE_FRAMES) -> Iterator[Piece]:
    """Without end, in the layout of the fault finder for the same two files."""
    model = load_grid(str(grid))
    return simulate(model, read_sensors(sensors, model, str(grid)), seed, piece_frames)
