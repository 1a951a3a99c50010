"""The file: crashes, two processes, retention and formats."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from nodewake.connectors.alerts import changes, database, timers
from nodewake.connectors.alerts.actions import Acknowledge, Confirm
from nodewake.connectors.alerts.history import Filter
from nodewake.models.errors import InputError

VERSION_1 = Path(__file__).with_name("version-1")
OTHER_PROCESS = """
import json, sys
from pathlib import Path
from nodewake.connectors.alerts.actions import Acknowledge
from nodewake.connectors.alerts.addresses import WebhookAddress
from nodewake.connectors.alerts.desk import Desk, Route
with Desk(Path(sys.argv[1]), [Route(WebhookAddress.parse(sys.argv[2]))]) as desk:
    for line in sys.stdin:
        for message in (messages := json.loads(line)):
            desk.receive(json.dumps(message).encode())
        desk.flush()
        desk.act([messages[0]["id"]], Acknowledge())
        print(flush=True)
"""


@pytest.fixture
def other(tmp_path, webhook):
    command = [sys.executable, "-c", OTHER_PROCESS, tmp_path / "alerts.db", webhook.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.send = lambda *messages: print(json.dumps(messages), file=process.stdin, flush=True)
        yield process
        process.kill()


def test_a_kill_after_a_flush_loses_nothing(other, open_desk, webhook, make):
    webhook.stop()
    alerts = [make.sensor(f"s{number}") for number in range(2000)]
    other.send(*alerts)
    assert other.stdout.readline()
    other.kill()
    with open_desk(webhook.address) as desk:
        assert desk.history.count(Filter()) == desk.receivers()[0].waiting == 2000
        assert desk.history.get(alerts[0]["id"])["acknowledged"]


def test_two_processes_share_all_page_once_and_take_over(other, open_desk, webhook, make, eventually):
    first, alerts = make.fault(), [make.sensor(f"s{number}") for number in range(100)]
    other.send(first)
    assert other.stdout.readline()
    webhook.wait_for(1)
    with open_desk(webhook.address) as desk:
        other.send(*alerts)
        for alert in [first, *alerts]:
            desk.take(alert)
        assert other.stdout.readline()
        assert desk.history.count(Filter(state="unacknowledged")) == 99
        eventually(desk.is_drained)
        other.kill()
        desk.take(last := make.resolved(first))
        assert webhook.wait_for(102) == [first, *alerts, last]


def test_a_failure_to_store_is_raised_by_flush_and_loses_nothing(open_desk, make, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_TIMEOUT_S", 0.05)
    with open_desk() as desk:
        with closing(sqlite3.connect(tmp_path / "alerts.db")) as blocker:
            blocker.execute("BEGIN IMMEDIATE")
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                desk.take(make.fault())
        desk.flush()
        assert desk.history.count(Filter()) == 1


def test_what_is_no_alert_is_skipped_with_one_warning(desk, make, caplog):
    for junk in (b"", b"\xff", b"[]", b'{"id": "\xff"}', b"[" * 100_000):
        desk.receive(junk)
    wrong = [{"time": "soon"}, {"revision": 2**70}, {"kind": "news"}, {"time": "9998-01-01T00:00Z", "duration_s": 1e9}]
    desk.take(*(make.sensor() | fields for fields in wrong), good := make.sensor("a\0b", body=5, onset_us="x"))
    assert [record["id"] for record in desk.history.find(Filter())] == [good["id"]]
    assert len(caplog.records) == 1


def test_retention_drops_only_what_is_done_with_and_for_good(open_desk, webhook, make, eventually, monkeypatch):
    monkeypatch.setattr(timers, "PRUNE_EVERY_S", 0)
    done = [make.sensor(f"s{number}", 9000) for number in range(600)]
    still_open, confirmed, undelivered = make.fault(9000), make.resolved(make.fault(9001)), make.resolved(make.fault())
    webhook.stop()
    with open_desk(webhook.address, keep_days=1) as desk:
        desk.take(*map(make.resolved, done), still_open, confirmed, undelivered)
        desk.act([confirmed["id"]], Confirm("1"))
    with open_desk(webhook.address, keep_days=1) as desk:
        assert desk.history.count(Filter()) == 603
    with open_desk(webhook.address, keep_days=1e-9) as desk:
        eventually(lambda: desk.history.count(Filter()) == 3)
        desk.take(*done, older := make.fault(10**6))
        kept = [record["id"] for record in desk.history.find(Filter())]
    assert kept == [alert["id"] for alert in (undelivered, still_open, confirmed, older)]


def test_retention_counts_from_the_last_change(open_desk, make, eventually, monkeypatch):
    with open_desk() as desk:
        with monkeypatch.context() as two_days_ago:
            two_days_ago.setattr(changes, "wall_clock_us", lambda: make.now_us - 2 * 86_400 * 10**6)
            desk.take(noted := make.resolved(make.fault(1)), make.resolved(make.fault(2)))
        desk.act([noted["id"]], Acknowledge())
    with open_desk(keep_days=1) as desk:
        eventually(lambda: desk.history.count(Filter()) < 2)
        assert [record["id"] for record in desk.history.find(Filter())] == [noted["id"]]


def test_a_removed_receiver_is_shown_until_its_messages_are_too_old(open_desk, webhook, make, eventually, caplog):
    webhook.stop()
    with open_desk(webhook.address) as desk:
        desk.take(make.resolved(make.fault()))
    with open_desk(keep_days=1) as desk:
        [removed] = desk.receivers()
    assert (removed.waiting, "no longer" in removed.problem) == (1, True)
    with open_desk(keep_days=1e-9) as desk:
        eventually(lambda: not desk.history.count(Filter()))
        assert desk.receivers() == []
    assert f"1 messages wait for {webhook.address}" in caplog.text
    assert f"Dropped 1 old messages for {webhook.address}" in caplog.text


def test_version_1_opens_whole(open_desk, make, tmp_path):
    shutil.copy(VERSION_1 / "alerts.db", tmp_path)
    expected = json.loads((VERSION_1 / "expected.json").read_text())
    with open_desk() as desk:
        desk.take(expected["pruned"])
        records = [desk.history.get(record["id"]) for record in desk.history.find(Filter())]
        assert [[receiver.name, receiver.waiting] for receiver in desk.receivers()] == expected["waiting"]
    assert records == expected["records"]


def run_sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as db:
            db.execute(statement)

    return change


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (run_sql("PRAGMA user_version = 2"), "format 2, which needs a newer Nodewake"),
        (run_sql("PRAGMA application_id = 0"), "another program's"),
        (lambda path: path.write_text("time,bus\n" * 100), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"x" * 4096), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_left_alone(open_desk, tmp_path, spoil, message):
    path = Path(shutil.copy(VERSION_1 / "alerts.db", tmp_path))
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=f"alerts.db.*{message}"):
        open_desk()
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
