"""Against a real Alertmanager."""

import time

import pytest

from nodewake.connectors.alerts.actions import Resolve, Silence, Unsilence
from nodewake.connectors.alerts.addresses import AlertmanagerAddress
from nodewake.connectors.alerts.alertmanager import channel
from nodewake.connectors.alerts.desk import Desk, Route

SEVERAL_FLUSHES_S = 0.7


@pytest.fixture(autouse=True)
def frequent_checks(monkeypatch):
    monkeypatch.setattr(channel, "CHECK_EVERY_S", 0.2)


@pytest.fixture
def told(alertmanager, eventually):
    def told(count):
        eventually(lambda: len(alertmanager.notified) >= count)
        return [(alert["labels"]["id"], alert["status"]) for alert in alertmanager.notified]

    return told


def states(alertmanager):
    return {alert["labels"]["id"]: alert["status"]["state"] for alert in alertmanager.alerts()}


@pytest.mark.parametrize("age_s", [3000, -30])
def test_revisions_are_one_alert_that_ends(open_desk, alertmanager, make, told, eventually, age_s):
    id = (fault := make.fault(age_s))["id"]
    with open_desk(alertmanager.address, link=lambda id: f"http://127.0.0.1/#/alerts/{id}") as desk:
        desk.take(fault)
        told(1)
        desk.take(second := make.revised(fault, bus="68", line=None))
        eventually(desk.is_drained)
        [alert] = alertmanager.alerts()
        desk.take(make.resolved(second))
        assert told(2) == [(id, "firing"), (id, "resolved")]
    labels = {"alertname": "NodewakeFault", "severity": "critical", "network": "feeder", "kind": "fault", "id": id}
    assert (alert["labels"], alert["generatorURL"]) == (labels, f"http://127.0.0.1/#/alerts/{id}")
    expected = {"summary": fault["summary"], "bus": "68", "ohm": "0.4", "candidates": "67 (94%), 68 (6%)"}
    assert alert["annotations"].items() >= expected.items()
    assert not {"evidence", "line"} & set(alert["annotations"])
    assert (alert["startsAt"][:23] == fault["time"][:23]) == (age_s > 0)


def test_an_alert_about_the_job_is_critical_and_says_what_was_missed(open_desk, alertmanager, make, told):
    with open_desk(alertmanager.address) as desk:
        desk.take(make.loss(10))
        told(1)
        [alert] = alertmanager.alerts()
    assert alert["labels"].items() >= {"alertname": "NodewakeJob", "severity": "critical", "part": "readings"}.items()
    assert alert["annotations"]["missed"] == "partition 0 from offset 5 (deleted; resumed at 9)"


def test_what_fires_is_resent_and_so_are_silences_after_a_restart(
    open_desk, alertmanager, make, eventually, monkeypatch
):
    a, b, over = make.sensor("a"), make.sensor("b"), make.sensor("over")
    expected = {a["id"]: "active", b["id"]: "suppressed"}
    with open_desk(alertmanager.address) as desk:
        desk.take(a, b, over, make.resolved(over), make.fault(9000))
        desk.act([b["id"]], Silence(60))
        eventually(desk.is_drained)
        alertmanager.stop()
        alertmanager.start()
        eventually(lambda: states(alertmanager) == expected)
    silences, ends = alertmanager.silences(), set()
    monkeypatch.setattr(channel, "RESEND_EVERY_S", 0.2)
    with open_desk(alertmanager.address):
        eventually(lambda: ends.add(max(alert["endsAt"] for alert in alertmanager.alerts())) or len(ends) > 3)
    assert alertmanager.silences() == silences


def test_a_fault_that_came_and_went_during_an_outage_is_told(open_desk, alertmanager, make, told):
    alertmanager.stop()
    missed, withdrawn = make.fault(20), make.fault(10)
    with open_desk(alertmanager.address) as desk:
        desk.take(missed, withdrawn, make.resolved(missed), make.resolved(withdrawn, withdrawn=True))
        alertmanager.start()
        assert told(1) == [(missed["id"], "firing")]
    [alert] = alertmanager.alerts()
    assert alert["annotations"]["summary"].startswith("Delivered late: Phase A")


def test_a_silence_is_a_real_one_and_announces_only_the_true_end(open_desk, alertmanager, make, told, eventually):
    odd, alike = make.sensor('a.b (1|2) "Ω" \\ #'), make.sensor('a-b (1|2) "Ω" \\ #')
    with open_desk(alertmanager.address) as desk:
        desk.take(odd, alike)
        told(2)
        desk.act([odd["id"]], Silence(60))
        eventually(lambda: states(alertmanager) == {odd["id"]: "suppressed", alike["id"]: "active"})
        time.sleep(SEVERAL_FLUSHES_S)
        assert len(told(2)) == 2
        desk.act([odd["id"]], Resolve())
        assert told(3)[2:] == [(odd["id"], "resolved")]
    assert alertmanager.silences() == []


def test_many_share_a_silence_and_another_job_leaves_it_be(open_desk, alertmanager, make, eventually, tmp_path):
    alerts = [make.sensor(f"s{number}") for number in range(3)]
    with open_desk(alertmanager.address) as desk:
        desk.take(*alerts)
        desk.act([alert["id"] for alert in alerts], Silence(60))
        desk.act([alerts[0]["id"]], Unsilence())
        eventually(desk.is_drained)
    with Desk(tmp_path / "other.db", [Route(alertmanager.address)]):
        time.sleep(SEVERAL_FLUSHES_S)
    assert len(alertmanager.silences()) == 1
    assert [states(alertmanager)[alert["id"]] for alert in alerts] == ["active", "suppressed", "suppressed"]


def test_a_wrong_address_shows_before_any_alert(open_desk, alertmanager, eventually):
    with open_desk(AlertmanagerAddress.parse(f"{alertmanager.url}/wrong")) as desk:
        assert eventually(lambda: desk.receivers()[0].problem) == "It answered 404 Not Found."
