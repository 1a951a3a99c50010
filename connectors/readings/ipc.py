"""Arrow IPC messages, in and out."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import pyarrow as pa

from nodewake.connectors.readings.columns import as_text
from nodewake.connectors.readings.records import field_name
from nodewake.connectors.readings.rejects import Unusable

_STREAM, _FILE = b"\xff\xff\xff\xff", b"ARROW1"
MAGIC = (_STREAM, _FILE)


def read(body: bytes) -> tuple[bytes, pa.Table]:
    """A message's schema, as a key, and its table, which can be joined to any other of that key."""
    try:
        table = (pa.ipc.open_file if body.startswith(_FILE) else pa.ipc.open_stream)(body).read_all()
        table.validate(full=True)
        schema = table.schema.remove_metadata().serialize().to_pybytes()
        for index in _odd_columns(schema):
            table = table.set_column(index, table.column_names[index], as_text(table.column(index)))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Unusable("malformed", f"The message is a damaged Arrow batch: {error}.") from None
    return schema, table


def join(tables: Sequence[pa.Table]) -> dict[str, pa.Array]:
    """Columns by the names of their fields."""
    table = pa.concat_tables(tables)
    # Two dictionaries may not fit in one.
    columns = (it.cast(pa.string()) if pa.types.is_dictionary(it.type) else it for it in table.columns)
    return dict(zip(map(field_name, table.column_names), columns, strict=True))


def write(table: pa.Table, max_bytes: int) -> Iterator[bytes]:
    """Streams that together hold the table, each under `max_bytes`."""
    size = table.nbytes
    if size < max_bytes or len(table) == 1:
        buffer = pa.BufferOutputStream()
        with pa.ipc.new_stream(buffer, table.schema) as writer:
            writer.write_table(table)
        if (size := buffer.tell()) < max_bytes or len(table) == 1:
            yield buffer.getvalue().to_pybytes()
            return
    rows = max(1, int(0.9 * len(table) * max_bytes / size))
    for start in range(0, len(table), rows):
        columns = [_without_unused(column) for column in table.slice(start, rows).columns]
        yield from write(pa.Table.from_arrays(columns, schema=table.schema), max_bytes)


def _without_unused(column: pa.ChunkedArray) -> pa.Array:
    """A slice has the dictionary of the whole, which for a large network is most of a message."""
    whole = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not pa.types.is_dictionary(whole.type) or len(whole.dictionary) == 1:
        return whole
    used = whole.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, whole.dictionary.take(used.dictionary), safe=False)


@lru_cache(maxsize=64)
def _odd_columns(schema: bytes) -> list[int]:
    """Those that become text message by message, since one message's cells may keep a column from converting."""
    fields = pa.ipc.read_schema(pa.py_buffer(schema))
    kinds = zip(fields.names, fields.types, strict=True)  # a name that is not UTF-8 fails here
    return [index for index, (_, kind) in enumerate(kinds) if _is_odd(kind)]


def _is_odd(kind: pa.DataType) -> bool:
    text = kind.value_type if pa.types.is_dictionary(kind) else kind
    return not (pa.types.is_primitive(kind) or text in (pa.string(), pa.large_string()))
