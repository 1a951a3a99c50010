"""Records: flat readings in an Arrow table, whatever they came in.

A table of records has `sensor` as text, `time` in microseconds since the epoch, the place of each record, perhaps
`network`, and the other fields as text or numbers. Which of those are channels is for a network to say.
"""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodewake.connectors.readings.rejects import Unusable
from nodewake.connectors.readings.times import format_time, parse_time
from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.stream.snapshots import SWITCH_CHANNEL

# Field names are stripped, so none can collide with these.
PARTITION, OFFSET = " partition", " offset"
KEYS = ("sensor", "time", "network")
UNNAMED_CHANNEL = "value"

_MISSING = pa.array(["", "nan", "null", "none", "na", "n/a", "#n/a"])
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"

Refuse = Callable[[int, Unusable], None]


def field_name(written: str) -> str:
    name = written.strip()
    return name.lower() if name.lower() in KEYS else name


def fields_of(names: Iterable[str]) -> list[str]:
    """The columns that may be channels. Tools write a table's row numbers under no name or a made-up one."""
    return [name for name in names if name not in (*KEYS, PARTITION, OFFSET, "") and not _is_row_number(name)]


def to_records(table: pa.Table, partition: Ints, offset: Ints, zone: str | None, refuse: Refuse) -> pa.Table:
    """Records from a table with a row for each reading. Rows without a time or a sensor go to `refuse`."""
    absent = pa.nulls(len(table), pa.string())
    time, sensor = (table[name] if name in table.column_names else absent for name in ("time", "sensor"))
    time_us, timed = parse_times(time, zone, refuse)
    sensor = as_text(sensor)
    named = sensor.is_valid().to_numpy(zero_copy_only=False)
    for row in np.flatnonzero(timed & ~named).tolist():
        refuse(row, Unusable("no_sensor", "It names no sensor."))
    columns = {"sensor": sensor, "time": time_us, PARTITION: partition, OFFSET: offset}
    if "network" in table.column_names:
        columns["network"] = as_text(table["network"])
    columns |= {name: as_field(table[name]) for name in fields_of(table.column_names)}
    return pa.table(columns).filter(timed & named)


def parse_times(column: pa.Array, zone: str | None, refuse: Refuse) -> tuple[Ints, Bools]:
    """Microseconds since the epoch, and which rows have them. Each distinct stamp is parsed once."""
    column = column if pa.types.is_timestamp(column.type) else as_text(column)
    stamps = pc.unique(column)
    parsed, causes = np.zeros(len(stamps), np.int64), {}
    for index, stamp in enumerate(as_text(stamps).to_pylist()):
        try:
            parsed[index] = parse_time(stamp, zone)
        except Unusable as cause:
            causes[index] = cause
    which = pc.index_in(column, stamps).to_numpy()
    bad = np.isin(which, list(causes))
    for row in np.flatnonzero(bad).tolist():
        refuse(row, causes[which[row]])
    return parsed[which], ~bad


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed text, with null for what is empty."""
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    try:
        text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    except pa.ArrowException:  # lists, structures and bytes, which no network will take
        text = pc.if_else(column.is_valid(), f"<{column.type}>", None)
    return pc.if_else(pc.equal(text, ""), None, text)


def as_field(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column if column.type == pa.float32() else column.cast(pa.float64(), safe=False)
    return as_text(column)


def as_numbers(field: pa.Array, channel: str) -> Floats:
    """A field's values, with NaN for what is missing and infinity for what cannot be a value."""
    if pa.types.is_string(field.type):
        text = pc.ascii_lower(field)
        if channel == SWITCH_CHANNEL:
            text = pc.replace_substring(pc.replace_substring(text, "true", "1"), "false", "0")
        otherwise = pc.if_else(pc.is_in(text, _MISSING), "nan", "inf")
        field = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, otherwise).cast(pa.float64())
    numbers: Floats = field.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    if channel == SWITCH_CHANNEL:
        return np.where(np.isin(numbers, (0, 1)) | np.isnan(numbers), numbers, np.float32(np.inf))
    return numbers


def shortest(values: pa.Array) -> pa.Array:
    """Single-precision values as the doubles that print shortest: 41.1, not 41.099998474121094."""
    return values.cast(pa.string()).cast(pa.float64())


def for_export(records: pa.Table) -> pa.Table:
    """Records as other programs expect a table of readings."""
    stamps = records["time"].cast(pa.timestamp("us", "UTC"))
    return records.drop_columns([PARTITION, OFFSET, "time"]).add_column(0, "time", stamps)


def to_dicts(records: pa.Table) -> list[dict[str, Any]]:
    """Records as a sender would write them."""
    columns = {name: _plain(records[name]) for name in records.drop_columns([PARTITION, OFFSET]).column_names}
    stamps = {time_us: format_time(time_us) for time_us in set(columns["time"])}
    columns["time"] = [stamps[time_us] for time_us in columns["time"]]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def row_as_json(table: pa.Table, row: int) -> str:
    return to_json({name: as_text(table[name].slice(row, 1))[0].as_py() for name in table.column_names})


def to_json(record: object) -> str:
    return msgspec.json.encode(record, enc_hook=str).decode()


def _plain(column: pa.Array) -> list[Any]:
    cells = (shortest(column) if column.type == pa.float32() else column).to_pylist()
    # JSON has no infinity, and would write it as null, which means missing.
    return [str(cell) if cell in (np.inf, -np.inf) else cell for cell in cells]


def _is_row_number(name: str) -> bool:
    return name.startswith(("__index_level_", "Unnamed: "))


def wide_channel(channels: tuple[str, ...]) -> str:
    """What a wide file's values are taken for by a model of these channels."""
    return channels[0] if len(channels) == 1 else UNNAMED_CHANNEL
