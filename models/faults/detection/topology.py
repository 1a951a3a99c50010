"""The states of a grid's switches, and a locator for each way they stand."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from nodewake.models.arrays import Bools
from nodewake.models.faults.detection.change import Change
from nodewake.models.faults.detection.outage import DEAD
from nodewake.models.faults.location.describe import Diagnosis
from nodewake.models.faults.locator import Locator
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.grid import LIVE_V, Grid
from nodewake.models.faults.physics.probes import Sensor

Closed = tuple[bool, ...]  # [switch]
KEPT_TOPOLOGIES = 4


class Topologies:
    def __init__(self, grid: Grid, sensors: Sequence[Sensor], build: Callable[[Grid], Locator]) -> None:
        self.grid, self._buses = grid, [sensor.bus for sensor in sensors]
        self._normal = build(grid)
        self.probes = self._normal.probes
        self._switched = lru_cache(KEPT_TOPOLOGIES)(lambda closed: build(grid.switched(closed)))
        self._supplied = lru_cache(16 * KEPT_TOPOLOGIES)(self._supplied_probes)

    def credible(self, closed: Closed, change: Change) -> Closed:
        """A voltage where these switches leave none shows that they are out of date: then the grid model stands."""
        if closed == self.grid.closed:
            return closed
        live = change.probes[~change.is_current]
        unfed, normally_unfed = (np.count_nonzero(~self._supplied(one)[live]) for one in (closed, self.grid.closed))
        return self.grid.closed if unfed > normally_unfed else closed

    def diagnose(self, change: Change, closed: Closed, onset_us: int, ongoing: bool = False) -> Diagnosis | None:
        """The fault that made this change, or None if it is harmless."""
        if not change.is_significant:
            return None
        locator = self._normal if closed == self.grid.closed else self._switched(closed)
        diagnosis = locator.diagnose(change, onset_us, ongoing)
        if ongoing or (diagnosis and diagnosis.fault.bus):
            return diagnosis
        # A sensor that the fault has knocked out reads nothing, and would hide it.
        sensor = self.probes.sensor[change.probes]
        spared = ~np.isin(sensor, sensor[~change.is_current & (np.abs(change.during) < DEAD)])
        if spared.all() or not change[spared].is_significant:
            return diagnosis
        return locator.diagnose(change[spared], onset_us)

    def _supplied_probes(self, closed: Closed) -> Bools:
        voltage = Circuit(self.grid.switched(closed)).bus_v[self._buses]
        live = np.any(np.abs(voltage) > LIVE_V, axis=1)
        return np.asarray(live)[self.probes.sensor]
