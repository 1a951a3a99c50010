"""The dashboard in Chromium, on a real job, beside it, and on its replay."""

import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect


@pytest.fixture
def dashboard(command):
    @contextmanager
    def start(*arguments):
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen([command, "dashboard", *arguments], **merged) as process:
            try:
                yield next(found[1] for line in process.stdout if (found := re.search(r"is at (\S+\d)", line)))
            finally:
                process.terminate()
        assert process.returncode == 0

    return start


@pytest.fixture
def fault_of_now(sample, tmp_path):
    """The sample's first five seconds, in which there is one fault."""
    phasors = pd.read_parquet(sample / "phasors.parquet")
    phasors = phasors[phasors.time < phasors.time.min() + pd.Timedelta(seconds=5)]
    shift = pd.Timestamp(int(time.time()) - 5, unit="s", tz="UTC") - phasors.time.min()
    phasors.assign(time=phasors.time + shift).to_parquet(tmp_path / "now.parquet")
    return tmp_path / "now.parquet"


def get(address, path, **params):
    return httpx.get(f"{address}/api/{path}", params=params, trust_env=False, timeout=30).raise_for_status().json()


def test_an_operator_handles_a_fault_through_a_restart(
    page, nodewake, broker, job, roads, feeder, sample, fault_of_now, webhook, tmp_path
):
    speeds, phasors = broker.topic(), broker.topic()
    job = job(roads(speeds), feeder(phasors), receivers=[webhook.url])
    bus = str(pd.read_csv(sample / "events.csv").bus[0])
    with job.running() as process:
        page.goto(f"http://127.0.0.1:{job.port}")
        expect(page.get_by_role("alert")).to_contain_text("no data yet")
        nodewake("feed", sample / "live.parquet", "--to", f"{speeds}?format=arrow")
        nodewake("feed", fault_of_now, "--to", phasors)
        expect(page.locator(".verdict")).to_contain_text(f"near bus {bus},")

        page.locator("nav").get_by_text("feeder").click()
        expect(page.locator(".voltages tbody tr")).to_have_count(7)
        page.get_by_role("link", name=f"near bus {bus},").click()
        expect(page.locator(".candidates .bar").first).to_contain_text(f"Bus {bus}")
        expect(page.locator(".chart").last.locator(".point")).to_have_count(2 * 7 * 3)
        page.get_by_role("button", name="Acknowledge").click()
        page.get_by_role("button", name="Record").click()
        expect(page.locator(".log li")).to_have_count(2)
        process.terminate()
        assert process.wait(30) == 0
    expect(page.get_by_role("alert")).to_contain_text("No connection")

    with job.running():
        expect(page.get_by_role("alert")).not_to_contain_text("No connection")
        page.reload()
        expect(page.locator(".state")).to_have_text("Acknowledged")
        expect(page.locator(".recorded")).to_contain_text(f"Bus {bus}")
        page.get_by_role("button", name="Resolve").click()
        expect(page.locator(".state")).to_have_text("Operator resolved")
        page.locator("nav").get_by_text("roads").click()
        expect(page.locator(".error")).to_contain_text("less error than the last value")
    with job.running():  # after a kill
        page.goto(f"http://127.0.0.1:{job.port}/#/alerts?state=confirmed")
        expect(page.locator(".standing")).to_have_text("Operator resolved")
        with page.expect_download() as download:
            page.locator("main").get_by_role("link", name="feeder", exact=True).click()
        assert pd.read_csv(download.value.path()).bus.astype(str).tolist() == [bus]
        on_topic = [json.loads(record.value) for record in broker.read(job.alerts, 1)]

    for messages in (on_topic, webhook.messages):
        last = max((it for it in messages if it["kind"] == "fault"), key=lambda it: it["revision"])
        assert (last["status"], last["resolved_by"]) == ("resolved", "operator")
    assert not [it for it in webhook.messages if it["kind"] == "incident"]  # The roads' are long past.


@pytest.mark.parametrize("with_snapshots", [True, False])
def test_a_dashboard_apart_shows_what_the_job_does(
    page, nodewake, broker, job, roads, feeder, sample, fault_of_now, dashboard, eventually, with_snapshots
):
    speeds, phasors = broker.topic(partitions=2), broker.topic()
    job = job(roads(speeds), feeder(phasors))
    text = job.path.read_text() + f'\nsnapshots = "{broker.topic(partitions=2)}"' * with_snapshots
    job.path.write_text(text if with_snapshots else re.sub(r', "\S+format=arrow"', "", text))
    (elsewhere := job.path.with_name("elsewhere.toml")).write_text(f'state = "other"\n{job.path.read_text()}')
    nodewake("feed", sample / "live.parquet", "--to", speeds)
    last = f"{pd.read_parquet(sample / 'live.parquet').time.max():%Y-%m-%dT%H:%M:%S.%fZ}"

    def shown(address):
        views = [get(address, view, network="roads", sensor="ring-05", ahead=6) for view in ("map", "sensor", "score")]
        faults = get(address, "alerts", kind="fault")["alerts"]
        return (
            get(address, "map", network="roads")["time"],
            faults,
            views,
            get(address, "grid", network="feeder")["closed"],
        )

    with job.running(), dashboard(elsewhere) as address:
        own = f"http://127.0.0.1:{job.port}"
        assert address != own
        page.goto(address)
        nodewake("feed", fault_of_now, "--to", phasors)
        expect(page.locator(".verdict h1")).to_contain_text("1 fault")
        expect(page.get_by_text("cannot tell whether the job is running")).to_have_count(int(not with_snapshots))
        eventually(lambda: (seen := shown(address)) == shown(own) and seen[0] == last)


def test_a_replay_is_shown_as_it_was_at_any_time(page, dashboard, replayed, sample, tmp_path):
    folder = shutil.copytree(replayed / "roads", tmp_path / "roads")
    incident = json.loads((folder / "alerts.jsonl").read_text().splitlines()[0])
    onset, live = pd.Timestamp(incident["time"]), pd.read_parquet(sample / "live.parquet")
    step = (onset - live.time.min()) // pd.Timedelta(minutes=5)
    with dashboard(folder, "--http", "127.0.0.1:0") as address:
        page.goto(f"{address}/#/sensors?network=roads&sensor={incident['sensor']}")
        page.get_by_label("Time", exact=True).fill(str(step - 1))
        expect(page.locator(".open-alerts")).to_contain_text("No alert is open")
        page.keyboard.press(".")
        expect(page.locator(".map header")).to_contain_text(f"{onset:%Y-%m-%d %H:%M:%S} UTC")
        page.get_by_role("button", name="Acknowledge").click()
        page.get_by_role("link", name=f"speed at {incident['sensor']}").click()
        expect(page.locator("data-chart")).to_contain_text("Onset")

        series = get(address, "sensor", network="roads", sensor=incident["sensor"], at=incident["time"])
        read = live[(live.sensor == incident["sensor"]) & (live.time <= onset)].speed
        assert [it for it in series["read"] if it is not None] == pytest.approx(read.tolist())
        rows = [("sensor", "==", incident["sensor"]), ("issued", "==", onset)]
        assert series["forecast"]["low"] == pytest.approx(
            pd.read_parquet(folder / "forecasts.parquet", filters=rows).low
        )
    with dashboard(folder, "--http", "127.0.0.1:0") as address:
        assert get(address, "alert", id=incident["id"])["acknowledged"]


def test_a_replay_of_faults_has_a_page_for_each(page, dashboard, replayed, sample, tmp_path):
    faults = pd.read_csv(sample / "events.csv").dropna()
    with dashboard(shutil.copytree(replayed / "feeder", tmp_path / "feeder"), "--http", "127.0.0.1:0") as address:
        page.goto(f"{address}/#/grid?network=feeder")
        expect(page.locator(".alert-row")).to_have_count(len(faults))
        page.locator(".summary").last.click()
        expect(page.locator(".chart").first.locator(".legendtext")).to_have_text(["Phase A", "Phase B", "Phase C"])
        page.get_by_role("button", name="Go to its time").click()
        expect(page).to_have_title("(1) Nodewake")


def test_a_damaged_replay_is_one_message(nodewake, replayed, tmp_path):
    for name in ("snapshots.parquet", "forecasts.parquet", "replay.json"):
        folder = shutil.copytree(replayed / "roads", tmp_path / name)
        (folder / name).write_bytes((folder / name).read_bytes()[:100])
        assert f"Cannot read {folder / name}" in nodewake("dashboard", folder, status=2).stderr
