from types import SimpleNamespace

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.source import KafkaSource
from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.sources import Delivery
from nodewake.models.stream.readings import Progress
from nodewake.models.stream.snapshots import Layout
from nodewake.pipelines.transforms.sources import _Decode


def test_a_network_without_readings_hears_only_what_could_close_a_tick():
    source = KafkaSource(KafkaAddress("broker:9092", "shared"))
    networks = [
        SimpleNamespace(name=name, layout=Layout((name,), ("speed",)), source=source, zone=None)
        for name in ("busy", "idle")
    ]
    decode = _Decode(networks)
    decode.setup()

    def hearers(after_s, unread=(), ended=False):
        message = Message(0, 0, b'{"sensor": "busy", "time": 1772366400, "speed": 1}')
        progress = Progress(2e9 + after_s, (0, 1), frozenset(unread), ended=ended)
        return [name for name, _ in decode.process(Delivery(progress, [message]))]

    both = ["busy", "idle"]
    assert hearers(0, unread={0, 1}) == both
    assert hearers(0.01, unread={0, 1}) == ["busy"]
    assert hearers(0.02, unread={0}) == both
    assert hearers(0.03, unread={0, 1}) == ["busy"]
    assert hearers(0.04) == both
    assert hearers(0.05) == ["busy"]
    assert hearers(0.29) == both
    assert hearers(-60) == both  # the clock was set back
    assert hearers(-60, ended=True) == both
