import json
from dataclasses import replace

import numpy as np
import pytest

from nodewake.connectors.alerts.desk import Desk
from nodewake.connectors.alerts.history import Filter
from nodewake.connectors.dashboard.board import Board
from nodewake.connectors.dashboard.follower import Follower
from nodewake.connectors.kafka import recent
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.outputs.formats import NetworkForecasts, json_messages
from nodewake.connectors.outputs.samples import Samples, thinned
from nodewake.connectors.readings import ipc
from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.sources import Delivery
from nodewake.models.stream.readings import Progress

STRAYS = [b"\xff", None, b'{"network": 1}', b"\xff\xff\xff\xff damaged"]


def delivery(bodies, unread=()):
    return Delivery(Progress(0, unread=frozenset(unread)), [Message(0, 0, body) for body in bodies])


@pytest.mark.parametrize("arrow", [False, True])
@pytest.mark.parametrize("batch", [1, 7, 1000])
def test_the_topics_give_the_board_that_the_job_has(town, arrow, batch):
    snapshots, forecasts = town.traffic()
    snapshots = replace(snapshots, fresh=snapshots.value % 3 > 0)
    own, apart = Board(town.subjects), Board(town.subjects)
    own.add_snapshots(("roads", snapshots))
    own.add_forecasts(output := NetworkForecasts("roads", "m", forecasts))

    bodies = list(STRAYS)
    for it in (output, replace(output, network="another job's", forecasts=town.traffic(town.tick + 1)[1])):
        bodies += ipc.write(it.table(), 2500) if arrow else [body for _, body in json_messages(it)]
    for it in (Samples("roads", snapshots), Samples(town.subjects[1].name, town.frame())):
        bodies += ipc.write(it.table(), 1800)
    follower = Follower(apart)
    for start in range(0, len(bodies), batch):  # all on one topic
        follower.take_forecasts(delivery(bodies[start : start + batch]))
        follower.take_snapshots(delivery(bodies[start : start + batch]))

    made, expected = apart.panes["roads"].track, own.panes["roads"].track
    for ring in ("read", "held", "forecast"):
        np.testing.assert_array_equal(getattr(made, ring).rows, getattr(expected, ring).rows)
    np.testing.assert_array_equal(made.latest, expected.latest)
    np.testing.assert_array_equal(apart.panes[town.subjects[1].name].latest.value, town.frame().value)


def test_forecasts_between_the_ticks_of_a_retrained_model_are_passed_over(town):
    forecasts = town.traffic()[1]
    finer = replace(forecasts, tick_s=town.tick_s / 2, issued=2 * town.tick - 10 + np.arange(10))
    follower = Follower(board := Board(town.subjects))
    follower.take_forecasts(delivery(body for _, body in json_messages(NetworkForecasts("roads", "old", finer))))
    track = board.panes["roads"].track
    assert track.issued.max() == town.tick - 1
    np.testing.assert_array_equal(track.latest[0, 0, 0], [*forecasts.value[-2, 0, 0, 1::2], np.nan, np.nan])


def test_only_this_jobs_alerts_are_taken_and_none_is_current_before_the_last(town, tmp_path):
    follower = Follower(board := Board(town.subjects))
    board.add_snapshots(("roads", town.traffic()[0]))
    alerts = town.alert(), town.alert("sensor", network="elsewhere")
    with Desk(tmp_path / "alerts.sqlite") as desk:
        follower.take_alerts(desk, delivery([*STRAYS, *(json.dumps(it).encode() for it in alerts)], unread=[0]))
        assert [it["id"] for it in desk.history.find(Filter())] == [alerts[0]["id"]]
        assert not follower.is_current("roads")
        follower.take_alerts(desk, delivery([]))
        assert follower.is_current("roads")


def test_fast_snapshots_are_thinned_to_one_a_second_and_one_after_each_gap(town):
    frames = town.frame()[np.zeros(70, int)]
    frames = replace(frames, tick=np.arange(305, 375), restart=np.arange(70) == 0)
    assert thinned(frames).tick.tolist() == [305, 330, 360]
    assert thinned(frames[1:20]) is None


def test_a_long_topic_is_read_from_near_its_end(broker, monkeypatch):
    monkeypatch.setattr(recent, "RECENT_BYTES", 101 * 40)
    topic = broker.topic(partitions=2)
    writer = TopicWriter(topic)
    writer.send((str(number), b"%0100d" % number) for number in range(500))
    writer.flush()
    writer.close()
    read = []
    for taken, _ in recent.RecentSource(topic).read({}):
        read += [int(message.body) for message in taken.messages]
        if not taken.progress.unread:
            break
    assert (len(read), max(read)) == (40, 499)
