import csv
import io
import resource
import time

import jsonschema
import numpy as np
import pytest

from nodewake.connectors.dashboard.board import Board
from nodewake.connectors.dashboard.memory import bring_back, put_away
from nodewake.connectors.dashboard.subject import Subject

FEEDER = "<b>feeder & co"


def test_the_map_shows_now_and_each_horizon(served, town):
    assert served.get("map", network="roads")["values"] == [9, 19, 29]
    ahead = served.get("map", network="roads", ahead=3)
    assert ahead["values"] == [12.5, 22.5, 32.5]
    assert np.datetime64(ahead["time"][:-1]) == np.datetime64(300 * (town.tick + 3), "s")


def test_a_sensor_has_its_readings_and_what_was_forecast_for_them(served, town):
    series = served.get("sensor", network="roads", sensor="__proto__", ahead=2)
    assert series["time_ms"] == [300_000 * tick for tick in range(town.tick - 9, town.tick + 1)]
    assert series["read"] == list(range(20, 30))
    assert series["earlier"] == [None, None, *(read + 0.5 for read in range(22, 30))]
    assert series["forecast"]["time_ms"][0] == 300_000 * (town.tick + 1)
    assert series["forecast"]["high"] == [32.5, 33.5, 34.5, 35.5]


def test_the_live_error_leaves_out_a_stuck_sensor_and_is_a_metric(served, town):
    assert served.get("score", network="roads", ahead=4) == {"model": 0.5, "last_value": 4, "readings": 18}
    served.raise_alert(town.alert("sensor", age_s=400, status="resolved", duration_s=10))
    assert served.get("score", network="roads", ahead=4)["readings"] == 12
    labels = 'channel="speed",forecast="last_value",horizon="4",network="roads"'
    assert f"nodewake_forecast_mean_absolute_error{{{labels}}} 4.0" in served.client.get("/metrics").text


def test_the_marks_follow_the_alerts(served, town):
    id = served.raise_alert(town.alert("sensor"))
    assert served.get("marks", network="roads") == {"incident": {}, "sensor": {town.roads.sensors[1]: "stuck"}}
    served.act(id, "resolve").raise_for_status()
    assert served.get("marks", network="roads") == {"incident": {}, "sensor": {}}


def test_the_grid_has_its_voltages_and_switches(served, town):
    assert served.get("grid", network=FEEDER) == {"voltages": {town.markup: {"va": 0.95}}, "closed": {"tie": False}}


@pytest.mark.parametrize(
    ("stamp_age_s", "silence_s", "feed"),
    [
        (0, 0, "live"),
        (0, 500, "live"),
        (0, 1000, "stale"),
        (7200, 0, "behind"),
        (7200, 60, "stale"),
        (-7200, 1000, "stale"),
    ],
)
def test_data_is_fresh_only_while_it_is_both_recent_and_arriving(town, stamp_age_s, silence_s, feed):
    board = Board(town.subjects)
    pane = board.panes["roads"]
    assert (pane.feed, board.is_current("roads")) == ("waiting", False)
    pane.add_snapshots(town.traffic(town.tick - stamp_age_s // 300)[0])
    pane.clock_s = lambda: time.time() + silence_s
    assert (pane.feed, board.is_current("roads")) == (feed, stamp_age_s < 3600)


def test_the_overview_counts_alerts_and_leads_with_what_nobody_has_seen(served, town):
    fault, stuck = served.raise_alert(town.alert(age_s=9)), served.raise_alert(town.alert("sensor"))
    served.raise_alert(town.alert("sensor", age_s=5, sensor="*", condition="silent"))
    served.raise_alert(town.alert(id="former/fault/1", network="former"))
    assert served.get("overview")["lead"]["id"] == fault
    served.act(fault, "acknowledge").raise_for_status()
    overview = served.get("overview")
    roads, feeder = overview["networks"]
    assert overview["lead"]["id"] == stuck
    assert (roads["open"]["sensor"], roads["dead"], [it["id"] for it in roads["named"]]) == (2, 1, [stuck])
    assert (feeder["open"]["fault"], feeder["unacknowledged"]["fault"]) == (1, 0)


def test_a_look_back_shows_an_alert_as_it_was(served, town):
    alert = town.alert("sensor", age_s=100, summary="It is stuck")
    served.raise_alert(alert)
    served.raise_alert(alert | {"revision": 2, "status": "resolved", "duration_s": 50, "summary": "It is well"})
    then, now = served.get("alert", id=alert["id"], at=alert["time"]), served.get("alert", id=alert["id"])
    assert [(it["status"], it["summary"]) for it in (then, now)] == [
        ("firing", "It is stuck"),
        ("resolved", "It is well"),
    ]


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ({"bus": "5"}, "no bus 5"),
        ({"bus": "1", "line": "l34"}, "No line l34 ends at bus 1"),
        ({"bus": "1", "line": "l12", "distance_m": 500}, "500 m is not on l12"),
        ({"bus": "1", "distance_m": 5}, "needs the line"),
        ({"bus": "1", "lime": "l12"}, "unknown field"),
    ],
)
def test_a_place_that_the_grid_lacks_is_refused(served, town, place, said):
    id = served.raise_alert(town.alert())
    refusal = served.act(id, "confirm", **place)
    assert (refusal.status_code, said in refusal.json()["detail"]) == (400, True)
    assert served.get("alert", id=id)["confirmed"] is None


def test_labels_and_alerts_are_exported_as_text(served, town):
    alert = town.alert()
    served.act(served.raise_alert(alert), "confirm", bus="2", line="l34", distance_m=7, note="=1+1").raise_for_status()

    def rows(path, **params):
        return list(csv.DictReader(io.StringIO(served.client.get(path, params=params).content.decode("utf-8-sig"))))

    assert rows("/api/labels.csv", network=FEEDER) == [
        {"time": alert["time"], "bus": "2", "line": "l34", "distance_m": "7.0"}
    ]
    (row,) = rows("/api/alerts.csv")
    assert (row["bus"], row["notes"].endswith("=1+1")) == (f"'{town.markup}", True)
    assert rows("/api/alerts.csv", kind="sensor") == []


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("map?network=road", 404, "Did you mean roads"),
        ("map?network=roads&ahead=5", 400, "reach 4 ticks"),
        ("map?network=roads&channel=sped", 404, "Did you mean speed"),
        ("sensor?network=roads", 400, "sensor: Field required"),
        ("grid?network=roads", 400, "has no grid"),
        ("alerts?limit=1000000", 400, "limit"),
        ("alerts?state=gone", 400, "state"),
        ("alerts?since=yesterday", 400, "is not like"),
        ("alert?id=x", 404, "no alert x"),
    ],
)
def test_a_wrong_question_gets_a_reason(served, path, status, said):
    answer = served.client.get(f"/api/{path}")
    assert (answer.status_code, said in answer.json()["detail"]) == (status, True)


def test_head_is_answered_as_get_is(served):
    for path in ("/healthz", "/readyz", "/metrics", "/api/overview", "/api/alerts.csv", "/plotly.js", "/"):
        answer = served.client.head(path)
        assert (answer.status_code, answer.content) == (200, b"")


def test_an_action_that_the_disk_refuses_says_so_and_changes_nothing(served, town):
    id = served.raise_alert(town.alert())
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        refusal = served.act(id, "acknowledge")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (refusal.status_code, "history" in refusal.json()["detail"]) == (503, True)
    assert not served.get("alert", id=id)["acknowledged"]
    served.act(id, "acknowledge").raise_for_status()


def test_a_failure_of_its_own_is_logged(served, caplog):
    served.roads.clock_s = None
    assert "Its log says why" in served.client.get("/api/overview").json()["detail"]
    assert "Cannot answer '/api/overview'." in caplog.messages


def test_the_schema_is_served(served):
    jsonschema.Draft202012Validator.check_schema(schema := served.get("alert.schema.json"))
    assert not jsonschema.Draft202012Validator(schema).is_valid({})


def test_charts_come_back_once_and_only_for_the_same_network(served, town, tmp_path):
    put_away(served.board, path := tmp_path / "charts")
    changed = Subject(FEEDER, "UTC", town.roads, 0, None, None)
    bring_back(board := Board([town.subjects[0], changed]), path)
    assert (board.panes["roads"].feed, board.panes[FEEDER].feed) == ("live", "waiting")
    assert board.panes["roads"].track.outcomes(4, 0).score(np.ones(3, bool)).model == 0.5
    assert not path.exists()
    path.write_bytes(b"\x81\xa5roads\x81")
    bring_back(board := Board(town.subjects), path)
    assert board.panes["roads"].feed == "waiting"
