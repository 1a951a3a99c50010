"""A simulated feeder and a simulated road network, as files and as live sources."""

import csv
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nodewake.connectors.grids.demo import simulate_pmus, write_demo_grid
from nodewake.connectors.readings.pacing import paced
from nodewake.connectors.readings.records import OFFSET, PARTITION, for_export
from nodewake.connectors.readings.sources import Delivery, Position, Source
from nodewake.connectors.readings.times import format_time
from nodewake.models.arrays import Floats, Ints
from nodewake.models.faults.synthetic import simulation
from nodewake.models.faults.synthetic.simulation import TrueEvent
from nodewake.models.forecast import roads
from nodewake.models.stream.readings import Progress
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.ticks import US, time_of

HISTORY_DAYS = 21.25  # so that the live readings start just before a morning's rush
SAMPLE_START_S = 1_772_323_200  # 1 March 2026
SAMPLE_EVENTS = 12
WARM_DAYS = 1 + 1 / 24
FAILING_SENSOR, FAILED_FOR_S = "west-10", 7200


@dataclass(frozen=True)
class SimulatedSource(Source):
    name: str
    tables: Callable[[], Iterable[pa.Table]]

    def place(self, partition: int, offset: int) -> str:
        return self.name

    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        for records in self.tables():
            yield Delivery(Progress(time.time()), records=[records]), start


@dataclass(frozen=True)
class Sample:
    """The files in one folder."""

    folder: Path

    @property
    def grid(self) -> Path:
        return self.folder / "feeder.json"

    @property
    def sensors(self) -> Path:
        return self.folder / "sensors.csv"

    @property
    def edges(self) -> Path:
        return self.folder / "edges.csv"

    @property
    def coordinates(self) -> Path:
        return self.folder / "coordinates.csv"

    @property
    def history(self) -> Path:
        return self.folder / "history.parquet"

    def write(self) -> None:
        write_demo_grid(self.grid, self.sensors)
        pieces = list(islice(self.phasors(SAMPLE_START_S), SAMPLE_EVENTS))
        pq.write_table(for_export(pa.concat_tables(table for table, _, _ in pieces)), self.folder / "phasors.parquet")
        events = [(format_time(onset), it.kind, it.bus, it.fault_type, it.phases, it.ohm) for _, onset, it in pieces]
        _write_csv(self.folder / "events.csv", [("onset", "kind", "bus", "fault_type", "phases", "ohm"), *events])

        network = roads.simulate_roads(1)
        ends = (np.take(network.sensors, end) for end in (network.graph.source, network.graph.target))
        _write_csv(self.edges, [("from", "to"), *zip(*ends, strict=True)])
        _write_csv(
            self.coordinates, [("sensor", "x", "y"), *zip(network.sensors, *network.position.T.round(3), strict=True)]
        )
        pq.write_table(for_export(speeds(0, HISTORY_DAYS)), self.history)
        pq.write_table(for_export(speeds(HISTORY_DAYS, 1)), self.folder / "live.parquet")

    def phasors(self, start_s: int | None, piece_s: int = 5) -> Iterator[tuple[pa.Table, int, TrueEvent]]:
        """Some seconds of records at a time, without end, each with the onset and the truth of its event.

        Without `start_s`, they start when the first is ready, however long this machine takes for that.
        """
        first_tick = None if start_s is None else int(start_s / simulation.TICK_S)
        for piece in simulate_pmus(self.grid, self.sensors, seed=0, piece_frames=int(piece_s / simulation.TICK_S)):
            if first_tick is None:
                first_tick = int(time.time() / simulation.TICK_S)
            time_us = time_of(first_tick + piece.first_frame + np.arange(len(piece.values)), simulation.TICK_S)
            onset_us = int(time_us[piece.event.frame - piece.first_frame])
            yield _records(piece.layout, time_us, piece.values), onset_us, piece.event


class LiveRoads:
    """A day of traffic at once, so that there is a past to show, and then the next morning's rush, sped up."""

    def __init__(self, speed: float, seconds: float) -> None:
        records = speeds(HISTORY_DAYS, WARM_DAYS + min(0.1 + seconds * speed / 86400, 300))
        self.start_us = records["time"][0].as_py() + round(WARM_DAYS * 86400) * US
        failed = (pc.field("sensor") == FAILING_SENSOR) & (pc.field("time") > self.start_us - FAILED_FOR_S * US)
        self._records, self._speed, self._started_s = records.filter(~failed), speed, time.monotonic()

    def clock_s(self) -> float:
        return float(self.start_us / US + (time.monotonic() - self._started_s) * self._speed)

    def tables(self) -> Iterator[pa.Table]:
        yield self._records.filter(pc.field("time") < self.start_us)
        self._started_s = time.monotonic()
        yield from paced([self._records.filter(pc.field("time") >= self.start_us)], self._speed)


def speeds(first_day: float, days: float) -> pa.Table:
    network, rows = roads.simulate_roads(first_day + days), slice(round(first_day * roads.TICKS_PER_DAY), None)
    time_us = time_of(network.tick[rows], network.tick_s)
    return _records(Layout(network.sensors, ("speed",)), time_us, network.speed_mph[rows, :, None])


def _records(layout: Layout, time_us: Ints, values: Floats) -> pa.Table:
    """From values as [time, sensor, channel]."""
    given = ~np.isnan(values)
    row, sensor = np.nonzero(given.any(axis=2))
    columns = {"sensor": np.take(layout.sensors, sensor), "time": time_us[row], PARTITION: 0 * row, OFFSET: row}
    for channel in np.flatnonzero(given.any(axis=(0, 1))):
        columns[layout.channels[channel]] = values[row, sensor, channel].astype(np.float32)
    return pa.table(columns)


def _write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
