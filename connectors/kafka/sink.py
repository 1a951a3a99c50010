"""Writes messages to a topic, and proves that they arrived."""

import time
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.clients import CONNECT_TIMEOUT_S, BrokerError, cluster_id, common_settings

# Under a broker's default limit of 1 MB, with room for the record's own framing.
MAX_MESSAGE_BYTES = 900_000
PRODUCER_SETTINGS = {
    "enable.idempotence": True,  # which waits for all replicas, and keeps the order across retries
    "partitioner": "murmur2_random",  # as Java's clients choose
    "linger.ms": 1,
    "batch.size": MAX_MESSAGE_BYTES,  # a partition has one batch on its way at a time
    "queue.buffering.max.kbytes": 2**14,
    "message.timeout.ms": 120_000,
    "delivery.report.only.error": True,
}
_WAKE_S = 0.05  # a waiting client does not notice signals


class TopicWriter:
    def __init__(self, address: KafkaAddress) -> None:
        self.address = address
        self._failure: KafkaError | None = None
        cluster_id(address.servers)
        self._producer = Producer(common_settings(address.servers) | PRODUCER_SETTINGS, on_delivery=self._note_failure)
        self._await_topic()

    def send(self, messages: Iterable[tuple[str | None, bytes]]) -> None:
        """Sends keyed bodies, and waits only when too many are still on their way."""
        self._collect_reports(0)
        produce, topic = self._producer.produce, self.address.topic
        try:
            for key, body in messages:
                while True:
                    try:
                        produce(topic, body, key)
                        break
                    except BufferError:
                        self._collect_reports(_WAKE_S)
        except KafkaException as error:
            raise self._cannot_write(error.args[0]) from error

    def flush(self) -> None:
        """Returns once the broker has all that was sent. The producer's own flush also returns after a failure."""
        while len(self._producer):
            self._collect_reports(_WAKE_S)
        self._collect_reports(0)

    def close(self) -> None:
        """Gives up what has not been flushed."""
        self._producer.purge()
        self._producer.close()

    def _await_topic(self) -> None:
        """Asking for a topic creates it. If the broker will not, that is better known now."""
        topic, deadline_s = self.address.topic, time.monotonic() + CONNECT_TIMEOUT_S
        try:
            while error := self._producer.list_topics(topic, CONNECT_TIMEOUT_S).topics[topic].error:
                if time.monotonic() > deadline_s:
                    raise KafkaException(error)
                time.sleep(_WAKE_S)
        except KafkaException as error:
            self.close()
            raise self._cannot_write(error.args[0]) from error

    def _collect_reports(self, timeout_s: float) -> None:
        try:
            self._producer.poll(timeout_s)
        except KafkaException as error:
            self._failure = self._failure or error.args[0]
        if self._failure:
            raise self._cannot_write(self._failure)

    def _note_failure(self, error: KafkaError | None, _message: Message) -> None:
        self._failure = self._failure or error

    def _cannot_write(self, error: KafkaError) -> BrokerError:
        return BrokerError(f"Cannot write to {self.address}: {error.str()}.")
