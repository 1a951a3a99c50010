import time
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain

import pytest
from kafka import KafkaProducer, TopicPartition
from kafka.partitioner import murmur2
from msgspec.structs import astuple

from nodewake.connectors import monitoring
from nodewake.connectors.kafka import cluster, sink, source
from nodewake.connectors.kafka.clients import BrokerError
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.kafka.source import KafkaSource
from nodewake.connectors.readings.sources import TOPIC_ID
from nodewake.models.stream.readings import Missed


def produce(address, bodies, partition=0, timestamp_ms=None, **settings):
    with closing(KafkaProducer(bootstrap_servers=address.servers, **settings)) as producer:
        for body in bodies:
            producer.send(address.topic, body, b"key", partition=partition, timestamp_ms=timestamp_ms)
        producer.flush()


def offsets(position):
    return {number: offset for number, offset in position.items() if number != TOPIC_ID}


def until_drained(deliveries, expected):
    """Messages and position, once that many have come and every partition is drained."""
    messages, deadline = [], time.monotonic() + 60
    for delivery, position in deliveries:
        messages += map(astuple, delivery.messages)
        if len(messages) >= expected and not delivery.progress.unread:
            return messages, offsets(position)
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


def test_a_partition_is_unread_until_its_last_message_and_an_idle_one_is_not(broker):
    address, counts = broker.topic(partitions=3), {0: 6000, 1: 5, 2: 0}
    for partition, count in counts.items():
        produce(address, [b"x" * 1000] * count, partition)
    seen, unread = dict.fromkeys(counts, 0), []
    with reading(address) as deliveries:
        while not unread or unread[-1]:
            delivery, position = next(deliveries)
            seen |= offsets(position)
            unread.append(delivery.progress.unread)
            assert unread[-1] >= {number for number, count in counts.items() if seen[number] < count} or not position
    assert seen == counts
    assert {0} in unread


def test_what_was_written_while_the_job_was_busy_is_unread_and_takes_no_memory(broker, monkeypatch):
    monkeypatch.setattr(cluster, "MAX_HELD_BYTES", 1)
    monkeypatch.setattr(source, "MIN_ALLOWANCE_BYTES", 2**30)
    address = broker.topic(partitions=2)
    with reading(address) as deliveries:
        until_drained(deliveries, 0)
        produce(address, [b"x" * 1000] * 6000)
        produce(address, [b"behind the backlog"], partition=1)
        time.sleep(0.6)
        delivery, _ = next(deliveries)
        assert len(delivery.messages) < 3000
        assert delivery.progress.unread == {0, 1}
        assert len(delivery.messages) + len(until_drained(deliveries, 1)[0]) == 6001


def test_a_backlog_that_waits_holds_up_no_other_topic_and_comes_in_parts_each_with_its_position(broker, monkeypatch):
    monkeypatch.setattr(cluster, "MAX_HELD_BYTES", 1)
    monkeypatch.setattr(source, "WORK_S", 1e-9)
    slow, live = broker.topic(partitions=2), broker.topic()
    for partition in (0, 1):
        produce(slow, [b"x" * 1000] * 3000, partition, 0)
    with reading(slow) as backlog, reading(live) as deliveries:
        first, following = next(backlog), {0: 0, 1: 0}
        for body in (b"a", b"b"):
            time.sleep(0.3)
            produce(live, [body])
            assert until_drained(deliveries, 1)[0][0][2] == body
        for delivery, position in chain([first], backlog):
            assert len(delivery.messages) <= 240
            for message in delivery.messages:
                assert message.offset == following[message.partition]
                following[message.partition] += 1
            assert {0: 0, 1: 0} | offsets(position) == following
            if not delivery.progress.unread:
                break
    assert following == {0: 3000, 1: 3000}


def test_topics_of_one_cluster_are_read_together_and_come_and_go(broker):
    addresses = [broker.topic() for _ in range(3)]
    for address in addresses:
        produce(address, [address.topic.encode(), b"again"])
    with ExitStack() as stack:
        readers = [stack.enter_context(reading(address)) for address in addresses]
        for address, deliveries in zip(addresses, readers, strict=True):
            assert until_drained(deliveries, 2)[0] == [(0, 0, address.topic.encode()), (0, 1, b"again")]
        readers[0].close()
        with reading(addresses[0], {0: 1}) as deliveries:
            assert until_drained(deliveries, 1)[0] == [(0, 1, b"again")]
        produce(addresses[1], [b"more"])
        assert until_drained(readers[1], 1)[0] == [(0, 2, b"more")]
    assert broker.admin.list_groups() == []


def test_a_partition_that_is_far_ahead_waits_for_the_others(broker):
    address, now_ms = broker.topic(partitions=2), int(time.time() * 1000)
    produce(address, [b"x" * 1000] * 3000, 0, now_ms - 60_000)
    produce(address, [b"x" * 1000] * 3000, 1, now_ms)
    with reading(address) as deliveries:
        order = [partition for partition, _, _ in until_drained(deliveries, 6000)[0]]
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
        producer.begin_transaction()
        producer.send(address.topic, b"still open").get()
        with reading(address) as deliveries:
            assert [body for _, _, body in until_drained(deliveries, 1)[0]] == [b"committed"]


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


def bodies_and_losses(deliveries, expected):
    """With the whole position after them."""
    bodies, missed, deadline = [], [], time.monotonic() + 60
    for delivery, position in deliveries:
        bodies, missed = bodies + [it.body for it in delivery.messages], missed + list(delivery.progress.missed)
        if len(bodies) >= expected and not delivery.progress.unread:
            return bodies, missed, position
        assert time.monotonic() < deadline
    raise AssertionError("The source ended.")


def test_an_offset_past_the_end_is_reported(broker):
    address = broker.topic()
    produce(address, [b"a"])
    with reading(address, {0: 50}) as deliveries:
        assert bodies_and_losses(deliveries, 1)[:2] == ([b"a"], [Missed("truncated", 0, 50, 0)])


@pytest.mark.parametrize(("start", "left"), [({}, []), ({0: 1}, []), ({0: 0}, [b"d"])])
def test_deleted_messages_are_no_backlog_and_are_missed_only_by_a_job_that_was_there(broker, start, left):
    address = broker.topic()
    produce(address, [b"a", b"b", b"c", *left])
    broker.admin.delete_records({TopicPartition(address.topic, 0): 3})
    with reading(address, start) as deliveries:
        bodies, missed, position = bodies_and_losses(deliveries, len(left))
    assert (bodies, position[0]) == (left, 3 + len(left))
    assert missed == [Missed("deleted", 0, offset, 3) for offset in start.values()]


@pytest.mark.parametrize(("count", "running"), [(5, False), (1, True), (5, True)])
def test_a_topic_made_anew_is_read_from_its_start_however_far_it_has_grown(broker, count, running):
    address, new = broker.topic(partitions=2), [b"new %d" % number for number in range(count)]
    produce(address, [b"old"] * 3)
    with ExitStack() as stack:
        deliveries = stack.enter_context(reading(address))
        position = bodies_and_losses(deliveries, 3)[2]
        if not running:
            deliveries.close()
        broker.admin.delete_topics([address.topic])
        broker.admin.create_topics(
            {address.topic: {"num_partitions": 1, "replication_factor": 1}}, wait_for_metadata=True
        )
        produce(address, new)
        if not running:
            deliveries = stack.enter_context(reading(address, position))
        bodies, missed, position = bodies_and_losses(deliveries, count)
    assert (bodies, offsets(position)) == (new, {0: count})
    assert missed == [Missed("remade", 0, 3), Missed("remade", 1, 0)]


def test_a_broker_that_is_down_is_not_a_drained_one(broker, monkeypatch, capfd):
    monkeypatch.setitem(sink.PRODUCER_SETTINGS, "message.timeout.ms", 1000)
    address = broker.topic()
    produce(address, [b"a"])
    with reading(address) as deliveries, closing(TopicWriter(address)) as writer:
        until_drained(deliveries, 1)
        assert monitoring.health.problems([str(address)]) == []
        broker.stop()
        try:
            writer.send([("key", b"lost")])
            with pytest.raises(BrokerError, match="timed out"):
                writer.flush()
            for _ in range(40):
                assert next(deliveries)[0].progress.unread
                if monitoring.health.problems([str(address)]):
                    break
            assert "does not answer" in monitoring.health.problems([str(address)])[0]
        finally:
            broker.start()
        produce(address, [b"b"])
        assert until_drained(deliveries, 1)[0] == [(0, 1, b"b")]
        assert monitoring.health.problems([str(address)]) == []
    assert "|nodewake#" not in capfd.readouterr().err  # as librdkafka starts its own lines


def test_a_writer_with_a_full_queue_waits_and_keeps_each_key_in_order_on_its_usual_partition(broker, monkeypatch):
    monkeypatch.setitem(sink.PRODUCER_SETTINGS, "queue.buffering.max.kbytes", 4)
    address, keys = broker.topic(partitions=5), [f"roads/détecteur-{number % 20}" for number in range(400)]
    with closing(TopicWriter(address)) as writer:
        writer.send((key, b"%100d" % number) for number, key in enumerate(keys))
        writer.flush()
    records = broker.read(address, 0)
    assert all(record.partition == (murmur2(record.key) & 0x7FFFFFFF) % 5 for record in records)
    by_key = [int(record.value) for record in sorted(records, key=lambda record: record.key.decode())]
    assert by_key == sorted(range(400), key=keys.__getitem__)


def test_a_topic_with_a_low_limit_gets_smaller_batches(broker, monkeypatch):
    monkeypatch.setitem(sink.PRODUCER_SETTINGS, "linger.ms", 100)
    address = broker.topic(**{"max.message.bytes": "20000"})
    with closing(TopicWriter(address)) as writer:
        writer.send([("key", b"x" * 500)] * 1000 + [("key", b"x" * writer.max_message_bytes)])
        writer.flush()
    assert len(broker.read(address, 0)) == 1001


def test_a_flush_fails_when_the_broker_refused_a_message(broker):
    with closing(TopicWriter(broker.topic(**{"max.message.bytes": "1000"}))) as writer:
        writer.send([("key", b"x" * 2000)])
        with pytest.raises(BrokerError, match="Cannot write"):
            writer.flush()
