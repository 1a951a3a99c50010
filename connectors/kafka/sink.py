"""Writes messages to a topic, and proves that they arrived."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from kafka import KafkaProducer
from kafka.errors import KafkaError

from nodewake.connectors.kafka.address import CONNECT_TIMEOUT_MS, BrokerError, KafkaAddress

# Under a broker's default limit of 1 MB, with room for the record's own framing.
MAX_MESSAGE_BYTES = 900_000
# kafka-python buffers without limit, so a slow broker has to be made to slow the sender.
MAX_UNSENT_BYTES = 2**22
PRODUCER_SETTINGS = {
    "acks": "all",
    "enable_idempotence": True,
    "metrics_enabled": False,
    "batch_size": 2**17,
    "reconnect_backoff_max_ms": 2000,
    "max_block_ms": CONNECT_TIMEOUT_MS,
}


class TopicWriter:
    def __init__(self, address: KafkaAddress) -> None:
        self.address = address
        self._producer = address.connect(KafkaProducer, **PRODUCER_SETTINGS)
        self._failures: list[Exception] = []
        self._unsent_bytes = 0
        with self._explaining():
            self._producer.partitions_for(address.topic)  # creates the topic, or fails now if the broker will not

    def send(self, messages: Iterable[tuple[str | None, bytes]]) -> None:
        """Sends keyed bodies without waiting for them."""
        with self._explaining():
            for key, body in messages:
                sent = self._producer.send(self.address.topic, body, key.encode() if key else None)
                sent.add_errback(self._failures.append)
                self._unsent_bytes += len(body)
                if self._unsent_bytes > MAX_UNSENT_BYTES:
                    self.flush()

    def flush(self) -> None:
        """Returns once the broker has all that was sent. The producer's own flush also returns after a failure."""
        with self._explaining():
            if self._unsent_bytes:
                self._producer.flush()
            self._unsent_bytes = 0
        if self._failures:
            raise BrokerError(f"Cannot write to {self.address}: {self._failures[0]}")

    def close(self) -> None:
        self._producer.close(timeout=0)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            raise BrokerError(f"Cannot write to {self.address}: {error}") from error
