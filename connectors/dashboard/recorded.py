"""A replay's output as a board that can be set to any moment."""

from bisect import bisect_right
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nodewake.connectors.dashboard.board import Board, Pane
from nodewake.connectors.dashboard.subject import Replayed
from nodewake.connectors.files.blame import blaming
from nodewake.connectors.outputs.formats import TIME
from nodewake.connectors.outputs.parsing import parse_forecasts, parse_snapshots
from nodewake.models.stream.ticks import US, span_us

SNAPSHOTS, FORECASTS = "snapshots.parquet", "forecasts.parquet"
MAX_TRACK_BYTES = 2**25  # less than a live board's, since each moment is read anew


class RecordedBoard(Board):
    def __init__(self, folder: Path) -> None:
        self._folder, self.replayed = folder, Replayed.load(folder)
        self.panes = {self.replayed.subject.name: Pane(self.replayed.subject, None)}
        with blaming(folder / SNAPSHOTS, pa.ArrowException):
            batches = pq.ParquetFile(folder / SNAPSHOTS).iter_batches(2**20, columns=["time"])
            times = [pc.unique(batch["time"]).cast(pa.int64()).to_numpy() for batch in batches]
        self._times_us = np.unique(np.concatenate([[self.replayed.first_us], *times]))
        # Kept apart, so that the map need not wait for a chart.
        self._glance, self._study = (lru_cache(2)(self._read) for _ in range(2))
        self.pane(self.replayed.subject.name, brief=True)  # so that a damaged file is reported at once

    def pane(self, network: str, at_us: int | None = None, brief: bool = False) -> Pane:
        """If `brief`, it has only the latest tick."""
        subject, at_us = self.panes[network].subject, self.replayed.last_us if at_us is None else at_us
        time_us = int(self._times_us[max(bisect_right(self._times_us, at_us) - 1, 0)])
        found = self._glance(time_us, True) if brief else self._study(time_us, False)
        return Pane(subject, found.track, lambda: at_us / US, found.latest, time_us / US, time_us)

    def _read(self, time_us: int, brief: bool) -> Pane:
        subject, tick_s = self.replayed.subject, self.replayed.tick_s
        pane = Pane.of(subject, MAX_TRACK_BYTES)
        since_us = time_us - (span_us(pane.track.length - 1, tick_s) if pane.track and not brief else 0)
        if snapshots := parse_snapshots(self._rows(SNAPSHOTS, "time", since_us, time_us), subject.layout, tick_s):
            pane.add_snapshots(snapshots)
        if outlook := subject.outlook:
            rows = self._rows(FORECASTS, "issued", since_us, time_us)
            pane.add_forecasts(parse_forecasts(rows, outlook.layout, tick_s, outlook.horizon))
        return pane

    def _rows(self, name: str, column: str, since_us: int, until_us: int) -> pa.Table:
        within = (pc.field(column) >= pa.scalar(since_us, TIME)) & (pc.field(column) <= pa.scalar(until_us, TIME))
        with blaming(self._folder / name, pa.ArrowException):
            return pq.read_table(self._folder / name, filters=within, read_dictionary=["network", "sensor", "channel"])
