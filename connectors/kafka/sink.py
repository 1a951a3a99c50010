"""Writes messages to a topic, and proves that they arrived."""

import time
from collections.abc import Iterable
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient, ConfigResource  # type: ignore[attr-defined]

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.clients import CONNECT_TIMEOUT_S, BrokerError, common_settings, connect

MAX_BATCH_BYTES = 1_000_000  # what brokers and readers take by default
CAUTIOUS_BATCH_BYTES = 2**17  # for a topic whose limit may not be asked for
_PAYLOAD = 0.9  # of a batch; the rest is for keys and framing
PRODUCER_SETTINGS = {
    "enable.idempotence": True,  # which waits for all replicas, and keeps the order across retries
    "partitioner": "murmur2_random",  # as Java's clients choose
    "linger.ms": 1,
    "queue.buffering.max.kbytes": 2**14,
    "message.timeout.ms": 120_000,
    "delivery.report.only.error": True,
}
_WAKE_S = 0.05  # a waiting client does not notice signals


class TopicWriter:
    def __init__(self, address: KafkaAddress, timeout_s: float | None = None) -> None:
        """A message that stays unsent for `timeout_s`, or else for two minutes, is a failure."""
        self.address = address
        self._failure: KafkaError | None = None
        admin, _ = connect(address.cluster)
        self._await_topic(admin)
        self.max_message_bytes = int(_PAYLOAD * min(_batch_limit(admin, address.topic), MAX_BATCH_BYTES))
        # A partition has one batch on its way at a time, so the larger the better.
        settings = common_settings(address.cluster) | PRODUCER_SETTINGS | {"batch.size": self.max_message_bytes}
        if timeout_s:
            settings["message.timeout.ms"] = round(1000 * timeout_s)
        self._producer = Producer(settings, on_delivery=self._note_failure)
        self._await_topic(self._producer)  # now, and not on the first alert's way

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
        with suppress(BrokerError):  # a refusal that it has not reported yet
            self._producer.close()

    def _await_topic(self, client: AdminClient | Producer) -> None:
        """Asking for a topic creates it. If the broker will not, that is better known now."""
        topic, deadline_s = self.address.topic, time.monotonic() + CONNECT_TIMEOUT_S
        try:
            while error := client.list_topics(topic, CONNECT_TIMEOUT_S).topics[topic].error:
                if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED or time.monotonic() > deadline_s:
                    raise KafkaException(error)
                time.sleep(_WAKE_S)
        except KafkaException as error:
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


def _batch_limit(admin: AdminClient, topic: str) -> int:
    """A broker holds each batch, and not each message, to the topic's `max.message.bytes`."""
    resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
    try:
        settings = admin.describe_configs([resource], request_timeout=CONNECT_TIMEOUT_S)[resource].result()
        return int(settings["max.message.bytes"].value)
    except (KafkaException, KeyError):
        return CAUTIOUS_BATCH_BYTES
