"""Reads a topic by assign and seek. The job's checkpoint keeps the offsets, so there is no consumer group."""

import logging
import time
from collections.abc import Generator
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.errors import KafkaError, RetriableError

from nodewake.connectors import monitoring
from nodewake.connectors.kafka.address import BrokerError, KafkaAddress
from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.sources import Delivery, Position, Source
from nodewake.models.stream.readings import Progress

log = logging.getLogger(__name__)

POLL_MS = 250
ASK_TIMEOUT_MS = 2000
FRESH_S = 0.5
MAX_LEAD_MS = 1000
CONSUMER_SETTINGS = {
    "auto_offset_reset": "earliest",
    "enable_auto_commit": False,
    "metrics_enabled": False,
    "isolation_level": "read_committed",
    # A broker answers a connection's requests in order, so a waiting fetch delays the question about end offsets.
    "fetch_max_wait_ms": 50,
    # Each poll takes all that has been fetched: a partition's high-water mark is only updated as its fetch is read.
    "max_poll_records": 2**31,
    "max_partition_fetch_bytes": 2**18,
    "fetch_max_bytes": 2**22,
    "metadata_max_age_ms": 2000,  # how soon an added partition is seen
    "reconnect_backoff_max_ms": 2000,
}


class KafkaSource(Source):
    def __init__(self, address: KafkaAddress) -> None:
        self.address, self.name = address, str(address)

    def identify(self) -> str:
        with closing(self.address.connect(KafkaAdminClient)) as admin:
            return f"{admin.describe_cluster()['cluster_id']}/{self.address.topic}"

    def place(self, partition: int, offset: int) -> str:
        return f"topic {self.address.topic}, partition {partition}, offset {offset}"

    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        with closing(self.address.connect(KafkaConsumer, **CONSUMER_SETTINGS)) as consumer:
            reader = TopicReader(consumer, self.address, dict(start))
            while True:
                try:
                    delivery = reader.poll()
                except RetriableError:
                    monitoring.health.report_source(self.name, "the broker does not answer")
                    delivery = _nothing_known()
                except KafkaError as error:
                    raise BrokerError(f"Cannot read {self.name}: {error}") from error
                yield delivery, dict(reader.position)


def _nothing_known() -> Delivery:
    """A pause in which no tick may close, since there may be readings that cannot be seen."""
    time.sleep(POLL_MS / 1000)
    return Delivery(Progress(time.time(), partitions=(-1,), unread=frozenset({-1})))


class TopicReader:
    def __init__(self, consumer: KafkaConsumer, address: KafkaAddress, position: Position) -> None:
        self.consumer, self.address, self.position = consumer, address, position
        self.assigned: dict[int, TopicPartition] = {}
        self.written_ms: dict[int, int] = {}  # when the last record read from each partition was written
        self.polled_s = 0.0

    def poll(self) -> Delivery:
        self._assign_new_partitions()
        if not self.assigned:
            monitoring.health.report_source(str(self.address), None, "waiting for the topic to be created")
            return _nothing_known()

        fetched, clock_s = self.consumer.poll(POLL_MS), time.time()
        prompt, self.polled_s = clock_s - self.polled_s < FRESH_S, clock_s
        if fetched and prompt:
            ends = {partition: self.consumer.highwater(partition) for partition in self.assigned.values()}
        else:  # an empty poll looks the same when the broker is gone, and what was fetched ahead grows stale
            ends = self.consumer.end_offsets(list(self.assigned.values()), ASK_TIMEOUT_MS)
        messages = []
        for partition, records in fetched.items():
            messages += [Message(partition.partition, record.offset, record.value) for record in records]
            self.position[partition.partition] = records[-1].offset + 1
            self.written_ms[partition.partition] = records[-1].timestamp
        # The consumer's position also passes over transaction markers, which are not records.
        lag = {
            partition.partition: 1 if end is None else end - (self.consumer.position(partition, 0) or 0)
            for partition, end in ends.items()
        }
        unread = frozenset(number for number, behind in lag.items() if behind > 0)
        self._hold_back_leaders(unread)
        monitoring.LAG.labels(str(self.address)).set(sum(lag[number] for number in unread))
        monitoring.health.report_source(str(self.address), None)
        return Delivery(Progress(clock_s, tuple(self.assigned), unread), messages)

    def _assign_new_partitions(self) -> None:
        numbers = self.consumer.partitions_for_topic(self.address.topic)
        if numbers <= self.assigned.keys():
            return
        partitions = {number: TopicPartition(self.address.topic, number) for number in sorted(numbers)}
        first = self.consumer.beginning_offsets(list(partitions.values()), ASK_TIMEOUT_MS)
        end = self.consumer.end_offsets(list(partitions.values()), ASK_TIMEOUT_MS)
        self.consumer.assign(list(partitions.values()))
        for number, partition in partitions.items():
            offset = self.position.get(number, first[partition])
            if not first[partition] <= offset <= end[partition]:
                gone = f"{self.address} no longer has offset {offset} in partition {number}"
                log.warning("%s. Readings may have been missed; going on from offset %d.", gone, first[partition])
                offset = self.position[number] = first[partition]
            self.consumer.seek(partition, offset)
        self.assigned = partitions

    def _hold_back_leaders(self, unread: frozenset[int]) -> None:
        """In a backlog, a thin partition races ahead, and its readings would pile up waiting for the others."""
        slowest_ms = min((self.written_ms.get(number, 0) for number in unread), default=0)
        ahead = {number for number in unread if self.written_ms.get(number, 0) > slowest_ms + MAX_LEAD_MS}
        self.consumer.pause(*(self.assigned[number] for number in ahead))
        self.consumer.resume(*(partition for partition in self.consumer.paused() if partition.partition not in ahead))
