import time
from contextlib import closing
from dataclasses import replace

import pytest
from kafka import KafkaConsumer, KafkaProducer

from nodewake.connectors import monitoring
from nodewake.connectors.kafka.address import BrokerError
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.kafka.source import CONSUMER_SETTINGS, KafkaSource, TopicReader


def produce(address, bodies, partition=0, timestamp_ms=None, **settings):
    with closing(KafkaProducer(bootstrap_servers=address.servers, **settings)) as producer:
        for body in bodies:
            producer.send(address.topic, body, b"key", partition=partition, timestamp_ms=timestamp_ms)
        producer.flush()


def until_drained(deliveries, expected):
    """Messages and position, once that many have come and every partition is drained."""
    messages, deadline = [], time.monotonic() + 60
    for delivery, position in deliveries:
        messages += delivery.messages
        if len(messages) >= expected and not delivery.progress.unread:
            return messages, position
        assert time.monotonic() < deadline
    raise AssertionError("The source ended.")


def reading(address, start=None):
    return closing(KafkaSource(address).read(start or {}))


@pytest.mark.parametrize("compression", [None, "gzip", "snappy", "lz4", "zstd"])
def test_it_starts_from_the_oldest_message_and_resumes_from_a_position(broker, compression):
    address = broker.topic()
    produce(address, [b"a" * 100, None, b"c"], compression_type=compression)
    with reading(address) as deliveries:
        messages, position = until_drained(deliveries, 3)
    assert messages == [(0, 0, b"a" * 100), (0, 1, None), (0, 2, b"c")]
    produce(address, [b"d"])
    with reading(address, position) as deliveries:
        assert until_drained(deliveries, 1) == ([(0, 3, b"d")], {0: 4})


def test_a_partition_is_unread_until_its_last_message_and_an_idle_one_never_is(broker):
    address, counts = broker.topic(partitions=3), {0: 3000, 1: 5}
    for partition, count in counts.items():
        produce(address, [b"x" * 1000] * count, partition)
    seen, batches = {0: 0, 1: 0, 2: 0}, 0
    with reading(address) as deliveries:
        while seen != counts | {2: 0}:
            delivery, position = next(deliveries)
            seen, batches = seen | position, batches + bool(delivery.messages)
            assert delivery.progress.unread == {number for number, count in counts.items() if seen[number] < count}
    assert batches > 5


def test_what_was_written_while_the_job_was_busy_counts_as_unread(broker):
    address = broker.topic()
    settings = CONSUMER_SETTINGS | {"fetch_max_wait_ms": 1500}
    with closing(address.connect(KafkaConsumer, **settings)) as consumer:
        reader = TopicReader(consumer, address, {})
        reader.poll()
        consumer.poll(100)  # leaves a fetch waiting, which takes the first message while the job is busy
        produce(address, [b"first"])
        time.sleep(1)
        produce(address, [b"second"])
        delivery = reader.poll()
    assert ([message.body for message in delivery.messages], delivery.progress.unread) == ([b"first"], {0})


def test_a_partition_that_is_far_ahead_waits_for_the_others(broker):
    address, now_ms = broker.topic(partitions=2), int(time.time() * 1000)
    produce(address, [b"x" * 1000] * 3000, 0, now_ms - 60_000)
    produce(address, [b"x" * 1000] * 3000, 1, now_ms)
    with reading(address) as deliveries:
        order = [message.partition for message in until_drained(deliveries, 6000)[0]]
    assert (order.count(0), order.count(1)) == (3000, 3000)
    assert order[:4000].count(0) == 3000


def test_aborted_messages_are_not_read_and_markers_are_not_a_backlog(broker):
    address = broker.topic()
    with closing(KafkaProducer(bootstrap_servers=address.servers, transactional_id=address.topic)) as producer:
        producer.init_transactions()
        for body, end in ((b"aborted", producer.abort_transaction), (b"committed", producer.commit_transaction)):
            producer.begin_transaction()
            producer.send(address.topic, body).get()
            end()
    with reading(address) as deliveries:
        assert [message.body for message in until_drained(deliveries, 1)[0]] == [b"committed"]


def test_it_waits_for_a_topic_and_follows_added_partitions(broker):
    address = replace(broker.topic(), topic="made-later")
    with reading(address) as deliveries:
        assert not next(deliveries)[0].messages
        produce(address, [b"a"])
        assert until_drained(deliveries, 1)[0] == [(0, 0, b"a")]
        broker.admin.create_partitions({address.topic: 2})
        time.sleep(1)
        produce(address, [b"b"], partition=1)
        assert until_drained(deliveries, 1)[0] == [(1, 0, b"b")]


def test_a_topic_has_one_identity_however_its_broker_is_spelled(broker):
    address = broker.topic()
    respelled = replace(address, servers=f"localhost:{broker.port}")
    assert KafkaSource(address).identify() == KafkaSource(respelled).identify()
    assert KafkaSource(address).identify() != KafkaSource(broker.topic()).identify()


def test_an_offset_that_is_gone_is_reported(broker, caplog):
    address = broker.topic()
    produce(address, [b"a"])
    with reading(address, {0: 50}) as deliveries:
        assert until_drained(deliveries, 1)[0] == [(0, 0, b"a")]
    assert "no longer has offset 50" in caplog.text


def test_a_broker_that_is_down_is_not_a_drained_one(broker):
    address = broker.topic()
    produce(address, [b"a"])
    with reading(address) as deliveries:
        until_drained(deliveries, 1)
        assert monitoring.health.problems([str(address)]) == []
        broker.stop()
        try:
            assert next(deliveries)[0].progress.unread
            assert "does not answer" in monitoring.health.problems([str(address)])[0]
        finally:
            broker.start()
        produce(address, [b"b"])
        assert until_drained(deliveries, 1)[0] == [(0, 1, b"b")]
        assert monitoring.health.problems([str(address)]) == []


def test_a_flush_fails_when_the_broker_refused_a_message(broker):
    with closing(TopicWriter(broker.topic(**{"max.message.bytes": "1000"}))) as writer:
        writer.send([("key", b"x" * 2000)])
        with pytest.raises(BrokerError, match="Cannot write"):
            writer.flush()
