"""An external merge sort of records by time. Tables of different columns stay apart, each in its own shape."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from nodewake.connectors.readings.records import OFFSET, PARTITION
from nodewake.models.arrays import Ints

# Records are sorted a run at a time, and read back a piece at a time. Merging holds a piece or two of each run that
# spans the moment: of one run if the files are in order, and of every run if they are shuffled.
RECORDS_PER_RUN, RECORDS_PER_PIECE = 2**18, 2**11
RECORDS_PER_BATCH = 2**15
END_US = np.iinfo(np.int64).max


@dataclass(frozen=True)
class SortedRuns:
    path: Path
    size: int  # in records
    pieces: Ints  # [piece, 2], its first time and its place in the file, in order of the former

    @classmethod
    def write(cls, tables: Iterable[pa.Table], path: Path) -> Self:
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        pieces, size = [], 0
        with pa.OSFile(str(path), "wb") as file:
            for run in _runs(tables):
                size += len(run)
                for start, first_us in enumerate(_times(run)[::RECORDS_PER_PIECE].tolist()):
                    pieces.append((first_us, file.tell()))
                    with pa.ipc.new_stream(file, run.schema, options=options) as writer:
                        writer.write(run.slice(start * RECORDS_PER_PIECE, RECORDS_PER_PIECE))
        return cls(path, size, np.array(sorted(pieces), np.int64).reshape(-1, 2))

    def merged(self) -> Iterator[list[pa.Table]]:
        """Batches in order of time, each as a sorted table for every shape in it."""
        options = pa.ipc.IpcReadOptions(use_threads=False)
        held: list[pa.Table] = []
        wanted = RECORDS_PER_BATCH
        with pa.OSFile(str(self.path)) as file:
            for place, next_us in zip(self.pieces[:, 1], np.append(self.pieces[1:, 0], END_US), strict=True):
                file.seek(place)
                held.append(pa.ipc.open_stream(file, options=options).read_all())
                wanted -= len(held[-1])
                if wanted <= 0 or next_us == END_US:
                    ready, held = _split(_sorted(held), next_us)
                    yield from _batches(ready)
                    # What is held is sorted again, which stays linear if as much is read in between.
                    wanted = max(RECORDS_PER_BATCH, sum(map(len, held)))


def interleaved(tables: Sequence[pa.Table]) -> Iterator[pa.Table]:
    """A batch's tables, in slices that follow each other in time."""
    shape = np.repeat(range(len(tables)), list(map(len, tables)))[_order(tables)]
    done = [0] * len(tables)
    for start, stop in pairwise([*np.flatnonzero(np.diff(shape, prepend=-1)), len(shape)]):
        yield tables[shape[start]].slice(done[shape[start]], stop - start)
        done[shape[start]] += stop - start


def _runs(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    gathered, size = [], 0
    for table in tables:
        gathered.append(table)
        size += len(table)
        if size >= RECORDS_PER_RUN:
            yield from _sorted(gathered)
            gathered, size = [], 0
    yield from _sorted(gathered)


def _sorted(tables: Iterable[pa.Table]) -> list[pa.Table]:
    shapes = defaultdict(list)
    for table in tables:
        shapes[table.schema].append(table)
    return [_in_order(pa.concat_tables(alike).combine_chunks()) for alike in shapes.values()]


def _in_order(table: pa.Table) -> pa.Table:
    order = _order([table])
    return table.take(order) if (np.diff(order) < 0).any() else table


def _order(tables: Sequence[pa.Table]) -> Ints:
    """By time, file and line. The cells of one line of a wide file keep their order."""
    keys = (OFFSET, PARTITION, "time")
    return np.lexsort([np.concatenate([table[key].to_numpy() for table in tables]) for key in keys])


def _split(tables: Sequence[pa.Table], time_us: int) -> tuple[list[pa.Table], list[pa.Table]]:
    """Sorted tables' records before that time, and the rest."""
    cuts = [(table, np.searchsorted(_times(table), time_us)) for table in tables]
    return [table[:cut] for table, cut in cuts if cut], [table[cut:] for table, cut in cuts if cut < len(table)]


def _batches(tables: list[pa.Table]) -> Iterator[list[pa.Table]]:
    """Sorted tables, cut between stamps into even batches."""
    if tables:
        times = np.sort(np.concatenate(list(map(_times, tables))), kind="stable")
        for part in np.array_split(times, max(1, round(len(times) / RECORDS_PER_BATCH))):
            batch, tables = _split(tables, part[-1] + 1)
            if batch:
                yield batch


def _times(table: pa.Table) -> Ints:
    times: Ints = table["time"].to_numpy()
    return times
