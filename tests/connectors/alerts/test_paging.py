"""Who is paged, and when."""

import json
import time

import pytest

from nodewake.connectors.alerts import changes, timers
from nodewake.connectors.alerts.actions import Acknowledge, Resolve, Silence, Unsilence
from nodewake.connectors.alerts.desk import Route

OLD_S = 7200


@pytest.fixture(autouse=True)
def short_holds(monkeypatch):
    monkeypatch.setattr(timers, "QUIET_S", 0.5)
    monkeypatch.setattr(timers, "HOLD_US", 100_000)
    monkeypatch.setattr(timers, "WHOLE_FEED_HOLD_US", 500_000)
    monkeypatch.setattr(timers, "GRACE_US", 0)


@pytest.fixture
def paged(webhook, eventually):
    def paged(desk):
        eventually(desk.is_drained)
        return webhook.messages

    return paged


def test_each_revision_pages_once_however_often_it_comes(open_desk, webhook, paged, make):
    first = make.fault()
    second = make.revised(first)
    with open_desk(webhook.address) as desk:
        desk.take(first, first, second, first)
        assert paged(desk) == [first, second]
    with open_desk(webhook.address) as desk:
        desk.take(first, second, third := make.resolved(second))
        assert paged(desk) == [first, second, third]


def test_an_old_alert_pages_once_its_network_is_current_unless_it_is_over_or_a_fault(open_desk, webhook, paged, make):
    current = set()
    drift, over, feed = make.sensor("drift", OLD_S), make.sensor("over", OLD_S), make.sensor("*", OLD_S)
    with open_desk(webhook.address, is_current=current.__contains__) as desk:
        desk.take(make.fault(OLD_S), drift, over, make.resolved(over), make.sensor("far", OLD_S, "town"), feed)
        assert webhook.wait_for(1) == [feed]
        current.update(["roads", "feeder"])
        assert webhook.wait_for(2) == [feed, drift]
        desk.take(end := make.resolved(drift))
        assert paged(desk) == [feed, drift, end]


def test_an_alert_about_the_job_pages_however_old_its_readings_are(open_desk, webhook, make):
    with open_desk(webhook.address, is_current=lambda _: False) as desk:
        desk.take(make.sensor("drift", OLD_S), loss := make.loss(OLD_S))
        assert webhook.wait_for(1) == [loss]


def test_a_backlog_pages_nobody_between_an_alert_and_its_end(open_desk, webhook, paged, make):
    over, live = [make.sensor("a", OLD_S), make.sensor("*", OLD_S)], make.sensor("live", OLD_S)
    with open_desk(webhook.address) as desk:
        desk.take(*over, live)
        for number in range(24):
            desk.take(make.resolved(make.fault(OLD_S + number)))
            time.sleep(0.05)
        desk.take(*map(make.resolved, over))
        webhook.wait_for(1)
        assert paged(desk) == [live]


def test_a_silence_holds_revisions_until_it_ends_but_not_an_end(open_desk, webhook, paged, make):
    a, b, c = (make.sensor(name) for name in "abc")
    with open_desk(webhook.address) as desk:
        desk.take(a, b, c)
        desk.act([a["id"], b["id"], c["id"]], Silence(60))
        desk.take(a2 := make.revised(a), b2 := make.resolved(b))
        assert paged(desk) == [a, b, c, b2]
        desk.act([a["id"], b["id"]], Unsilence())
        desk.act([c["id"]], Silence(0.005))
        assert webhook.wait_for(6)[4:] == [a2, c]


def test_an_alert_that_was_silenced_before_it_paged_waits_for_the_silence(open_desk, webhook, paged, make):
    current = set()
    a, b, c = (make.sensor(name, OLD_S) for name in "abc")
    with open_desk(webhook.address, is_current=current.__contains__) as desk:
        desk.take(a, b, c)
        desk.act([a["id"], b["id"]], Silence(60))
        current.add("roads")
        assert webhook.wait_for(1) == [c]
        desk.take(make.resolved(b))
        desk.act([a["id"]], Unsilence())
        webhook.wait_for(2)
        assert paged(desk) == [c, a]


def test_an_operators_resolution_reaches_every_route_and_is_final(open_desk, webhook, paged, make, tmp_path):
    everything, ours, alert = tmp_path / "all.jsonl", tmp_path / "ours.jsonl", make.sensor()
    with open_desk(webhook.address, everything, Route(ours, operators_only=True)) as desk:
        desk.take(alert, alert, old := make.fault(OLD_S))
        desk.act([alert["id"]], Resolve())
        desk.take(later := make.revised(alert))
        _, resolution = paged(desk)
    assert resolution == alert | {"revision": 1_000_000, "status": "resolved", "resolved_by": "operator"}
    assert [*map(json.loads, ours.read_text().splitlines())] == [resolution]
    assert [*map(json.loads, everything.read_text().splitlines())] == [alert, alert, old, resolution, later]


def test_an_operators_resolution_is_taken_from_the_topic_once(open_desk, webhook, paged, make):
    known, unknown = make.sensor("known"), make.fault()
    ends = [make.resolved(alert, revision=1_000_000, resolved_by="operator") for alert in (known, unknown)]
    with open_desk(webhook.address) as desk:
        desk.take(known, *ends, *ends, make.revised(unknown, bus="9"))
        assert paged(desk) == [known, ends[0]]
        records = [desk.history.get(alert["id"]) for alert in (known, unknown)]
    assert [(record["status"], record["resolved_by"]) for record in records] == [("resolved", "operator")] * 2
    assert (records[1]["bus"], records[1]["revision"]) == ("9", 2)


def test_a_fault_that_no_snapshot_resolves_ends_an_hour_after_it_was_heard_of(
    open_desk, webhook, paged, make, tmp_path, monkeypatch
):
    file, stopped, recorded, sensor = tmp_path / "alerts.jsonl", make.fault(3700), make.fault(10**7), make.sensor()
    routes = webhook.address, Route(file, operators_only=True)
    with monkeypatch.context() as earlier, open_desk(*routes) as desk:
        earlier.setattr(changes, "wall_clock_us", lambda: make.now_us - 3699 * 10**6)
        earlier.setattr(timers, "wall_clock_us", changes.wall_clock_us)
        desk.take(stopped, sensor)
        paged(desk)
    with open_desk() as desk:  # as for a replay
        desk.act([stopped["id"]], Acknowledge())
        desk.take(recorded)
    assert desk.history.get(stopped["id"])["status"] == "firing"
    with open_desk(*routes) as desk:
        webhook.wait_for(3)
        desk.take(end := make.resolved(stopped))  # the feed is back
        assert paged(desk) == [stopped, sensor, end]
        assert [desk.history.get(it["id"])["status"] for it in (recorded, sensor)] == ["firing", "firing"]
    assert json.loads(file.read_text()) == end
