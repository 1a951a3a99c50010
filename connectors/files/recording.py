"""Files of readings as one source, merged by time on disk."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nodewake.connectors.files.readers import ReadingsFile
from nodewake.connectors.readings.records import OFFSET, PARTITION
from nodewake.connectors.readings.rejects import Reject
from nodewake.connectors.readings.sources import Delivery, Position, Source
from nodewake.models.arrays import Ints
from nodewake.models.errors import InputError, suggestion
from nodewake.models.stream.readings import Progress

RECORDS_PER_BATCH = 2**15
SORT_MEMORY = "1GB"


@dataclass(frozen=True)
class Recording(Source):
    """Files that have been read once, so that any error in them has already been raised."""

    name: str
    folder: Path  # holds their records, unsorted, and their rejects
    places: tuple[str, ...]
    columns: tuple[frozenset[str], ...]  # of each file, in lower case
    size: int  # in records
    zone: str | None  # as the first file that declares one does
    network: str | None = None

    def place(self, partition: int, offset: int) -> str:
        return f"{self.places[partition]} {offset}"

    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        ordered = Progress(time.time(), ordered=True)
        rejects = self.rejects()
        while some := list(islice(rejects, RECORDS_PER_BATCH)):
            yield Delivery(ordered, rejects=some), start
        for records, shape in self._merged():
            tables = [self._as_written(records.filter(shape == one), one) for one in np.unique(shape)]
            yield Delivery(ordered, records=tables), start
        yield Delivery(Progress(time.time(), ended=True)), start

    def tables(self) -> Iterator[pa.Table]:
        """Every record, in order of time."""
        for records, shape in self._merged():
            for start, stop in pairwise([*np.flatnonzero(np.diff(shape, prepend=-1)), len(records)]):
                yield self._as_written(records.slice(start, stop - start), shape[start])

    def rejects(self) -> Iterator[Reject]:
        with (self.folder / "rejects").open("rb") as file:
            yield from map(msgspec.json.Decoder(Reject).decode, file)

    def of_one_network(self, chosen: str | None) -> Self:
        """The readings of the chosen network, or of the only one that its records name."""
        with self.relation() as records:
            names = distinct(records, "network") if "network" in records.columns else []
        if chosen and names and chosen not in names:
            raise InputError(f"{self.name} has no readings of the network {chosen}.{suggestion(chosen, names)}")
        if not chosen and len(names) > 1:
            raise InputError(f"{self.name} holds several networks ({', '.join(names[:5])}). Choose with --network.")
        return replace(self, network=chosen or next(iter(names), None))

    @contextmanager
    def relation(self) -> Iterator[duckdb.DuckDBPyRelation]:
        """The records to query, without those that name a network other than the chosen one."""
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": SORT_MEMORY,
            "temp_directory": str(self.folder / "sort"),
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            records = connection.read_parquet(str(self.folder / "*.parquet"), union_by_name=True)
            if self.network and "network" in records.columns:
                named = duckdb.ColumnExpression("network")
                records = records.filter(named.isnull() | (named == duckdb.ConstantExpression(self.network)))
            yield records

    def _merged(self) -> Iterator[tuple[pa.Table, Ints]]:
        """Records in order of time, each with its shape: the number of the first file that has the same columns."""
        shapes = np.array([self.columns.index(columns) for columns in self.columns])
        with self.relation() as records:
            for batch in records.order(f'time, "{PARTITION}", "{OFFSET}", sensor').to_arrow_reader(RECORDS_PER_BATCH):
                yield pa.Table.from_batches([batch]), shapes[batch[PARTITION].to_numpy()]

    def _as_written(self, records: pa.Table, shape: int) -> pa.Table:
        """Without the empty columns that merging gave them, which would pass for channels with missing values."""
        return records.select([name for name in records.column_names if name.lower() in self.columns[shape]])


def distinct(records: duckdb.DuckDBPyRelation, column: str) -> list[str]:
    return sorted(name for (name,) in records.select(column).distinct().fetchall() if name is not None)


@contextmanager
def open_recording(paths: Sequence[Path], channel: str, zone: str | None) -> Iterator[Recording]:
    """Reads the files into a temporary folder. `channel` names a wide file's values; `zone` is for bare stamps."""
    with TemporaryDirectory(prefix="nodewake-") as scratch:
        folder, size = Path(scratch), 0
        files: list[ReadingsFile] = []
        with (folder / "rejects").open("wb") as rejects:
            first_rejects: dict[int, Reject] = {}

            def reject(found: Reject) -> None:
                first_rejects.setdefault(len(files) - 1, found)
                rejects.write(msgspec.json.encode(found) + b"\n")

            for number, path in enumerate(paths):
                files.append(ReadingsFile(path, number, channel, zone, reject))
                before = size
                for records in filter(len, files[-1].tables()):
                    pq.write_table(records, folder / f"{size}.parquet")
                    size += len(records)
                if size == before and number in first_rejects:
                    first = first_rejects[number]
                    raise InputError(f"{path} has no usable reading. {first.source}: {first.reason}")
        name = str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
        if size == 0:
            raise InputError(f"There are no readings in {name}.")
        own_zone = next((file.own_zone for file in files if file.own_zone), None)
        places, columns = zip(*((file.place, file.columns) for file in files), strict=True)
        yield Recording(name, folder, places, columns, size, own_zone)
