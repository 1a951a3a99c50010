"""Finds the header and the delimiter of a CSV file as people really save one."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from nodewake.connectors.files.blame import blaming
from nodewake.models.errors import InputError

DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 50


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    names: list[str]

    @property
    def decimal_comma(self) -> bool:
        """Spreadsheets separate cells by semicolons exactly where numbers have decimal commas."""
        return self.delimiter == ";"


def open_text(path: Path) -> TextIO:
    return io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig", newline="")


def find_header(path: Path, required: Sequence[str]) -> Header:
    """The first line that names every required column, in any case. Lines above it are a title."""
    with blaming(path, pa.ArrowException), open_text(path) as file:
        lines = list(islice(file, MAX_TITLE_LINES))
        for line, text in enumerate(lines, 1):
            for delimiter in DELIMITERS:
                cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
                names = [cell.strip() for cell in cells]
                if set(required) <= {name.lower() for name in names}:
                    refuse_repeats(path, names)
                    return Header(line, delimiter, names)
    first = next((text.strip() for text in lines if text.strip()), None)
    found = f"It starts with {first[:100]!r}." if first else "It is empty."
    raise InputError(f"{path} needs a header that names {' and '.join(required)}. {found}")


def refuse_repeats(path: Path, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if name and count > 1:
            raise InputError(f"{path} has {count} columns named {name}.")
