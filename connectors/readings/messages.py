"""Readings in messages: one JSON object, a JSON array of them, or an Arrow IPC batch."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from nodewake.connectors.readings.records import as_text, field_name, row_as_json, to_json, to_records
from nodewake.connectors.readings.rejects import Unusable

_ARROW_STREAM, _ARROW_FILE = b"\xff\xff\xff\xff", b"ARROW1"


class Message(NamedTuple):
    partition: int
    offset: int
    body: bytes | None


# Told the message, the cause, and the text of the reading or else of the whole message.
RefuseMessage = Callable[[Message, Unusable, str], None]


def decode(messages: Sequence[Message], zone: str | None, refuse: RefuseMessage) -> Iterator[pa.Table]:
    """Tables of records: one for each set of fields, so that a stray field costs other readings nothing."""
    objects: defaultdict[tuple[str, ...], list[tuple[Message, dict[str, Any]]]] = defaultdict(list)
    batches: defaultdict[pa.Schema, list[tuple[Message, pa.Table]]] = defaultdict(list)
    for message in messages:
        body = message.body or b""
        try:
            if body.startswith((_ARROW_STREAM, _ARROW_FILE)):
                table = _read_arrow(body)
                batches[table.schema].append((message, table))
                continue
            content = _read_json(body)
        except Unusable as cause:
            refuse(message, cause, body.decode(errors="replace"))
            continue
        for item in content if isinstance(content, list) else (content,):
            if isinstance(item, dict):
                objects[tuple(item)].append((message, item))
            else:
                refuse(message, Unusable("malformed", "A reading must be a JSON object."), to_json(item))

    for names, group in objects.items():
        sent_in, items = zip(*group, strict=True)
        columns = {field_name(name): _column([item[name] for item in items]) for name in names}
        table = pa.table(columns or {"time": pa.nulls(len(items))})
        yield _records(table, sent_in, zone, refuse, partial(_item_as_json, items))
    for parts in batches.values():
        table = pa.concat_tables(table for _, table in parts).combine_chunks()
        rows_sent_in = [message for message, part in parts for message in [message] * len(part)]
        yield _records(table, rows_sent_in, zone, refuse, partial(row_as_json, table))


def to_arrow(table: pa.Table, max_bytes: int) -> Iterator[bytes]:
    """Arrow IPC streams that together hold the table, each under `max_bytes`."""
    buffer = pa.BufferOutputStream()
    with pa.ipc.new_stream(buffer, table.schema) as writer:
        writer.write_table(table)
    if buffer.tell() < max_bytes or len(table) == 1:
        yield buffer.getvalue().to_pybytes()
        return
    rows = max(1, int(0.9 * len(table) * max_bytes / buffer.tell()))
    for start in range(0, len(table), rows):
        yield from to_arrow(table.slice(start, rows), max_bytes)


def _records(
    table: pa.Table, sent_in: Sequence[Message], zone: str | None, refuse: RefuseMessage, raw: Callable[[int], str]
) -> pa.Table:
    partition = np.fromiter((message.partition for message in sent_in), np.int64, len(sent_in))
    offset = np.fromiter((message.offset for message in sent_in), np.int64, len(sent_in))
    return to_records(table, partition, offset, zone, lambda row, cause: refuse(sent_in[row], cause, raw(row)))


def _item_as_json(items: Sequence[object], row: int) -> str:
    return to_json(items[row])


def _read_json(body: bytes) -> object:
    if not body.strip():
        raise Unusable("malformed", "The message is empty.")
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        pass
    try:
        # Python's own encoder writes NaN, which strict JSON lacks. Encoding again refuses broken surrogates.
        return msgspec.json.decode(msgspec.json.encode(json.loads(body, parse_constant=str, parse_float=str)))
    except (ValueError, RecursionError) as error:
        raise Unusable("malformed", f"The message is neither JSON nor Arrow: {error}.") from None


def _read_arrow(body: bytes) -> pa.Table:
    try:
        table = (pa.ipc.open_file if body.startswith(_ARROW_FILE) else pa.ipc.open_stream)(body).read_all()
        table.validate(full=True)
        # Anything but numbers and stamps becomes text here, since other types may not join with another message's.
        columns = (column if pa.types.is_primitive(column.type) else as_text(column) for column in table.columns)
        return pa.table(dict(zip(map(field_name, table.column_names), columns, strict=True)))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Unusable("malformed", f"The message is a damaged Arrow batch: {error}.") from None


def _column(cells: list[Any]) -> pa.Array:
    """Text unless every cell is a float, so that a cell means the same whatever shares its batch."""
    kinds = set(map(type, cells))
    if kinds == {float} or kinds == {str}:
        return pa.array(cells, pa.float64() if float in kinds else pa.string())
    return pa.array([cell if cell is None or type(cell) is str else _text(cell) for cell in cells], pa.string())


def _text(cell: object) -> str:
    return to_json(cell).removesuffix(".0")
