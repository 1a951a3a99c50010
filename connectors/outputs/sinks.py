"""Where output goes. A sink holds no connection or file until it is opened, so it can be sent to a worker."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from nodewake.connectors.files.staging import writing_to
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.outputs.formats import NetworkForecasts, Output, json_messages
from nodewake.connectors.outputs.samples import Samples
from nodewake.connectors.readings import ipc
from nodewake.models.errors import InputError

ROWS_PER_GROUP = 2**20
Written = TypeVar("Written", contravariant=True)


class Sink(Protocol[Written]):
    def open(self) -> None:
        return None

    def write(self, output: Written, /) -> None: ...

    def flush(self) -> None:
        """Returns once all that was written is safe."""
        return

    def close(self) -> None:
        return None


class Callback(Sink[Written]):
    """Hands each output to a function in this process."""

    def __init__(self, function: Callable[[Written], None], flush: Callable[[], None] = lambda: None) -> None:
        self._function, self._flush = function, flush

    def write(self, output: Written) -> None:
        self._function(output)

    def flush(self) -> None:
        self._flush()

    def __getstate__(self) -> None:
        """Beam pickles a sink just to see that it can, and would copy all that the function holds."""


class KafkaSink:
    def __init__(self, address: KafkaAddress) -> None:
        self.address = address

    def open(self) -> None:
        self._writer = TopicWriter(self.address)

    def write(self, output: Output | Samples) -> None:
        if isinstance(output, Samples) or (self.address.arrow and isinstance(output, NetworkForecasts)):
            bodies = ipc.write(output.table(), self._writer.max_message_bytes)
            self._writer.send((output.network, body) for body in bodies)
        else:
            self._writer.send(json_messages(output))

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


class JsonLinesSink:
    """Appends each message as a line."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def open(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("a+b")
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from None
        # A crash may have cut the last line short. It will be written again, and must start on a line of its own.
        if self._file.tell() and os.pread(self._file.fileno(), 1, self._file.tell() - 1) != b"\n":
            self._file.write(b"\n")

    def write(self, output: Output) -> None:
        self.append(b"".join(body + b"\n" for _, body in json_messages(output)))

    def append(self, lines: bytes) -> None:
        with writing_to(self.path):
            self._file.write(lines)
            self._file.flush()

    def flush(self) -> None:
        with writing_to(self.path):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        with writing_to(self.path):
            self._file.close()


class ParquetSink:
    """Forecasts or snapshots as one table, which can be read once the sink is closed."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self.schema = path, schema

    def open(self) -> None:
        # Without Arrow's own schema in the file, the names read back as plain text.
        names = ["network", "sensor", "issued", "time", "channel"]
        # Every row group has every sensor, so only the times' statistics let a reader skip one.
        self._writer = pq.ParquetWriter(
            self.path, self.schema, store_schema=False, use_dictionary=names, write_statistics=["issued", "time"]
        )
        self._tables: list[pa.Table] = []
        self._rows = 0

    def write(self, output: NetworkForecasts | Samples) -> None:
        self._tables.append(output.table())
        self._rows += len(self._tables[-1])
        if self._rows >= ROWS_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        if self._tables:
            self._writer.write_table(pa.concat_tables(self._tables))
            self._writer.add_key_value_metadata(self._tables[0].schema.metadata)
            self._tables, self._rows = [], 0

    def close(self) -> None:
        self._writer.close()
