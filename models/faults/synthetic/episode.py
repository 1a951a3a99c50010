"""A few seconds on a grid, in which faults, breakers and switches act one after another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nodewake.models.arrays import Bools, Complexes, Floats
from nodewake.models.faults.detection.intake import switch_layout
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.grid import Grid, Kind
from nodewake.models.faults.physics.probes import Sensor
from nodewake.models.faults.physics.sites import SHAPES
from nodewake.models.faults.synthetic.events import Truth
from nodewake.models.faults.synthetic.labels import TICK_S, Labels
from nodewake.models.faults.synthetic.timeline import P_CLASS, Timeline
from nodewake.models.faults.synthetic.world import Errors

STEADY_FRAMES = 24
LIVE_SHARE = 0.7
FAULT_OHM = (0.05, 20.0)


@dataclass(frozen=True, eq=False)
class Placed:
    """A fault that deserves an alert, as it ended."""

    frame: float
    truth: Truth
    grid: Grid  # with its switches as they stood


class Feeder:
    """What its episodes share."""

    def __init__(self, grid: Grid, sensors: Sequence[Sensor], random: np.random.Generator) -> None:
        self.grid, self.random, self.labels = grid, random, Labels(grid, sensors, random)
        self._normal_v = np.abs(Circuit(grid).bus_v)
        self.sensed = [sensor.bus for sensor in sensors]
        self.layout = self.labels.probes.layout | switch_layout(grid)

    def live(self, circuit: Circuit) -> Bools:
        """[bus], with most of their normal voltage on every phase."""
        voltage = np.abs(circuit.bus_v)
        return np.asarray(np.all(voltage >= LIVE_SHARE * self._normal_v, axis=1))

    @cached_property
    def exposed(self) -> Bools:
        """[bus], those at which a line ends, other than the source's."""
        grid, sites = self.grid, self.labels.sites
        sources = [grid.buses_of(grid.branches[source])[0] for source in grid.of_kind(Kind.SOURCE)]
        on_line = np.isin(np.arange(len(grid.buses)), sites.buses[sites.on_line])
        return np.asarray(on_line & ~np.isin(grid.bus_place, grid.bus_place[sources]))

    @cached_property
    def breakers(self) -> list[tuple[Grid, Bools]]:
        """The grid with each of its lines open in turn, and the buses [bus] that this leaves dead."""
        branches = self.grid.branches
        opened = [
            replace(self.grid, branches=(*branches[:line], replace(branches[line], open=True), *branches[line + 1 :]))
            for line in self.grid.of_kind(Kind.LINE)
        ]
        return [(grid, self.exposed & ~self.live(Circuit(grid))) for grid in opened]


class Episode:
    """In a world and at an operating point of its own. The first thing in it happens anywhere within a frame."""

    def __init__(self, feeder: Feeder, errors: Errors) -> None:
        self.feeder, self.random, self.sites = feeder, feeder.random, feeder.labels.sites
        self._probes, self._world = feeder.labels.probes, feeder.labels.world(errors)
        self.circuit = self._world.operating_point()
        self.timeline = Timeline(self.healthy_pu(), STEADY_FRAMES + self.random.random())
        self.faults: list[Placed] = []
        self.filter = P_CLASS
        self.reports: list[tuple[float, int, bool]] = []  # the frame at which a switch says whether it is closed
        self.failures: list[tuple[float, int, float]] = []  # the frame from which a sensor reads zero, or NaN

    def healthy_pu(self, grid: Grid | None = None) -> Complexes:
        circuit = replace(self.circuit, grid=grid, guess=None) if grid else self.circuit
        return self._probes.phasors_pu(circuit, circuit.voltage)

    def faulted_pu(self, truth: Truth) -> Complexes:
        short = self.sites.short(truth.site, truth.shape, truth.along, truth.ohm)
        return self._probes.faulted_pu(self.circuit, self.circuit.faulted(short))

    def draw(self, buses: Bools | bool = True, types: Sequence[str] = ("LG", "LL", "LLG", "LLL")) -> Truth:
        """A fault at one of these buses that is live, and has the phases for one of these types."""
        sites, random = self.sites, self.random
        allows = sites.allows[:, None] & (np.array(types)[:, None] == [shape.fault_type for shape in SHAPES])
        buses = buses & self.feeder.exposed & self.feeder.live(self.circuit)
        usable = ~sites.on_line & allows.any(axis=(1, 2)) & buses[sites.buses[:, 0]]
        site = int(random.choice(np.flatnonzero(usable)))
        shape = int(random.choice(np.flatnonzero(random.choice(allows[site][allows[site].any(axis=1)]))))
        return Truth("fault", int(sites.buses[site, 0]), site, shape, 0.0, self.log_uniform(*FAULT_OHM))

    def strike(self, truth: Truth, frames: float) -> None:
        """A new fault."""
        self.faults.append(Placed(self.timeline.now, truth, self.circuit.grid))
        self.timeline.hold(self.faulted_pu(truth), frames)

    def rest(self, frames: float = STEADY_FRAMES) -> None:
        self.timeline.hold(self.healthy_pu(), frames)

    def toggle(self, switch: int, lag_frames: float) -> None:
        """It says so some time later."""
        closed = list(self.circuit.grid.closed)
        closed[switch] = not closed[switch]
        self.circuit = replace(self.circuit, grid=self.circuit.grid.switched(closed), guess=None)
        self.reports.append((self.timeline.now + lag_frames, switch, closed[switch]))

    def log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def record(self) -> Floats:
        """[frame, sensor, channel] in the feeder's layout, NaN where there is no reading."""
        phasor_pu = self.timeline.phasors_pu(self.filter)
        phasor_pu = self._world.record(TICK_S * np.arange(len(phasor_pu)), phasor_pu)
        for frame, sensor, reading in self.failures:
            phasor_pu[int(frame) :, self._probes.sensor == sensor] *= reading
        layout, (sensors, channels) = self.feeder.layout, self._probes.layout.shape
        values = np.full((len(phasor_pu), *layout.shape), np.nan, np.float32)
        values[:, :sensors, :channels] = self._probes.values(phasor_pu)
        for frame, switch, closed in self.reports:
            values[int(np.ceil(frame)), layout.sensor_index[layout.switches[switch]], -1] = closed
        return values
