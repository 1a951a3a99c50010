"""Reads one CSV or Parquet file, long or wide, as tables of records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.files.csv_rows import CsvRows, stacked
from nodewake.connectors.files.header import refuse_repeats
from nodewake.connectors.readings import records
from nodewake.connectors.readings.columns import Refuse, as_field, as_numbers, as_text, parse_times
from nodewake.connectors.readings.records import OFFSET, PARTITION, field_name, fields_of
from nodewake.connectors.readings.rejects import Reject, Unusable
from nodewake.connectors.readings.times import MissingZone
from nodewake.models.arrays import Ints
from nodewake.models.errors import InputError

CELLS_PER_BATCH = 2**18
MIN_ROWS_PER_BATCH = 256  # each column of a batch has a fixed cost
PARQUET_BUFFER_BYTES = 2**23


@dataclass
class ReadingsFile:
    path: Path
    number: int  # among the files read together
    channel: str  # of a wide file's values
    zone: str | None  # of stamps that have none
    reject: Callable[[Reject], None]
    own_zone: str | None = None  # as a Parquet file declares it

    def __post_init__(self) -> None:
        with blaming(self.path), self.path.open("rb") as file:
            self.is_parquet = file.read(4) == b"PAR1" or self.path.suffix.lower() == ".parquet"
        self.place = f"{self.path}, {'row' if self.is_parquet else 'line'}"

    def tables(self) -> Iterator[pa.Table]:
        with blaming(self.path, pa.ArrowException):
            for table, line in self._parquet_rows() if self.is_parquet else CsvRows(self.path, self.reject):
                yield from self._records(table, line)

    def _records(self, table: pa.Table, line: Ints) -> Iterator[pa.Table]:
        def refuse(row: int, cause: Unusable) -> None:
            if isinstance(cause, MissingZone):
                raise InputError(f"{self.place} {line[row]}: {cause.reason} Give it with --timezone.")
            raw = records.row_as_json(table, row)
            self.reject(Reject(None, cause.code, cause.reason, f"{self.place} {line[row]}", raw))

        if "sensor" in table.column_names:
            yield records.to_records(table, np.full(len(table), self.number), line, self.zone, refuse)
        else:
            yield from self._melted(table, line, refuse)

    def _melted(self, table: pa.Table, line: Ints, refuse: Refuse) -> Iterator[pa.Table]:
        """A record for each filled cell of a wide table, by row and then by sensor."""
        names = sorted(fields_of(table.column_names))
        if not names:
            raise InputError(f"{self.path} has a time column, but no values.")
        time_us, timed = parse_times(table["time"], self.zone, refuse)
        sensors, cells = pa.array(names), stacked(_of_one_type(table.select(names)))
        networks = as_text(table["network"]) if "network" in table.column_names else None
        step = max(1, CELLS_PER_BATCH // len(names))  # whole rows, since merging keeps their order only then
        for start in range(0, len(table), step):
            cell = np.arange(start * len(names), min(start + step, len(table)) * len(names))
            row, sensor = np.divmod(cell, len(names))
            value = as_field(cells.take(sensor * len(table) + row))
            filled = timed[row] & ~np.isnan(as_numbers(value, self.channel))
            row, sensor, value = row[filled], sensor[filled], value.filter(filled)
            columns = {"sensor": sensors.take(sensor), "time": time_us[row], self.channel: value}
            columns |= {PARTITION: np.full(len(row), self.number), OFFSET: line[row]}
            yield pa.table(columns if networks is None else columns | {"network": networks.take(row)})

    def _parquet_rows(self) -> Iterator[tuple[pa.Table, Ints]]:
        footer = pq.read_metadata(self.path)
        # Otherwise Arrow holds whole row groups, and every one that it has read.
        buffer_size = max(2**12, PARQUET_BUFFER_BYTES // max(1, footer.num_columns))
        file = pq.ParquetFile(self.path, metadata=footer, buffer_size=buffer_size, pre_buffer=False)
        names = [field_name(name) for name in file.schema_arrow.names]
        refuse_repeats(self.path, names)
        if "time" not in names:
            raise InputError(f"{self.path} has no column named time. Its columns start with {', '.join(names[:5])}.")
        self.own_zone = getattr(file.schema_arrow.types[names.index("time")], "tz", None)
        done = 0
        for batch in file.iter_batches(max(MIN_ROWS_PER_BATCH, CELLS_PER_BATCH // len(names)), use_threads=False):
            yield pa.Table.from_batches([batch]).rename_columns(names), done + 1 + np.arange(len(batch))
            done += len(batch)


def _of_one_type(table: pa.Table) -> pa.Table:
    """As they are, or else as numbers, or else as text."""
    for convert in (as_field, as_text):
        if len(set(table.schema.types)) > 1:
            table = pa.table(list(map(convert, table.columns)), table.column_names)
    return table
