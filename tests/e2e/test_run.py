"""The streaming job, on a real broker."""

import json
from contextlib import closing

import pandas as pd
import pyarrow as pa

from nodewake.connectors.kafka.sink import TopicWriter

FORECAST_MESSAGES = 288 * 36


def assert_forecasts_equal(records, replayed):
    """At least once: a repeat is the same message again."""
    messages = [json.loads(body) for body in dict.fromkeys(record.value for record in records)]
    made = pd.DataFrame(messages).explode(["time", "value", "low", "high"], ignore_index=True)
    expected = pd.read_parquet(replayed / "roads" / "forecasts.parquet")
    pd.testing.assert_frame_equal(made[list(expected)].astype(expected.dtypes), expected, check_exact=True)


def test_a_live_job_with_two_networks_gives_the_replays_output(nodewake, broker, job, roads, feeder, sample, replayed):
    speeds, phasors = broker.topic(partitions=3), broker.topic(partitions=2)
    job = job(roads(speeds), feeder(phasors))
    alerts, incidents = ((replayed / name / "alerts.jsonl").read_bytes().splitlines() for name in ("feeder", "roads"))
    assert incidents
    with job.running():
        nodewake("feed", sample / "live.parquet", "--to", speeds)
        nodewake("feed", sample / "phasors.parquet", "--to", phasors)
        forecasts = broker.read(job.forecasts, FORECAST_MESSAGES)
        assert_forecasts_equal(forecasts, replayed)
        assert forecasts[0].key == b"roads/east-01"
        records = broker.read(job.alerts, len(alerts) + len(incidents) + 1)
        *sent, quiet = [(record.key.decode(), record.value) for record in records if record.key.startswith(b"feeder")]
        assert sent == [(json.loads(alert)["id"], alert) for alert in alerts]
        assert [record.value for record in records if record.key.startswith(b"roads/incident/")] == incidents
        # A file just ends, but a topic goes quiet.
        onset = pd.read_parquet(sample / "phasors.parquet").time.max() + pd.Timedelta(seconds=1 / 30)
        assert quiet[0] == f"feeder/sensor/*/{onset.round('s'):%Y-%m-%dT%H:%M:%S.%fZ}"
        assert job.metric("nodewake_feed_quiet", network="feeder") == 1
        batches = pa.concat_tables(pa.ipc.open_stream(it.value).read_all() for it in broker.read(job.batches, 1))
        expected = pd.read_parquet(replayed / "roads" / "forecasts.parquet")
        pd.testing.assert_frame_equal(batches.to_pandas().astype(expected.dtypes), expected, check_exact=True)
        assert broker.read(job.rejects, 0) == []
        assert job.metric("nodewake_readings_total", network="roads") == len(pd.read_parquet(sample / "live.parquet"))


def test_a_job_that_is_stopped_and_killed_goes_on_where_it_was(
    nodewake, broker, job, roads, sample, replayed, tmp_path
):
    speeds = broker.topic()
    job, live = job(roads(speeds)), pd.read_parquet(sample / "live.parquet")
    thirds = [third for _, third in live.groupby(live.time.rank(method="dense").sub(1) // 96)]

    def send(third):
        thirds[third].to_parquet(tmp_path / "third.parquet")
        nodewake("feed", tmp_path / "third.parquet", "--to", f"{speeds}?format=arrow")
        return broker.read(job.forecasts, 36 * (96 * third + 90))

    with job.running() as process:
        send(0)
        process.terminate()
        assert process.wait(30) == 0
    with job.running():
        bodies = [record.value for record in send(1)]
        assert len(bodies) == len(set(bodies))
    with job.running():
        records = send(2)
        for _ in range(30):
            if len({record.value for record in records}) == FORECAST_MESSAGES:
                break
            records = broker.read(job.forecasts, 0)
    assert_forecasts_equal(records, replayed)


def test_bad_messages_are_rejected_and_the_job_goes_on_but_is_not_ready(nodewake, broker, job, feeder, sample):
    phasors = broker.topic()
    job = job(feeder(phasors))
    with job.running(), closing(TopicWriter(phasors)) as writer:
        stranger = b'{"sensor": "pmu-0", "time": "2026-03-01T00:00:00Z", "va_mag": 1}'
        writer.send((None, body) for body in [b"\xff", b'{"sensor": "pmu-1"}', stranger] * 3)
        assert "rejected" in job.wait_for("/readyz", 503)
        job.wait_for("/healthz", 200)
        nodewake("feed", sample / "phasors.parquet", "--to", phasors)
        assert broker.read(job.alerts, 1)
        job.wait_for("/readyz", 200)
        writer.send([(None, stranger.replace(b"pmu-0", b"pmu-1"))])
        rejects = [json.loads(record.value) for record in broker.read(job.rejects, 10)]
        assert sorted(reject["code"] for reject in rejects[:9]) == sorted(
            ["malformed", "bad_time", "unknown_sensor"] * 3
        )
        assert rejects[9]["code"] == "late"
        assert rejects[0]["source"] == f"topic {phasors.topic}, partition 0, offset 0"
        assert job.metric("nodewake_rejects_total", network="feeder", code="late") == 1


def test_a_missing_broker_is_one_message(nodewake, sample, free_port):
    done = nodewake("feed", sample / "live.parquet", "--to", f"kafka://127.0.0.1:{free_port}/in", status=1)
    assert done.stderr.splitlines()[-1] == f"Error: No Kafka broker answers at 127.0.0.1:{free_port}."


def test_a_wrong_job_leaves_no_state(nodewake, tmp_path):
    (tmp_path / "job.toml").write_text(
        'http = "127.0.0.1:0"\n[[network]]\nname = "a"\nmodel = "m"\nreadings = "kafka://127.0.0.1:1/t"'
    )
    assert str(tmp_path / "m") in nodewake("run", tmp_path / "job.toml", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["job.toml"]
