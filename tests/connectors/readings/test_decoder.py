import json
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.source import KafkaSource
from nodewake.connectors.outputs.formats import json_messages
from nodewake.connectors.readings import ipc
from nodewake.connectors.readings.decoder import Decoder
from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.sources import Delivery
from nodewake.models.stream.readings import Progress
from nodewake.models.stream.snapshots import Layout

NOON, NOON_US = "2026-03-01T12:00:00Z", 1_772_366_400_000_000
ROADS = Layout(("007", "7"), ("speed", "flow"))


def decode(*bodies, layouts=None, zone=None):
    decoder = Decoder(KafkaSource(KafkaAddress("broker:9092", "in")), layouts or {"roads": ROADS}, zone)
    encoded = [body if body is None or isinstance(body, bytes) else json.dumps(body).encode() for body in bodies]
    messages = [Message(0, offset, body) for offset, body in enumerate(encoded)]
    return decoder.decode(Delivery(Progress(NOON_US / 1e6), messages))


def reading(**fields):
    return {"sensor": "7", "time": NOON, "speed": 41.5} | fields


def arrow(**columns):
    return next(ipc.write(pa.table(columns), 10**6))


def test_json_arrays_and_arrow_give_the_same_readings():
    items = [reading(), reading(sensor="007", speed=0, flow=3)]
    stamps = pa.array([NOON_US * 1000] * 2, pa.timestamp("ns", "Asia/Tokyo"))
    batch = arrow(sensor=pa.array(["7", "007"]).dictionary_encode(), time=stamps, speed=[41.5, 0], flow=[None, 3])
    for bodies in (items, [items], [batch]):
        readings, rejects = decode(*bodies)
        assert rejects == []
        assert readings["roads"].sensor.tolist() == [1, 0]
        assert readings["roads"].time_us.tolist() == [NOON_US] * 2
        assert_array_equal(readings["roads"].value, [[41.5, np.nan], [0, 3]])


@pytest.mark.parametrize(
    "changes",
    [
        {"time": "2026-03-01T04:00:00-08:00"},
        {"time": "2026-03-01 13:00"},
        {"time": 1772366400},
        {"time": 1772366400000.0},
        {"time": str(NOON_US)},
        {"time": NOON_US * 1000},
        {"sensor": 7},
        {"speed": " 41.5"},
        {"flow": None},
        {"flow": ""},
        {"flow": float("nan")},
        {"lane": {"name": "north"}},
    ],
)
def test_other_spellings_of_a_reading(changes):
    readings, rejects = decode(reading(**changes), zone="Europe/Berlin")
    assert (rejects, readings["roads"].sensor.tolist(), readings["roads"].time_us.tolist()) == ([], [1], [NOON_US])
    assert_array_equal(readings["roads"].value, [[41.5, np.nan]])


@pytest.mark.parametrize(
    ("body", "code", "reason"),
    [
        (None, "malformed", "empty"),
        (b"not json", "malformed", "neither JSON nor Arrow"),
        (b'{"sensor": "\xff"}', "malformed", "neither JSON nor Arrow"),
        (b'{"sensor": "\\ud800"}', "malformed", "neither JSON nor Arrow"),
        (b"[" * 100_000, "malformed", "neither JSON nor Arrow"),
        (arrow(sensor=["7"] * 99)[:-200], "malformed", "damaged Arrow"),
        (41.5, "malformed", "object"),
        ({}, "bad_time", "no time"),
        (reading(time="yesterday"), "bad_time", "'yesterday'"),
        (reading(time=20260301120000), "bad_time", "not like"),
        (reading(time="2026-03-01T12:00:00"), "bad_time", "no zone"),
        (reading(time="2026-03-03T12:00:00Z"), "future", "ahead"),
        (reading(sensor=None), "no_sensor", "no sensor"),
        (reading(sensor="07"), "unknown_sensor", "no sensor 07"),
        (reading(network="rails"), "unknown_network", "rails"),
        ({"sensor": "7", "time": NOON, "sped": 41.5}, "unknown_channel", "speed, flow"),
        (reading(speed="fast"), "bad_value", "speed"),
        (reading(speed=True), "bad_value", "speed"),
        (reading(speed=float("inf")), "bad_value", "speed"),
        (reading(speed=10**400), "bad_value", "speed"),
        (reading(flow=1e300), "bad_value", "flow"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_message_is_rejected_and_its_neighbours_are_not(body, code, reason):
    readings, (reject,) = decode(reading(), body, reading(sensor="007"))
    assert readings["roads"].offset.tolist() == [0, 2]
    assert (reject.code, reject.source) == (code, "topic in, partition 0, offset 1")
    assert reason in reject.reason
    assert len(reject.raw) <= 4096


def test_no_depth_of_nesting_stops_the_job():
    depths = range(sys.getrecursionlimit() - 200, sys.getrecursionlimit())
    bodies = (
        b'{"sensor": "7", "time": %b, "speed": %b}' % (time, b"[" * depth + b"]" * depth)
        for depth in depths
        for time in (b"null", b"1772366400")
    )
    assert len(decode(*bodies)[1]) == 400


def test_a_reject_keeps_what_was_sent():
    _, (reject,) = decode([reading(), reading(speed="fast")])
    assert json.loads(reject.raw) == {"sensor": "7", "time": "2026-03-01T12:00:00.000000Z", "speed": "fast"}


@pytest.mark.parametrize("neighbour", [reading(), reading(speed="41"), reading(time=None)])
@pytest.mark.parametrize("speed", [1, 1.0, 2**53 + 1, True, None, "1"])
def test_a_reject_shows_each_value_as_it_was_sent_whatever_shares_its_batch(speed, neighbour):
    _, (*_, reject) = decode(neighbour, reading(sensor=716939, time=1772366400, speed=speed))
    assert reject.raw == f'{{"sensor":"716939","time":"2026-03-01T12:00:00.000000Z","speed":{json.dumps(speed)}}}'


@pytest.mark.parametrize(("stamp", "word"), [("2025-10-26 02:30", "twice"), ("2025-03-30 02:30", "never")])
def test_a_local_time_is_never_guessed(stamp, word):
    _, (reject,) = decode(reading(time=stamp), zone="Europe/Berlin")
    assert word in reject.reason


def test_a_model_of_the_channel_value_takes_one_channel_of_any_name():
    layouts = {"roads": Layout(("7",), ("value",))}
    bodies = reading(road="I-5"), reading(flow=3), reading(speed=None, lanes=3), reading(speed="fast")
    readings, rejects = decode(*bodies, layouts=layouts)
    assert readings["roads"].value.tolist() == [[41.5]]
    assert [reject.code for reject in rejects] == ["unknown_channel", "unknown_channel", "bad_value"]


def test_arrow_batches_of_any_column_types_share_a_poll():
    def batch(prefix):
        names = pa.array(["7", None, *(f"{prefix}{number}" for number in range(98))])
        odd = {
            "seen": pa.array([0] * 100, pa.timestamp("s", "UTC+01:00")),
            "log": pa.array([[2**62]] * 100, pa.list_(pa.timestamp("s"))),
            "twins": pa.StructArray.from_arrays([pa.array(range(100))] * 2, ["a", "a"]),
        }
        sensors = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), names)
        return arrow(sensor=sensors, time=[NOON] * 100, speed=[1.0] * 100, **odd)

    readings, rejects = decode(batch("a"), batch("b"))
    assert (readings["roads"].offset.tolist(), len(rejects)) == ([0, 1], 198)


def test_networks_share_a_source_by_sensor_or_by_name():
    layouts = {"east": Layout(("7", "8"), ("speed",)), "west": Layout(("9", "7"), ("speed",))}
    bodies = reading(sensor="8"), reading(sensor="9"), reading(network="west"), reading(), reading(sensor="1")
    readings, (reject,) = decode(*bodies, layouts=layouts)
    assert (readings["east"].offset.tolist(), readings["west"].offset.tolist()) == ([0, 3], [1, 2, 3])
    assert readings["west"].sensor.tolist() == [0, 1, 1]
    assert (reject.network, reject.code) == (None, "unknown_sensor")


def test_networks_with_other_channels_each_judge_a_reading_for_themselves():
    layouts = {
        "roads": Layout(("7",), ("speed",)),
        "grid": Layout(("7", "Sw1"), ("va_mag", "closed"), switches=("Sw1",)),
        "counts": Layout(("sw1", "7"), ("speed",)),
    }
    bodies = reading(va_mag="x"), reading(sensor="SW1", closed=1), reading(sensor="sw1", closed=2), reading(speed=[])
    readings, rejects = decode(*bodies, layouts=layouts)
    assert {name: own.sensor.tolist() for name, own in readings.items()} == {
        "roads": [0],
        "grid": [1],
        "counts": [1, 0],
    }
    assert sorted((reject.source[-1], reject.network, reject.code) for reject in rejects) == [
        ("0", "grid", "bad_value"),
        ("2", "grid", "bad_value"),
        ("3", "counts", "bad_value"),
        ("3", "grid", "unknown_channel"),
        ("3", "roads", "bad_value"),
    ]


@pytest.mark.parametrize(("unit", "per_second"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
@pytest.mark.parametrize("bad_s", [None, -3 * 10**9])
def test_an_arrow_stamp_means_the_same_beside_one_that_is_refused(unit, per_second, bad_s):
    def batch(*counts):
        stamps = pa.array(counts, pa.timestamp(unit, "Asia/Tokyo"))
        return arrow(sensor=["7"] * len(counts), time=stamps, speed=[1.0] * len(counts))

    count = NOON_US // 10**6 * per_second - 1
    alone, _ = decode(batch(count))
    beside, (reject,) = decode(batch(count, bad_s and bad_s * per_second))
    assert alone["roads"].time_us.tolist() == beside["roads"].time_us.tolist() == [count * 10**6 // per_second]
    assert reject.code == "bad_time"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
NAMES = st.sampled_from(["sensor", "time", "flow", "network", "Time ", "SPEED", "", " offset"])
ITEMS = st.dictionaries(NAMES, JSON, max_size=2).map(lambda changes: reading(**changes))


@settings(max_examples=200)
@given(st.lists(ITEMS | st.binary(max_size=20), max_size=6))
def test_a_message_fares_the_same_alone_as_in_any_batch(bodies):
    together, rejects = decode(*bodies)
    alone = [decode(body) for body in bodies]
    values = [row for readings, _ in alone for row in readings["roads"].value.tolist()]
    assert_array_equal(together["roads"].value.tolist(), values)
    assert sorted(reject.code for reject in rejects) == sorted(reject.code for _, some in alone for reject in some)
    assert all(json.loads(body)["reason"] for _, body in json_messages(rejects))


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(4, 10**6), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_corrupted_arrow_batch_never_raises(damage):
    body = bytearray(arrow(sensor=["7"], time=pa.array([NOON_US], pa.timestamp("us", "UTC")), speed=[41.5]))
    for index, byte in damage:
        body[index % len(body)] = byte
    readings, _ = decode(bytes(body), reading())
    assert readings["roads"].offset[-1] == 1
