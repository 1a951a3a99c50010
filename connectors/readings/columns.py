"""An Arrow column of any type as text, names, times or numbers.

Each call into Arrow costs as much as a live frame's rows do, so a column that is already right makes none.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodewake.connectors.readings.rejects import Unusable
from nodewake.connectors.readings.times import FIRST_YEAR, LAST_YEAR, parse_time
from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.stream.snapshots import SWITCH_CHANNEL

_MISSING = pa.array(["", "nan", "null", "none", "na", "n/a", "#n/a"])
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
_FLOATS = (pa.float32(), pa.float64())
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FIRST_S, _END_S = np.array([str(FIRST_YEAR), str(LAST_YEAR + 1)], "datetime64[s]").astype(np.int64).tolist()

Refuse = Callable[[int, Unusable], None]


@dataclass(frozen=True)
class Names:
    """A column of trimmed text, so that whatever is done with a name is done once."""

    distinct: list[str | None]  # None for what is empty; trimming may leave a name here twice
    code: Ints  # [row], into `distinct`

    @staticmethod
    def of(column: pa.Array) -> Names:
        encodable = column.type == pa.string() or pa.types.is_timestamp(column.type) or pa.types.is_integer(column.type)
        values, code = factorize(column if encodable else as_text(column))
        texts = (values if values.type == pa.string() else as_text(values)).to_pylist()
        return Names([(text and text.strip()) or None for text in texts], code)

    def among(self, names: Container[str | None]) -> Bools:  # [row]
        return np.array([name in names for name in self.distinct], bool)[self.code]

    def take(self, rows: Ints) -> Names:
        return Names(self.distinct, self.code[rows])

    def text(self) -> pa.Array:
        return pa.array(self.distinct, pa.string()).take(self.code)


def factorize(column: pa.Array) -> tuple[pa.Array, Ints]:
    """The distinct values, and which of them each row has."""
    whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    encoded = whole.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy().astype(np.int64)


def parse_times(column: pa.Array, zone: str | None, refuse: Refuse) -> tuple[Ints, Bools]:
    """Microseconds since the epoch, and which rows have them. Each distinct stamp is parsed once."""
    if (time_us := _instants_us(column)) is not None:
        return time_us, np.ones(len(column), bool)
    stamps = Names.of(column)
    parsed, causes = [], {}
    for code, stamp in enumerate(stamps.distinct):
        try:
            parsed.append(parse_time(stamp, zone))
        except Unusable as cause:
            parsed.append(0)
            causes[code] = cause
    timed = np.ones(len(column), bool)
    for row in np.flatnonzero(np.isin(stamps.code, list(causes))).tolist() if causes else ():
        refuse(row, causes[stamps.code[row]])
        timed[row] = False
    return np.array(parsed, np.int64)[stamps.code], timed


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed text, with null for what is empty."""
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:  # lists, structures and bytes, which no network will take
        return pc.if_else(column.is_valid(), f"<{column.type}>", None)
    if pa.types.is_primitive(column.type):
        return text
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), None, text)


def as_field(column: pa.Array) -> pa.Array:
    if column.type in _FLOATS:
        return column
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.cast(pa.float64(), safe=False)
    return as_text(column)


def as_numbers(field: pa.Array, channel: str) -> Floats:
    """A field's values, with NaN for what is missing and infinity for what cannot be a value."""
    if pa.types.is_string(field.type):
        text = pc.ascii_lower(field)
        if channel == SWITCH_CHANNEL:
            text = pc.replace_substring(pc.replace_substring(text, "true", "1"), "false", "0")
        otherwise = pc.if_else(pc.is_in(text, _MISSING), "nan", "inf")
        field = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, otherwise).cast(pa.float64())
    with np.errstate(over="ignore", invalid="ignore"):
        numbers: Floats = field.to_numpy(zero_copy_only=False).astype(np.float32, copy=False)
    if channel == SWITCH_CHANNEL:
        return np.where((numbers == 0) | (numbers == 1) | np.isnan(numbers), numbers, np.float32(np.inf))
    return numbers


def _instants_us(column: pa.Array) -> Ints | None:
    """Stamps that have a zone need no parsing, so long as there is none to refuse."""
    kind = column.type
    if not (pa.types.is_timestamp(kind) and kind.tz and len(column)) or column.null_count:
        return None
    counts: Ints = column.to_numpy(zero_copy_only=False).view(np.int64)
    per_second = _PER_SECOND[kind.unit]
    if not _FIRST_S * per_second <= int(counts.min()) <= int(counts.max()) < _END_S * per_second:
        return None
    return counts // 1000 if kind.unit == "ns" else counts * (10**6 // per_second)
