"""Records: flat readings in an Arrow table, whatever they came in.

A table of records has `sensor` as text, `time` in microseconds since the epoch, the place of each record, perhaps
`network`, and the other fields as text or numbers. Which of those are channels is for a network to say.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nodewake.connectors.readings.columns import Names, Refuse, as_field, as_text, parse_times
from nodewake.connectors.readings.rejects import Unusable
from nodewake.connectors.readings.times import format_time
from nodewake.models.arrays import Ints

# Field names are stripped, so none can collide with these.
PARTITION, OFFSET = " partition", " offset"
KEYS = ("sensor", "time", "network")
UNNAMED_CHANNEL = "value"

# The cells of JSON readings, by column. Arrow's columns do not tell 1 from 1.0, nor beside text from "1".
Sent = Mapping[str, Sequence[Any]]


def field_name(written: str) -> str:
    name = written.strip()
    return name.lower() if name.lower() in KEYS else name


def fields_of(names: Iterable[str]) -> list[str]:
    """The columns that may be channels. Tools write a table's row numbers under no name or a made-up one."""
    return [name for name in names if name not in (*KEYS, PARTITION, OFFSET, "") and not _is_row_number(name)]


@dataclass(frozen=True)
class Records:
    """A table of records taken apart. Building a table costs more than all else that is done with one live frame."""

    sensor: Names
    network: Names | None
    time_us: Ints  # [record]
    partition: Ints  # [record]
    offset: Ints  # [record]
    fields: Mapping[str, pa.Array]
    sent: Sent

    @staticmethod
    def of(columns: Mapping[str, pa.Array], time_us: Ints, partition: Ints, offset: Ints, sent: Sent) -> Records:
        sensor = Names.of(columns["sensor"] if "sensor" in columns else pa.nulls(len(time_us)))
        network = Names.of(columns["network"]) if "network" in columns else None
        fields = {name: as_field(columns[name]) for name in fields_of(columns)}
        return Records(sensor, network, time_us, partition, offset, fields, {it: sent[it] for it in fields if sent})

    @staticmethod
    def from_table(table: pa.Table) -> Records:
        time_us, partition, offset = (table[name].to_numpy() for name in ("time", PARTITION, OFFSET))
        return Records.of(columns_of(table), time_us, partition, offset, {})

    def __len__(self) -> int:
        return len(self.time_us)

    def take(self, rows: Ints) -> Records:
        network = self.network and self.network.take(rows)
        fields = {name: column.take(rows) for name, column in self.fields.items()}
        sent = {name: [cells[row] for row in rows.tolist()] for name, cells in self.sent.items()}
        places = self.partition[rows], self.offset[rows]
        return Records(self.sensor.take(rows), network, self.time_us[rows], *places, fields, sent)

    def table(self) -> pa.Table:
        columns = {"sensor": self.sensor.text(), "time": self.time_us, PARTITION: self.partition, OFFSET: self.offset}
        return pa.table({**columns, **({"network": self.network.text()} if self.network else {}), **self.fields})


def columns_of(table: pa.Table) -> dict[str, pa.Array]:
    return dict(zip(table.column_names, table.columns, strict=True))


def parse_records(
    columns: Mapping[str, pa.Array], partition: Ints, offset: Ints, zone: str | None, refuse: Refuse, sent: Sent
) -> Records:
    """From columns with a row for each reading. Rows without a time or a sensor go to `refuse`."""
    time_us, usable = parse_times(columns["time"] if "time" in columns else pa.nulls(len(offset)), zone, refuse)
    records = Records.of(columns, time_us, partition, offset, sent)
    if None in records.sensor.distinct:
        for row in np.flatnonzero(usable & records.sensor.among({None})).tolist():
            refuse(row, Unusable("no_sensor", "It names no sensor."))
            usable[row] = False
    return records if usable.all() else records.take(np.flatnonzero(usable))


def to_records(table: pa.Table, partition: Ints, offset: Ints, zone: str | None, refuse: Refuse) -> pa.Table:
    return parse_records(columns_of(table), partition, offset, zone, refuse, {}).table()


def shortest(values: pa.Array) -> pa.Array:
    """Single-precision values as the doubles that print shortest: 41.1, not 41.099998474121094."""
    return values.cast(pa.string()).cast(pa.float64())


def for_export(records: pa.Table) -> pa.Table:
    """Records as other programs expect a table of readings."""
    stamps = records["time"].cast(pa.timestamp("us", "UTC"))
    return records.drop_columns([PARTITION, OFFSET, "time"]).add_column(0, "time", stamps)


def to_dicts(records: pa.Table, sent: Sent | None = None) -> list[dict[str, Any]]:
    """Records as a sender would write them, or did."""
    names = records.drop_columns([PARTITION, OFFSET]).column_names
    columns = {name: (sent or {}).get(name) or _plain(records[name]) for name in names}
    stamps = {time_us: format_time(time_us) for time_us in set(columns["time"])}
    columns["time"] = [stamps[time_us] for time_us in columns["time"]]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def row_as_json(table: pa.Table, row: int) -> str:
    return to_json({name: as_text(table[name].slice(row, 1))[0].as_py() for name in table.column_names})


def to_json(record: object) -> str:
    try:
        return msgspec.json.encode(record, enc_hook=str).decode()
    except RecursionError:  # it was decoded with less on the stack
        return "<nested too deeply>"


def _plain(column: pa.Array) -> list[Any]:
    cells: list[Any] = (shortest(column) if column.type == pa.float32() else column).to_pylist()
    # JSON has no infinity, and would write it as null, which means missing.
    if pa.types.is_floating(column.type):
        for row in np.flatnonzero(np.isinf(column.to_numpy(zero_copy_only=False))).tolist():
            cells[row] = str(cells[row])
    return cells


def _is_row_number(name: str) -> bool:
    return name.startswith(("__index_level_", "Unnamed: "))


def wide_channel(channels: tuple[str, ...]) -> str:
    """What a wide file's values are taken for by a model of these channels."""
    return channels[0] if len(channels) == 1 else UNNAMED_CHANNEL
