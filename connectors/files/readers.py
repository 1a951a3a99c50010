"""Reads one CSV or Parquet file, long or wide, as tables of records."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.files.header import find_header, open_text, refuse_repeats
from nodewake.connectors.readings import records
from nodewake.connectors.readings.records import OFFSET, PARTITION, as_field, as_text, field_name, fields_of
from nodewake.connectors.readings.rejects import Reject, Unusable
from nodewake.connectors.readings.times import MissingZone
from nodewake.models.arrays import Ints
from nodewake.models.errors import InputError

CELLS_PER_BATCH = 2**20


@dataclass
class ReadingsFile:
    path: Path
    number: int  # among the files read together
    channel: str  # of a wide file's values
    zone: str | None  # of stamps that have none
    reject: Callable[[Reject], None]
    own_zone: str | None = None  # as a Parquet file declares it
    columns: frozenset[str] = frozenset()  # of its records, in lower case, once they are read

    def __post_init__(self) -> None:
        with blaming(self.path), self.path.open("rb") as file:
            self.is_parquet = file.read(4) == b"PAR1" or self.path.suffix.lower() == ".parquet"
        self.place = f"{self.path}, {'row' if self.is_parquet else 'line'}"

    def tables(self) -> Iterator[pa.Table]:
        with blaming(self.path, pa.ArrowException):
            for table, line in self._parquet_rows() if self.is_parquet else self._csv_rows():
                found = self._records(table, line)
                self.columns = frozenset(map(str.lower, found.column_names))
                yield found

    def _records(self, table: pa.Table, line: Ints) -> pa.Table:
        def refuse(row: int, cause: Unusable) -> None:
            if isinstance(cause, MissingZone):
                raise InputError(f"{self.place} {line[row]}: {cause.reason} Give it with --timezone.")
            raw = records.row_as_json(table, row)
            self.reject(Reject(None, cause.code, cause.reason, f"{self.place} {line[row]}", raw))

        if "sensor" in table.column_names:
            return records.to_records(table, np.full(len(table), self.number), line, self.zone, refuse)

        sensors = fields_of(table.column_names)
        if not sensors:
            raise InputError(f"{self.path} has a time column, but no values.")
        time_us, timed = records.parse_times(table["time"], self.zone, refuse)
        cells = [as_field(table[sensor]) for sensor in sensors]
        if len({column.type for column in cells}) > 1:
            cells = [as_text(column) for column in cells]
        sensor, row = np.divmod(np.arange(len(sensors) * len(table)), len(table))
        value = pa.chunked_array([chunk for column in cells for chunk in column.chunks], cells[0].type)
        columns = {"sensor": pa.array(sensors).take(sensor), "time": time_us[row], self.channel: value}
        columns |= {PARTITION: np.full(len(row), self.number), OFFSET: line[row]}
        if "network" in table.column_names:
            columns["network"] = as_text(table["network"]).take(row)
        return pa.table(columns).filter(timed[row] & ~np.isnan(records.as_numbers(value, self.channel)))

    def _parquet_rows(self) -> Iterator[tuple[pa.Table, Ints]]:
        file = pq.ParquetFile(self.path)
        names = [field_name(name) for name in file.schema_arrow.names]
        refuse_repeats(self.path, names)
        if "time" not in names:
            raise InputError(f"{self.path} has no column named time. Its columns start with {', '.join(names[:5])}.")
        self.own_zone = getattr(file.schema_arrow.types[names.index("time")], "tz", None)
        done = 0
        for batch in file.iter_batches(max(256, CELLS_PER_BATCH // len(names))):
            yield pa.Table.from_arrays(batch.columns, names), done + 1 + np.arange(len(batch))
            done += len(batch)

    def _csv_rows(self) -> Iterator[tuple[pa.Table, Ints]]:
        header = find_header(self.path, ["time"])
        names = [field_name(name) or f"Unnamed: {index}" for index, name in enumerate(header.names)]
        refuse_repeats(self.path, names)
        with open_text(self.path) as file:  # Arrow cannot report a bad byte in a row that it sets aside
            while file.read(CELLS_PER_BATCH):
                pass
        ragged: list[tuple[int, str]] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged.append((row.number, row.text))
            return "skip"

        # Arrow numbers the rows that it sets aside only when it reads on one thread.
        reader = pyarrow.csv.open_csv(
            self.path,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=4 * CELLS_PER_BATCH, skip_rows=header.line, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        last_line = header.line
        for batch in reader:
            span = last_line + 1 + np.arange(len(batch) + len(ragged))
            line = np.setdiff1d(span, [number for number, _ in ragged])[: len(batch)]
            last_line = line.max(initial=last_line)
            for column in batch.columns:
                broken = pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))
                if pc.any(broken).as_py():
                    raise self._open_quote(line[pc.index(broken, True).as_py()])
            yield _tidy(pa.Table.from_batches([batch]), line, header.decimal_comma)
            done = [row for row in ragged if row[0] < last_line]
            del ragged[: len(done)]
            self._refuse_ragged(done, header.delimiter, len(names))
        self._refuse_ragged(ragged, header.delimiter, len(names))

    def _refuse_ragged(self, rows: list[tuple[int, str]], delimiter: str, columns: int) -> None:
        for line, text in rows:
            if "\n" in text or "\r" in text:
                raise self._open_quote(line)
            if text.strip(f"{delimiter} \t\x1a"):
                cells = len(next(csv.reader([text], delimiter=delimiter)))
                reason = f"The header has {columns} cells, and this line has {cells}."
                self.reject(Reject(None, "malformed", reason, f"{self.place} {line}", text))

    def _open_quote(self, line: int) -> InputError:
        """An unclosed quote swallows the lines after it, and cannot be told from a cell that holds several."""
        return InputError(f"{self.place} {line}: a quote opens and does not close on the same line.")


def _tidy(table: pa.Table, line: Ints, decimal_comma: bool) -> tuple[pa.Table, Ints]:
    """Drops blank rows and repeats of the header, and turns decimal commas into points."""
    columns = {name: as_text(table[name]) for name in table.column_names}
    if decimal_comma:
        columns |= {name: pc.replace_substring(columns[name], ",", ".") for name in fields_of(columns)}
    filled = np.any([column.is_valid().to_numpy() for column in columns.values()], axis=0)
    keep = filled & ~pc.equal(pc.ascii_lower(columns["time"]), "time").fill_null(False).to_numpy()
    return pa.table(columns).filter(keep), line[keep]
