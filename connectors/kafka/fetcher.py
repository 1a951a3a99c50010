"""Fills inboxes by assign and seek. The job's checkpoint keeps the offsets, so no consumer group is joined."""

import time
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import confluent_kafka as kafka
from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from nodewake.connectors.kafka.address import Cluster
from nodewake.connectors.kafka.clients import BrokerError, common_settings
from nodewake.connectors.kafka.inbox import MESSAGE_OVERHEAD_BYTES, Inbox
from nodewake.connectors.kafka.survey import PARTITIONS_EVERY_S
from nodewake.connectors.readings.messages import Message

CONSUMER_SETTINGS = {
    "group.id": "nodewake",  # librdkafka wants one even to assign
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "check.crcs": True,
    "enable.partition.eof": True,
    "fetch.wait.max.ms": 50,  # a partition that is assigned joins only the next fetch
    "max.partition.fetch.bytes": 2**18,
    "fetch.max.bytes": 2**22,
    "queued.max.messages.kbytes": 2**10,
    "fetch.queue.backoff.ms": 5,
    "topic.metadata.refresh.interval.ms": 1000 * PARTITIONS_EVERY_S,
}
MAX_MESSAGES = 2**14
# Errors that librdkafka outlives. The survey says whether they last.
_PASSING = {
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError.REQUEST_TIMED_OUT,
}


class Fetcher:
    """One consumer, which only one thread may use."""

    def __init__(self, cluster: Cluster) -> None:
        self._consumer = kafka.Consumer(common_settings(cluster) | CONSUMER_SETTINGS)

    def assign(self, inbox: Inbox, numbers: set[int], first: int = 0) -> None:
        """These partitions, and no others. After `pause` and `resume`, librdkafka would sleep for up to a second.

        One without a position starts at `first`. To try 0 is quicker than to ask for the oldest offset.
        """
        topic, position = inbox.address.topic, inbox.position
        if inbox.gone_s:
            position = position | dict.fromkeys(inbox.gone_s, OFFSET_BEGINNING)
        if stopped := [TopicPartition(topic, it) for it in inbox.assigned - numbers]:
            self._consumer.incremental_unassign(stopped)
        if started := [TopicPartition(topic, it, position.get(it, first)) for it in numbers - inbox.assigned]:
            self._consumer.incremental_assign(started)
        inbox.assigned = numbers

    def fetch(self, timeout_s: float) -> list[kafka.Message]:
        """All that has come, as soon as anything has. Alone, `consume` would wait to fill its batch."""
        first = self._consumer.poll(timeout_s)
        return [] if first is None else [first, *self._consumer.consume(MAX_MESSAGES, 0)]

    def sort(self, fetched: list[kafka.Message], inboxes: Mapping[str, Inbox]) -> None:
        """Puts each message into the inbox of its topic."""
        touched = {}
        for (topic, number, plain), run in groupby(fetched, lambda it: (it.topic(), it.partition(), not it.error())):
            if (inbox := inboxes.get(topic or "")) and number is not None:
                touched[topic] = inbox
                if plain:
                    self._add(inbox, number, list(run))
                else:
                    for event in run:
                        self._heed(inbox, number, event)
        for inbox in touched.values():
            self._update_ends(inbox)

    def close(self) -> None:
        self._consumer.close()

    def _add(self, inbox: Inbox, number: int, run: list[Any]) -> None:
        inbox.confirm(number, run[0].offset())
        inbox.messages += [Message(number, it.offset(), it.value()) for it in run]
        inbox.size += sum(map(len, run)) + MESSAGE_OVERHEAD_BYTES * len(run)
        inbox.position[number], inbox.written_ms[number] = inbox.messages[-1].offset + 1, run[-1].timestamp()[1]
        inbox.news.set()

    def _heed(self, inbox: Inbox, number: int, event: Any) -> None:
        error: KafkaError = event.error()
        if error.code() == KafkaError._PARTITION_EOF:
            inbox.confirm(number, event.offset())
            inbox.position[number] = event.offset()
            if number in inbox.unread:
                inbox.news.set()
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            inbox.confirmed.discard(number)
            self.assign(inbox, inbox.assigned - {number})
            if number in inbox.position:  # which stays until the loss is told, so that no crash can hide it
                inbox.gone_s[number] = time.monotonic()
            else:
                self.assign(inbox, inbox.assigned | {number}, OFFSET_BEGINNING)
        elif error.code() not in _PASSING:
            raise BrokerError(f"Cannot read {inbox.address}: {error.str()}.")

    def _update_ends(self, inbox: Inbox) -> None:
        numbers = inbox.confirmed & inbox.assigned
        # The consumer's position also passes over transaction markers, which are not messages.
        for it in self._consumer.position([TopicPartition(inbox.address.topic, it) for it in numbers]):
            inbox.position[it.partition] = max(inbox.position[it.partition], it.offset)
            inbox.high_water[it.partition] = self._consumer.get_watermark_offsets(it, cached=True)[1]
        inbox.fetched_s = time.monotonic()
