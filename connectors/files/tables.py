"""Small tables that describe a network, such as its edges and its sensors."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.files.header import find_header, open_text, refuse_repeats
from nodewake.models.errors import InputError


@dataclass(frozen=True)
class Row:
    place: str  # the file and the line, for messages
    cells: dict[str, str]  # by column name in lower case
    decimal_comma: bool

    def number(self, column: str) -> float:
        text = self.cells[column]
        try:
            number = float(text.replace(",", ".") if self.decimal_comma else text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{self.place}: the {column} {text!r} is not a number.")
        return number


def read_rows(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows of a CSV file, in which no required cell is empty."""
    header = find_header(path, required)
    names = [name.lower() for name in header.names]
    refuse_repeats(path, names)
    rows = []
    with blaming(path), open_text(path) as file:
        reader = csv.reader(islice(file, header.line, None), delimiter=header.delimiter, skipinitialspace=True)
        for raw in reader:
            texts = [text.strip() for text in raw]
            if not any(texts) or texts == header.names:
                continue
            place = f"{path}, line {header.line + reader.line_num}"
            if any(texts[len(names) :]):
                raise InputError(f"{place} has {len(texts)} cells, but the header has {len(names)}.")
            cells = dict(zip_longest(names, texts[: len(names)], fillvalue=""))
            for name in required:
                if not cells[name]:
                    raise InputError(f"{place}: the column {name} is empty.")
            rows.append(Row(place, cells, header.decimal_comma))
    return rows
