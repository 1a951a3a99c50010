"""A replay's output as a board that can be set to any moment."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from nodewake.connectors.dashboard.board import Board, Pane
from nodewake.connectors.dashboard.subject import REPLAY_FILE, Replayed
from nodewake.connectors.files.blame import blaming
from nodewake.connectors.outputs.formats import TIME
from nodewake.connectors.outputs.parsing import parse_forecasts, parse_snapshots
from nodewake.models.stream.ticks import US, span_us

MAX_TRACK_BYTES = 2**25  # less than a live board's, since each moment is read anew
SLACK_US = 999  # a browser's times are whole milliseconds
REPLACED = "This folder has changed. Start the dashboard again to see what it holds now."
_PARQUET = ds.ParquetFileFormat(dictionary_columns=["network", "sensor", "channel"])


class _Rows:
    """A Parquet file in order of time. It is kept open, so another replay into the folder does not change it."""

    def __init__(self, path: Path, time_column: str) -> None:
        self._path, self._column = path, time_column
        with blaming(path, pa.ArrowException):
            self._file = _PARQUET.make_fragment(pa.OSFile(str(path)))
            self._file.ensure_complete_metadata()

    def times_us(self) -> Iterator[int]:
        """With few repeats."""
        with blaming(self._path, pa.ArrowException):
            for group in self._file.split_by_row_group():
                times = group.to_table(columns=[self._column])[self._column]
                yield from pc.unique(times).cast(pa.int64()).to_pylist()

    def between(self, since_us: int, until_us: int) -> Iterator[pa.Table]:
        """A row group at a time, since rows take many times the memory of a track."""
        time = pc.field(self._column)
        within = (time >= pa.scalar(since_us, TIME)) & (time <= pa.scalar(until_us, TIME))
        with blaming(self._path, pa.ArrowException):
            for group in self._file.split_by_row_group(within):
                yield group.to_table(filter=within)


class RecordedBoard(Board):
    def __init__(self, folder: Path) -> None:
        self._folder, self.replayed = folder, Replayed.load(folder)
        self._written_ns = self._stamp_ns()
        self.panes = {self.replayed.subject.name: Pane(self.replayed.subject, None)}
        self._snapshots = _Rows(folder / "snapshots.parquet", "time")
        self._forecasts = _Rows(folder / "forecasts.parquet", "issued")
        self._times_us = np.unique(np.fromiter(self._snapshots.times_us(), np.int64))
        # Kept apart, so that the map need not wait for a chart.
        self._glance = lru_cache(2)(partial(self._read, brief=True))
        self._study = lru_cache(2)(partial(self._read, brief=False))
        self.pane(self.replayed.subject.name, brief=True)  # so that a damaged file is reported at once

    def problems(self) -> list[str]:
        return [] if self._stamp_ns() == self._written_ns else [REPLACED]

    def pane(self, network: str, at_us: int | None = None, brief: bool = False) -> Pane:
        """If `brief`, it has only the latest tick."""
        subject, at_us = self.panes[network].subject, self.replayed.last_us if at_us is None else at_us
        past_us = self._times_us[: self._times_us.searchsorted(at_us + SLACK_US, "right")]
        if not len(past_us):
            return Pane.of(subject, 0)
        time_us = int(past_us[-1])
        found = self._glance(time_us) if brief else self._study(time_us)
        return replace(found, clock_s=lambda: max(at_us, time_us) / US, arrived_s=time_us / US, version=time_us)

    def _read(self, time_us: int, brief: bool) -> Pane:
        subject, tick_s = self.replayed.subject, self.replayed.tick_s
        pane = Pane.of(subject, 0 if brief else MAX_TRACK_BYTES)
        since_us = time_us - (span_us(pane.track.length - 1, tick_s) + 1 if pane.track and not brief else 0)
        for rows in self._snapshots.between(since_us, time_us):
            pane.add_snapshot_part(parse_snapshots(rows, subject.layout, tick_s))
        if outlook := subject.outlook:
            for rows in self._forecasts.between(since_us, time_us):
                pane.add_forecasts(parse_forecasts(rows, outlook.layout, tick_s, outlook.horizon))
        return pane

    def _stamp_ns(self) -> int | None:
        with suppress(OSError):
            return (self._folder / REPLAY_FILE).stat().st_mtime_ns
        return None
