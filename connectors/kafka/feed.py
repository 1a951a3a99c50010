"""Sends records to a topic, as sensors would."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import msgspec
import pyarrow as pa

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.readings import ipc
from nodewake.connectors.readings.records import for_export, to_dicts

RECORDS_PER_STEP = 2**12


def feed(tables: Iterable[pa.Table], to: KafkaAddress, sent: Callable[[int], None] = lambda _: None) -> None:
    """Returns once the broker has them all. `sent` is told how many records each step took."""
    with closing(TopicWriter(to)) as writer:
        for records in tables:
            for start in range(0, len(records), RECORDS_PER_STEP):
                step = records.slice(start, RECORDS_PER_STEP)
                writer.send(_arrow_messages(step, writer.max_message_bytes) if to.arrow else _json_messages(step))
                sent(len(step))
        writer.flush()


def _json_messages(records: pa.Table) -> Iterator[tuple[str, bytes]]:
    return ((record["sensor"], msgspec.json.encode(record)) for record in to_dicts(records))


def _arrow_messages(records: pa.Table, max_bytes: int) -> Iterator[tuple[str, bytes]]:
    # One key keeps the batches in one partition, and so in order.
    return (("readings", body) for body in ipc.write(for_export(records), max_bytes))
