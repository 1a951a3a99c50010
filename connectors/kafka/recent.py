"""A topic from near its end, for a reader that needs only the recent past."""

from collections.abc import Generator
from contextlib import closing, suppress
from statistics import mean

from confluent_kafka import Consumer, KafkaException, TopicPartition

from nodewake.connectors.kafka.clients import CONNECT_TIMEOUT_S, common_settings
from nodewake.connectors.kafka.fetcher import CONSUMER_SETTINGS
from nodewake.connectors.kafka.source import KafkaSource
from nodewake.connectors.readings.sources import Delivery, Position

RECENT_BYTES, RECENT_MESSAGES = 2**27, 200_000
SAMPLED_MESSAGES, SAMPLING_S = 8, 1.0


class RecentSource(KafkaSource):
    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        # Should the broker fail just now, reading from the oldest is slower, and as right.
        with (
            suppress(KafkaException),
            closing(Consumer(common_settings(self.address.cluster) | CONSUMER_SETTINGS)) as consumer,
        ):
            start = start or _recent(consumer, self.address.topic)
        yield from super().read(start)


def _recent(consumer: Consumer, topic: str) -> Position:
    numbers = consumer.list_topics(topic, CONNECT_TIMEOUT_S).topics[topic].partitions
    spans = {it: consumer.get_watermark_offsets(TopicPartition(topic, it), CONNECT_TIMEOUT_S) for it in numbers}
    spans = {number: (oldest, end) for number, (oldest, end) in spans.items() if end > oldest}

    def last(count: int) -> Position:
        return {number: max(oldest, end - max(1, count // len(spans))) for number, (oldest, end) in spans.items()}

    if not spans:
        return {}
    consumer.assign([TopicPartition(topic, *place) for place in last(SAMPLED_MESSAGES).items()])
    sizes = [len(message) for message in consumer.consume(SAMPLED_MESSAGES, SAMPLING_S) if not message.error()]
    return last(min(RECENT_MESSAGES, int(RECENT_BYTES / (1 + mean(sizes or [0])))))
