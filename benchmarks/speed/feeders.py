"""A feeder with 21 PMUs, and simulated frames from it as Arrow messages."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandapower
import pyarrow as pa
from harness import grid_files

from nodewake.connectors.grids.load import load_with_sensors
from nodewake.connectors.readings import ipc
from nodewake.models.arrays import Floats, Ints
from nodewake.models.faults.fault import Fault
from nodewake.models.faults.finder import FaultFinder
from nodewake.models.faults.synthetic.labels import Labels
from nodewake.models.faults.synthetic.simulation import FAULT_FRAMES, FAULT_OHM, TICK_S
from nodewake.models.faults.synthetic.world import FIELD
from nodewake.models.stream.builder import SnapshotBuilder
from nodewake.models.stream.readings import Progress, Readings
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.ticks import time_of
from nodewake.models.stream.timing import TimingSettings

BUSES, SENSORS = 120, 21
FIRST_TICK = int(1_735_689_600 / TICK_S)  # 1 January 2025
RATE = int(1 / TICK_S)


@dataclass(frozen=True)
class Frames:
    layout: Layout
    frame: Ints  # [reading], counted as they are sent
    readings: Readings

    def messages(self, frames_each: int, network: str | None = None) -> list[bytes]:
        readings = self.readings
        columns = {"sensor": pa.array(self.layout.sensors).take(readings.sensor)}
        columns["time"] = pa.array(readings.time_us, pa.timestamp("us", "UTC"))
        columns |= {
            name: pa.array(values, from_pandas=True)
            for name, values in zip(self.layout.channels, readings.value.T, strict=True)
        }
        table = pa.table(columns | ({"network": pa.repeat(network, len(readings))} if network else {}))
        bounds = self.frame.searchsorted(np.arange(0, self.frame[-1] + 1 + frames_each, frames_each)).tolist()
        return [body for start, stop in pairwise(bounds) for body in ipc.write(table[start:stop], sys.maxsize)]


class Feeder:
    def __init__(self, data: Path | None, folder: Path, buses: int = BUSES) -> None:
        self.name = "IEEE 123" if data else f"simulated, {buses} buses"
        self.grid, self.sensors = grid_files(data, "ieee123") if data else _write_radial(folder, buses)
        model = load_with_sensors(str(self.grid), self.sensors)
        self._finder, self._labels = FaultFinder(*model), Labels(*model, np.random.default_rng(0))

    def simulate(self, tick: Ints, onsets: Sequence[int], dropped: float) -> Frames:
        """With field errors, at ticks from FIRST_TICK, and a random fault at each of the frames `onsets`."""
        labels = self._labels
        probes, world = labels.probes, labels.world(replace(FIELD, dropped=dropped))
        circuit = world.operating_point()
        phasor_pu = np.tile(probes.phasors_pu(circuit, circuit.voltage), (len(tick), 1))
        for onset in onsets:
            phasor_pu[onset : onset + FAULT_FRAMES] = labels.events.fault(circuit, labels.events.site(), FAULT_OHM)[1]
        value: Floats = probes.values(world.record(tick / RATE, phasor_pu))
        frame, sensor = np.nonzero(~np.isnan(value).all(axis=2))
        time_us = time_of(FIRST_TICK + tick, TICK_S)[frame]
        return Frames(probes.layout, frame, Readings(time_us, sensor, value[frame, sensor], 0 * frame, frame))

    def decide(self, frames: Frames) -> dict[int, tuple[int, Fault]]:
        """By onset, the first word on each fault and the frame after which it comes, when they are taken one by one."""
        builder = SnapshotBuilder(frames.layout, TimingSettings(TICK_S))
        state, decided = None, {}
        for snapshots in builder.add(builder.start(), frames.readings, Progress(0.0, ended=True)):
            for row, frame in enumerate(frames.frame[frames.readings.time_us.searchsorted(snapshots.time_us)].tolist()):
                state, faults = self._finder.advance(state, snapshots[row : row + 1])
                for fault in faults:
                    decided.setdefault(fault.onset_us, (frame, fault))
        return decided


def _write_radial(folder: Path, count: int) -> tuple[Path, Path]:
    """A random tree of overhead lines at 12.47 kV, with a load at each bus. More buses divide it more finely."""
    random, net, share = np.random.default_rng(0), pandapower.create_empty_network(), BUSES / count
    buses = pandapower.create_buses(net, count, 12.47, name=[str(bus) for bus in range(count)])
    pandapower.create_ext_grid(net, 0, s_sc_max_mva=150, rx_max=0.1, x0x_max=1, r0x0_max=0.1)
    parents = [max(bus - int(random.geometric(0.25)), 0) for bus in buses[1:]]
    sequences = {"r0_ohm_per_km": 0.5, "x0_ohm_per_km": 1.3, "c0_nf_per_km": 5}
    length_km = random.uniform(0.1, 0.4, count - 1) * share
    pandapower.create_lines_from_parameters(net, parents, buses[1:], length_km, 0.2, 0.4, 10, 0.5, **sequences)
    pandapower.create_loads(net, buses[1:], random.uniform(0.01, 0.05, count - 1) * share, 0.01 * share)
    grid, sensors = folder / "feeder.json", folder / "sensors.csv"
    pandapower.to_json(net, str(grid))
    sensed = np.linspace(0, count - 1, SENSORS).astype(int)
    sensors.write_text("sensor,bus\n" + "".join(f"pmu-{bus},{bus}\n" for bus in sensed))
    return grid, sensors
