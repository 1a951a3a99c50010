"""Each must open in every later release.

version-1/ was saved in the middle of a fault, with readings pending. version-2/ has two alerts about the job.
"""

from fractions import Fraction
from pathlib import Path

import msgspec
import numpy as np

from nodewake.connectors.checkpoints import StateFolder, decode_state, encode_state
from nodewake.connectors.grids.demo import write_demo_grid
from nodewake.connectors.grids.load import load_grid
from nodewake.connectors.grids.sensors import read_sensors
from nodewake.models.faults.finder import FaultFinder
from nodewake.models.faults.physics.probes import Probes
from nodewake.models.forecast.state import ForecastState
from nodewake.models.mishaps import Breakdown, Losses
from nodewake.models.stream.builder import BuilderState
from nodewake.models.stream.snapshots import Snapshots
from nodewake.models.stream.ticks import tick_of
from nodewake.pipelines.transforms.faults import FaultWatch
from nodewake.pipelines.transforms.health import HealthWatch

FOLDER = StateFolder(Path(__file__).parent / "version-1")
KINDS = {"snapshots": BuilderState, "forecasts": ForecastState, "faults": FaultWatch}
KINDS |= {"health": HealthWatch, "faults breakdown": Breakdown, "losses": Losses}


def holds(new, old):
    """Whether it has all of the old content. Fields may have been added."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def states_in(checkpoint):
    saved = {(name, key): content for name, by_key in checkpoint.states.items() for key, content in by_key.items()}
    states = {place: decode_state(content, KINDS[place[0]]) for place, content in saved.items()}
    for place, state in states.items():
        assert holds(msgspec.msgpack.decode(encode_state(state)), msgspec.msgpack.decode(saved[place]))
    return states


def test_a_checkpoint_of_format_2_opens_whole():
    checkpoint = StateFolder(FOLDER.path.with_name("version-2")).load()
    assert checkpoint.positions == {"phasors": {0: 600, -1: -6_500_000_000_000_000_001}}
    states = states_in(checkpoint)
    assert states["faults breakdown", "feeder"].told.summary == "The fault locator has failed: ValueError"
    ((_, loss),) = states["losses", "feeder"].open
    assert loss.summary == "Readings were missed: 4 messages were deleted unread"


def test_a_checkpoint_of_format_1_opens_whole():
    checkpoint = FOLDER.load()
    assert checkpoint.positions == {"speeds": {0: 1}, "phasors": {0: 1}}
    states = states_in(checkpoint)
    assert states["snapshots", "feeder"].tick_s == Fraction(1, 30)
    assert len(states["snapshots", "roads"].pending) > 0
    assert states["forecasts", "roads"].hidden.any()
    (alert,) = states["faults", "feeder"].alerts.by_onset.values()
    assert (alert.status, alert.fault.bus) == ("firing", "11")


def test_the_fault_in_a_checkpoint_of_format_1_is_revised_and_not_raised_again(tmp_path):
    write_demo_grid(tmp_path / "grid.json", tmp_path / "sensors.csv")
    grid = load_grid(str(tmp_path / "grid.json"))
    sensors = read_sensors(tmp_path / "sensors.csv", grid, "grid")
    finder, probes = FaultFinder(grid, sensors), Probes.of(grid, sensors)
    watch = decode_state(FOLDER.load().states["faults"]["feeder"], FaultWatch)

    # The fault goes on for four frames and clears, while the phasors keep turning.
    phasor_pu = watch.finding.magnitude_pu * np.exp(1j * watch.finding.angle_rad)
    turn_rad = np.angle(np.nansum(phasor_pu[1:10] / phasor_pu[:9]))
    rows, ahead = np.array([-1] * 4 + [-10] * 6), np.arange(1, 11)
    value = probes.values(phasor_pu[rows] * np.exp(1j * turn_rad * (ahead - rows - 1))[:, None])
    tick = tick_of(watch.finding.time_us[-1:], Fraction(1, 30)) + ahead
    snapshots = Snapshots(probes.layout, Fraction(1, 30), tick, tick < 0, value, np.isfinite(value), 0 * value)

    _, faults = finder.advance(watch.finding, snapshots)
    alerts = watch.alerts.update("feeder", finder.id, faults, int(snapshots.time_us[-1]))
    assert [(alert.revision, alert.fault.bus, alert.fault.fault_type) for alert in alerts] == [(2, "11", "LLL")]
