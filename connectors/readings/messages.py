"""Readings in messages: one JSON object, a JSON array of them, or an Arrow IPC batch."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import NoneType
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nodewake.connectors.readings import ipc
from nodewake.connectors.readings.records import KEYS, Records, field_name, parse_records, row_as_json, to_json
from nodewake.connectors.readings.rejects import Unusable
from nodewake.models.arrays import Ints


class Message(msgspec.Struct, frozen=True, gc=False):
    partition: int
    offset: int
    body: bytes | None


# Told the message, the cause, and the text of the reading or else of the whole message.
RefuseMessage = Callable[[Message, Unusable, str], None]


@dataclass
class _Objects:
    """JSON readings that have the same fields."""

    sent_in: list[Message] = field(default_factory=list)  # [reading]
    cells: list[Any] = field(default_factory=list)  # [reading × field]

    def records(self, names: tuple[str, ...], zone: str | None, refuse: RefuseMessage) -> Records:
        width = len(names)

        def refuse_row(row: int, cause: Unusable) -> None:
            cells = self.cells[row * width : (row + 1) * width]
            refuse(self.sent_in[row], cause, to_json(dict(zip(names, cells, strict=True))))

        sent = {name: self.cells[at::width] for at, name in enumerate(map(field_name, names))}
        columns = {name: _column(name, cells) for name, cells in sent.items()}
        return parse_records(columns, *_places(self.sent_in), zone, refuse_row, sent)


@dataclass
class _Batches:
    """Arrow batches that have the same schema."""

    sent_in: list[Message] = field(default_factory=list)  # [table]
    tables: list[pa.Table] = field(default_factory=list)

    def records(self, zone: str | None, refuse: RefuseMessage) -> Records:
        columns = ipc.join(self.tables)
        sender = np.arange(len(self.tables)).repeat([len(table) for table in self.tables])  # [reading]

        def refuse_row(row: int, cause: Unusable) -> None:
            refuse(self.sent_in[sender[row]], cause, row_as_json(pa.table(columns), row))

        partition, offset = _places(self.sent_in)
        return parse_records(columns, partition[sender], offset[sender], zone, refuse_row, {})


def decode(messages: Sequence[Message], zone: str | None, refuse: RefuseMessage) -> Iterator[Records]:
    """Records for each set of fields, so that a stray field costs other readings nothing."""
    objects: defaultdict[tuple[str, ...], _Objects] = defaultdict(_Objects)
    batches: defaultdict[bytes, _Batches] = defaultdict(_Batches)
    for message in messages:
        body = message.body or b""
        try:
            if body.startswith(ipc.MAGIC):
                schema, table = ipc.read(body)
                batches[schema].sent_in.append(message)
                batches[schema].tables.append(table)
                continue
            content = _read_json(body)
        except Unusable as cause:
            refuse(message, cause, body.decode(errors="replace"))
            continue
        for item in content if type(content) is list else (content,):
            if type(item) is dict:
                alike = objects[tuple(item)]
                alike.sent_in.append(message)
                alike.cells += item.values()
            else:
                refuse(message, Unusable("malformed", "A reading must be a JSON object."), to_json(item))
    yield from (alike.records(names, zone, refuse) for names, alike in objects.items())
    yield from (alike.records(zone, refuse) for alike in batches.values())


def _places(messages: Sequence[Message]) -> tuple[Ints, Ints]:
    return np.array([it.partition for it in messages], np.int64), np.array([it.offset for it in messages], np.int64)


def _read_json(body: bytes) -> object:
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        if not body.strip():
            raise Unusable("malformed", "The message is empty.") from None
    try:
        # Python's own encoder writes NaN, which strict JSON lacks. Encoding again refuses broken surrogates.
        return msgspec.json.decode(msgspec.json.encode(json.loads(body, parse_constant=str, parse_float=str)))
    except (ValueError, RecursionError) as error:
        raise Unusable("malformed", f"The message is neither JSON nor Arrow: {error}.") from None


def _column(name: str, cells: list[Any]) -> pa.Array:
    """Numbers if nothing else is among them, or else text. A cell means the same in both, whatever shares its batch."""
    kinds = set(map(type, cells))
    if kinds <= {float, int, NoneType} and name not in KEYS:
        with suppress(pa.ArrowInvalid, OverflowError):  # an integer that a double cannot hold
            return pa.array(cells, pa.float64())
    if not kinds <= {str, NoneType}:
        cells = [cell if cell is None or type(cell) is str else to_json(cell).removesuffix(".0") for cell in cells]
    return pa.array(cells, pa.string())
