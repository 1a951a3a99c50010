"""Asks a cluster where its partitions end. A fetch that brings nothing looks the same when the broker is gone."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from nodewake.connectors.kafka.address import Cluster
from nodewake.connectors.kafka.clients import common_settings

ASK_TIMEOUT_S = 2
PARTITIONS_EVERY_S = 2  # how soon an added partition is seen
_LATEST: OffsetSpec = OffsetSpec.latest()  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Survey:
    """Of one topic."""

    asked_s: float  # on the monotonic clock
    ends: dict[int, int] = field(default_factory=dict)  # of each partition, before its first open transaction
    error: KafkaError | None = None
    topic_id: int | None = None  # half of its UUID, which tells it from an earlier topic of that name
    described_s: float = 0.0  # that is no older than this


class Surveyor:
    """It has a connection of its own, since a broker answers nothing on one that holds a waiting fetch."""

    def __init__(self, cluster: Cluster) -> None:
        self._admin = AdminClient(common_settings(cluster))
        self._partitions: dict[str, list[TopicPartition]] = {}
        self._topic_ids: dict[str, int] = {}
        self._described_s = 0.0

    def survey(self, topics: Collection[str]) -> dict[str, Survey]:
        self._admin.poll(0)  # or its news of lost connections would pile up
        errors = self._describe(topics)
        asked_s, wanted = time.monotonic(), [it for topic in topics for it in self._partitions.get(topic, ())]
        ends: dict[str, dict[int, int]] = {topic: {} for topic in topics}
        if wanted:
            answers = self._admin.list_offsets(
                dict.fromkeys(wanted, _LATEST),
                isolation_level=IsolationLevel.READ_COMMITTED,
                request_timeout=ASK_TIMEOUT_S,
            )
            for partition, answer in answers.items():
                try:
                    ends[partition.topic][partition.partition] = answer.result().offset
                except KafkaException as error:
                    errors[partition.topic] = error.args[0]
        for topic in errors:
            self._partitions.pop(topic, None)
            self._topic_ids.pop(topic, None)
        return {
            it: Survey(asked_s, ends[it], errors.get(it), self._topic_ids.get(it), self._described_s) for it in topics
        }

    def _describe(self, topics: Collection[str]) -> dict[str, KafkaError]:
        """Finds the partitions of the topics that have none yet, and now and then those of all."""
        if time.monotonic() - self._described_s > PARTITIONS_EVERY_S:
            self._partitions, self._described_s = {}, time.monotonic()
        errors = {}
        if unknown := [topic for topic in topics if topic not in self._partitions]:
            answers = self._admin.describe_topics(TopicCollection(unknown), request_timeout=ASK_TIMEOUT_S)
            for topic, answer in answers.items():
                try:
                    self._partitions[topic] = [TopicPartition(topic, it.id) for it in answer.result().partitions]
                    self._topic_ids[topic] = answer.result().topic_id.get_least_significant_bits()
                except KafkaException as error:
                    errors[topic] = error.args[0]
        return errors
