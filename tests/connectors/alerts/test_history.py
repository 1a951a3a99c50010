from concurrent.futures import ThreadPoolExecutor

import pytest

from nodewake.connectors.alerts.actions import Acknowledge, Confirm, Note, Resolve, Silence, Unacknowledge, Unsilence
from nodewake.connectors.alerts.history import Filter, Tally
from nodewake.connectors.readings.times import format_time, parse_time
from nodewake.models.errors import InputError

UNTOUCHED = dict.fromkeys(["ended", "acknowledged", "silenced_until", "resolved_by", "confirmed"])


def ids(records):
    return [record["id"] for record in records]


def test_a_record_is_the_highest_revision_in_whatever_order_they_come(desk, make):
    first = make.fault()
    second = make.revised(first, bus="68")
    desk.take(second, first)
    desk.take(first)
    assert desk.history.get(first["id"]) == second | UNTOUCHED | {"log": []}
    del second["evidence"]
    assert desk.history.find(Filter()) == [second | UNTOUCHED]
    assert desk.history.get("another") is None


def test_each_kind_ends_at_its_own_time(desk, make):
    fault, withdrawn, sensor = make.fault(9000), make.fault(8000), make.sensor(age_s=7000)
    desk.take(make.resolved(fault), make.resolved(withdrawn, withdrawn=True), make.resolved(sensor, duration_s=60))
    ended = [record["ended"] for record in desk.history.find(Filter())]
    assert ended == [format_time(make.now_us - age_s * 10**6) for age_s in (6940, 8000, 5400)]


def test_filters(desk, make):
    a, b, c, d = make.fault(10), make.sensor("b", 20), make.sensor("50%_Ü", 30), make.sensor("d", 40, "town")
    e = make.resolved(make.fault(50))
    desk.take(e, d, c, b, a)
    desk.act([b["id"]], Acknowledge(note="Crew on its WAY"))
    desk.act([c["id"]], Silence(5))
    desk.act([e["id"]], Confirm("68"))
    desk.take(make.revised(b))
    expected = {
        Filter(): [a, b, c, d, e],
        Filter(network="roads"): [b, c],
        Filter(kind="fault"): [a, e],
        Filter(sensor="d"): [d],
        Filter(sensor="c", state="silenced"): [],
        Filter(state="open"): [a, b, c, d],
        Filter(state="unacknowledged"): [a, d],
        Filter(state="silenced"): [c],
        Filter(state="resolved"): [e],
        Filter(state="confirmed"): [e],
        Filter(text="its way"): [b],
        Filter(text="%_ü"): [c],
        Filter(text="_"): [c],
        Filter(text="0.4 ω", state="open"): [a],
        Filter(text="TOWN/"): [d],
        Filter(text="' OR 1 --"): [],
        Filter(since_us=parse_time(d["time"], None), until_us=parse_time(b["time"], None)): [b, c, d],
    }
    for filter, alerts in expected.items():
        assert ids(desk.history.find(filter)) == ids(desk.history.each(filter)) == ids(alerts), filter
        assert desk.history.count(filter) == len(alerts)
    assert ids(desk.history.find(Filter(), limit=2, offset=1)) == ids([b, c])
    assert desk.history.tally() == [
        Tally("feeder", "fault", 1, 1),
        Tally("roads", "sensor", 2, 0),
        Tally("town", "sensor", 1, 1),
    ]


def test_the_past_is_shown_as_it_stood(desk, make):
    early, long, late = (make.sensor(name, age_s) for name, age_s in [("early", 300), ("long", 200), ("late", 50)])
    desk.take(make.resolved(early), make.resolved(long, duration_s=150), late)
    at_us = make.now_us - 100 * 10**6
    records = desk.history.find(Filter(at_us=at_us))
    assert [(record["sensor"], record["status"]) for record in records] == [("long", "firing"), ("early", "resolved")]
    assert ids(desk.history.find(Filter(state="open", at_us=at_us))) == [long["id"]]
    assert ids(desk.history.find(Filter(state="resolved", at_us=at_us))) == [early["id"]]
    assert desk.history.tally(at_us) == [Tally("roads", "sensor", 1, 1)]
    assert desk.history.get(long["id"], at_us)["ended"] is None
    assert desk.history.get(late["id"], at_us) is None


def test_each_goes_through_a_storm_with_one_onset_on_any_thread(desk, make):
    storm = [make.sensor(f"s{number:04}") for number in range(1200)]
    desk.take(*storm, older := make.fault(99))
    records = desk.history.each(Filter())
    first = next(records)
    with ThreadPoolExecutor() as pool:
        assert ids([first, *pool.submit(list, records).result()]) == ids([*storm, older])


def test_what_operators_did_survives_a_restart_and_later_revisions(open_desk, make):
    id = (fault := make.fault())["id"]
    with open_desk() as desk:
        desk.take(fault)
        for action in (Acknowledge(note="seen"), Silence(5), Confirm("68", "l68", 3.5), Resolve()):
            desk.act([id], action)
    with open_desk() as desk:
        desk.take(make.revised(fault, ohm=2.0))
        record = desk.history.get(id)
    assert (record["status"], record["resolved_by"], record["ohm"], record["revision"]) == (
        "resolved",
        "operator",
        2,
        2,
    )
    assert record["confirmed"] == {"bus": "68", "line": "l68", "distance_m": 3.5}
    assert (record["acknowledged"], record["ended"]) == (record["log"][0]["time"], record["log"][3]["time"])
    assert [entry["action"] for entry in record["log"]] == ["acknowledge", "silence", "confirm", "resolve"]
    assert (record["log"][0]["note"], record["log"][1]["minutes"]) == ("seen", 5)


def test_actions_can_be_taken_back(desk, make):
    desk.take(fault := make.fault())
    for action in (Acknowledge(), Silence(5), Confirm("68"), Unacknowledge(), Unsilence(), Confirm(None)):
        desk.act([fault["id"]], action)
    assert desk.history.get(fault["id"]).items() >= UNTOUCHED.items()


def test_the_version_changes_with_what_is_shown_and_only_then(desk, open_desk, make, eventually):
    versions = [desk.history.version]
    with open_desk() as other:
        other.take(fault := make.fault())
        versions.append(desk.history.version)
        other.take(fault)
        assert desk.history.version == versions[-1] != versions[0]
        other.act([fault["id"]], Silence(0.01))
    eventually(lambda: desk.history.version == versions[-1] + 2)
    assert desk.history.get(fault["id"])["silenced_until"] is None


@pytest.mark.parametrize(
    ("which", "action", "message"),
    [
        ("sensor", Confirm("1"), "Only a fault"),
        ("fault", Confirm(None, "l1"), "needs the nearest bus"),
        ("fault", Confirm("1", None, 0), "needs the line"),
        ("fault", Confirm("1", "l1", float("nan")), "distance_m"),
        ("fault", Silence(0), "minutes"),
        ("fault", Silence(31 * 24 * 60), "minutes"),
        ("fault", Note(note=" "), "empty"),
        ("fault", Note(note="x" * 2001), "2000"),
        ("over", Resolve(), "already resolved"),
        ("over", Silence(1), "already resolved"),
    ],
)
def test_a_senseless_action_is_refused(desk, make, which, action, message):
    alerts = {"fault": make.fault(), "sensor": make.sensor(), "over": make.resolved(make.fault(20))}
    desk.take(*alerts.values())
    with pytest.raises(InputError, match=message):
        desk.act([alerts[which]["id"]], action)
    assert desk.history.get(alerts[which]["id"])["log"] == []


def test_an_action_on_several_is_all_or_nothing_but_passes_over_the_resolved(desk, make):
    desk.take(fault := make.fault(), over := make.resolved(make.fault(20)))
    with pytest.raises(KeyError):
        desk.act([fault["id"], "unknown"], Resolve())
    assert desk.history.count(Filter(state="open")) == 1
    desk.act([over["id"], fault["id"], fault["id"]], Resolve())
    assert [record["resolved_by"] for record in desk.history.find(Filter())] == ["operator", None]
    assert len(desk.history.get(fault["id"])["log"]) == 1
