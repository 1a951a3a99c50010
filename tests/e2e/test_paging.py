"""Who hears what from a running job, across its stops and whatever its other receivers do."""

import json
import threading
from pathlib import Path

import httpx
import pandas as pd
import pytest
from jsonschema import Draft202012Validator

SCHEMA = Draft202012Validator(
    json.loads((Path(__file__).parents[2] / "connectors/outputs/alert.schema.json").read_text())
)


@pytest.fixture
def feed(nodewake, sample, tmp_path):
    """Sends eleven seconds with two faults, once for each age of their end. One sensor falls silent early on."""
    frames = pd.read_parquet(sample / "phasors.parquet")
    frames = frames[frames.time < frames.time.min() + pd.Timedelta(seconds=11)]

    def feed(topic, *ages_min):
        ends = (pd.Timestamp.now("UTC") - pd.Timedelta(minutes=age_min) for age_min in ages_min)
        shifted = (frames.assign(time=frames.time + (end - frames.time.max()).floor("s")) for end in ends)
        sent = pd.concat(shifted)
        sent = sent[(sent.sensor != "pmu-7") | (sent.time < sent.time.min() + pd.Timedelta(seconds=4))]
        sent.to_parquet(tmp_path / "frames.parquet")
        nodewake("feed", tmp_path / "frames.parquet", "--to", f"{topic}?format=arrow")

    return feed


def ask(job, path):
    return httpx.get(f"http://127.0.0.1:{job.port}/api/{path}", trust_env=False)


def firing(messages):
    return {id for id, message in {it["id"]: it for it in messages}.items() if message["status"] == "firing"}


def is_recent(message):
    return pd.Timestamp.now("UTC") - pd.Timestamp(message["time"]) < pd.Timedelta(hours=1)


def test_a_job_that_catches_up_pages_for_what_matters_now_and_loses_nothing(
    broker, job, feeder, feed, new_webhook, alertmanager, eventually, tmp_path, capfd
):
    well, hanging, released, phasors = new_webhook(), new_webhook(), threading.Event(), broker.topic()
    hanging.answer = lambda message: 200 if released.is_set() else released.wait(60) and 503
    secret_url = f"{hanging.url.replace('://', '://me:secret1@')}/secret2"
    job = job(feeder(phasors), receivers=[well.url, secret_url, alertmanager.url])
    feed(phasors, 180, 0)

    def sent():
        return [json.loads(record.value) for record in broker.read(job.alerts, 1)]

    with job.running():
        eventually(lambda: job.metric("nodewake_feed_quiet", network="feeder"))
        messages = sent()
        live = firing(messages)
        expected = [it for it in messages if is_recent(it) or it["id"] in live]
        assert {(it["kind"], is_recent(it), it["id"] in live) for it in messages} >= {
            ("fault", False, False),
            ("fault", True, True),
            ("sensor", False, False),
            ("sensor", False, True),
        }
        assert sorted(map(str, well.wait_for(len(expected)))) == sorted(map(str, expected))
        eventually(lambda: {alert["labels"]["id"] for alert in alertmanager.alerts()} == live)
        eventually(lambda: not job.metric("nodewake_outbox_messages", receiver=str(well.address)))
        shown = job.wait_for("/metrics", 200) + ask(job, "overview").text
    for message in messages:
        SCHEMA.validate(message)

    with job.running() as process:  # after a kill
        process.terminate()
        assert process.wait(30) == 0
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").glob("alerts.sqlite*") if path.is_file())
    assert "secret" not in shown + capfd.readouterr().err + stored.decode("latin-1")

    released.set()
    for checkpoint in (tmp_path / "state").glob("checkpoint.*"):
        checkpoint.unlink()
    with job.running() as process:
        assert sorted(map(str, hanging.wait_for(len(expected)))) == sorted(map(str, expected))
        eventually(lambda: job.metric("nodewake_feed_quiet", network="feeder"))
        process.terminate()
        assert process.wait(30) == 0
    assert len(well.messages) == len(expected)

    (tmp_path / "state" / "alerts.sqlite").unlink()
    with job.running():
        assert firing(well.wait_for(len(expected) + len(live))[len(expected) :]) == live
        assert all(it in messages for it in well.messages)
        assert job.metric("nodewake_open_alerts", network="feeder", kind="fault") == sum("/fault/" in id for id in live)
