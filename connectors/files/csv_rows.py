"""The rows of a CSV file of readings, as text, with the number of each one's line."""

import csv
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nodewake.connectors.files.header import find_header, open_text, refuse_repeats
from nodewake.connectors.readings.columns import as_text
from nodewake.connectors.readings.records import columns_of, field_name, fields_of
from nodewake.connectors.readings.rejects import Reject
from nodewake.models.arrays import Ints
from nodewake.models.errors import InputError

BLOCK_CHARACTERS = 2**22
# Each column of a block has a fixed cost, so a very wide file's blocks are longer.
CHARACTERS_PER_COLUMN, MAX_BLOCK_CHARACTERS = 2**10, 2**28


class CsvRows:
    def __init__(self, path: Path, reject: Callable[[Reject], None]) -> None:
        self.path, self.reject, self.header = path, reject, find_header(path, ["time"])
        self.names = [field_name(name) or f"Unnamed: {index}" for index, name in enumerate(self.header.names)]
        refuse_repeats(path, self.names)
        # Python has decoded the text already. Arrow could not report a bad byte in a row that it sets aside.
        self.all_text = pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(self.names, pa.string())
        )

    def __iter__(self) -> Iterator[tuple[pa.Table, Ints]]:
        length = min(max(BLOCK_CHARACTERS, CHARACTERS_PER_COLUMN * len(self.names)), MAX_BLOCK_CHARACTERS)
        with open_text(self.path) as file:
            done = len(list(islice(file, self.header.line)))
            blocks = iter(lambda: file.read(length) + file.readline(), "")
            for block, following in pairwise(chain(blocks, [""])):
                # A blank line stands in for those that follow, for an open quote to swallow.
                table, ragged = self._parse(block + "\r\n" if following else block)
                lines = len(table) + len(ragged)
                line = done + 1 + np.delete(np.arange(lines), list(ragged))
                if '"' in block:
                    broken = pc.match_substring_regex(stacked(table), "[\r\n]")
                    if pc.any(broken).as_py():
                        raise self._open_quote(line[pc.index(broken, True).as_py() % len(table)])
                yield self._tidy(table, line)
                for row, text in ragged.items():
                    self._refuse_ragged(done + 1 + row, text)
                done += lines - 1

    def _parse(self, block: str) -> tuple[pa.Table, dict[int, str]]:
        """The rows that have the header's number of cells, and the text of the others by their place in the block."""
        ragged: dict[int, str] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged[row.number - 2] = row.text
            return "skip"

        # Arrow would drop a byte-order mark at the very start, and numbers the rows that it sets aside only when it
        # reads on one thread.
        content = b"\n" + block.encode()
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content), skip_rows=1, column_names=self.names),
            pyarrow.csv.ParseOptions(
                delimiter=self.header.delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            self.all_text,
        )
        return table, ragged

    def _tidy(self, table: pa.Table, line: Ints) -> tuple[pa.Table, Ints]:
        """Drops blank rows and repeats of the header, and turns decimal commas into points."""
        time = pc.ascii_lower(as_text(table["time"]))
        keep = pc.not_equal(time, "time").fill_null(False).to_numpy().copy()
        if len(untimed := np.flatnonzero(time.is_null())):
            filled = as_text(stacked(table.take(untimed))).is_valid().to_numpy(zero_copy_only=False)
            keep[untimed] = filled.reshape(-1, len(untimed)).any(axis=0)
        if self.header.decimal_comma and (fields := fields_of(self.names)):
            cells, rows = pc.replace_substring(stacked(table.select(fields)), ",", "."), len(table)
            pointed = {name: cells.slice(index * rows, rows) for index, name in enumerate(fields)}
            table = pa.table(columns_of(table) | pointed)
        return (table, line) if keep.all() else (table.filter(keep), line[keep])

    def _refuse_ragged(self, line: int, text: str) -> None:
        if "\n" in text or "\r" in text:
            raise self._open_quote(line)
        if text.strip(f"{self.header.delimiter} \t\x1a"):
            cells = len(next(csv.reader([text], delimiter=self.header.delimiter)))
            reason = f"The header has {len(self.names)} cells, and this line has {cells}."
            self.reject(Reject(None, "malformed", reason, f"{self.path}, line {line}", text))

    def _open_quote(self, line: int) -> InputError:
        """An unclosed quote swallows the lines after it, and cannot be told from a cell that holds several."""
        return InputError(f"{self.path}, line {line}: a quote opens and does not close on the same line.")


def stacked(table: pa.Table) -> pa.Array:
    """Columns of one type, end to end, so that one call treats them all."""
    chunks = [chunk for column in table.columns for chunk in column.chunks]
    return pa.chunked_array(chunks, table.field(0).type).combine_chunks()
