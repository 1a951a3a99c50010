"""What the graph of transforms tells Prometheus."""

import json
import time
from dataclasses import dataclass, replace

import pyarrow.parquet as pq
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from prometheus_client import REGISTRY

from nodewake.connectors import stopwatch
from nodewake.connectors.checkpoints import StateFolder
from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.sources import Delivery, Source
from nodewake.models.stream.readings import Progress
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import Models, Network


@dataclass
class Once(Source):
    """Delivers its readings as if it had read them `ago_s` before."""

    readings: list
    ago_s: float = 0
    name = "once"

    def read(self, start):
        bodies = [json.dumps(reading, default=str).encode() for reading in self.readings]
        messages = [Message(0, offset, body) for offset, body in enumerate(bodies)]
        yield Delivery(Progress(time.time() - self.ago_s, ended=True), messages), start

    def place(self, partition, offset):
        return str(offset)


def metric(name, **labels):
    return REGISTRY.get_sample_value(f"nodewake_{name}", labels)


@pytest.fixture
def grid(sample):
    return Models.of(None, str(sample / "feeder.json"), sample / "sensors.csv")


def test_a_network_without_readings_has_counters_at_zero_and_no_watermark(grid):
    network = Network.of("unheard", Once([]), grid, TimingSettings())
    monitor([network, replace(network, name="beside")], Sinks(), EmbeddedRunner())
    for name in ("readings_total", "snapshots_total", "troubled_sensors", "feed_quiet"):
        assert metric(name, network="unheard") == 0
    assert metric("alerts_total", network="unheard", kind="fault") == 0
    assert metric("alerts_total", network="unheard", kind="incident") is None
    assert metric("rejects_total", network="unheard", code="late") == 0
    assert metric("rejects_total", network="", code="malformed") is not None
    for name in ("watermark_age_seconds", "snapshot_timestamp_seconds", "tick_seconds"):
        assert metric(name, network="unheard") is None


def test_ages_grow_while_nothing_arrives_and_the_watermark_outlives_a_restart(grid, sample, tmp_path):
    readings, folder = pq.read_table(sample / "phasors.parquet").slice(0, 600).to_pylist(), StateFolder(tmp_path)
    last_s = readings[-1]["time"].timestamp()
    monitor([Network.of("before", Once(readings), grid, TimingSettings())], Sinks(), EmbeddedRunner(folder))
    # Under another name, since this process still has the metrics of the first.
    saved = folder.load()
    folder.save(replace(saved, states={state: {"after": keys["before"]} for state, keys in saved.states.items()}))
    monitor([Network.of("after", Once([]), grid, TimingSettings())], Sinks(), EmbeddedRunner(folder))

    for network in ("before", "after"):
        assert metric("snapshot_timestamp_seconds", network=network) == pytest.approx(last_s, abs=1e-3, rel=0)
        assert time.time() - last_s - 1e-3 < metric("watermark_age_seconds", network=network)
        assert metric("watermark_age_seconds", network=network) < time.time() - last_s + 1e-3
        assert metric("tick_seconds", network=network) == 1 / 30
        assert metric("lateness_seconds", network=network) == 0.1
    assert 0 < metric("checkpoint_age_seconds") < metric("checkpoint_age_seconds")


@pytest.mark.parametrize("runner", [EmbeddedRunner, FnApiRunner])
@pytest.mark.parametrize("kind", ["fault", "incident"])
def test_an_alerts_latency_counts_from_the_reading_of_its_batch_whatever_its_stamps(grid, model, sample, runner, kind):
    models, file = (grid, "phasors.parquet") if kind == "fault" else (Models.of(model, None, None), "live.parquet")
    source = Once(pq.read_table(sample / file).to_pylist(), ago_s=1000)

    def totals():
        return [metric(f"alert_latency_seconds_{part}", kind=kind) or 0 for part in ("sum", "count")]

    before, started_s = totals(), time.time()
    monitor([Network.of(kind, source, models, TimingSettings())], Sinks(), runner())
    total_s, count = (now - then for now, then in zip(totals(), before, strict=True))
    assert 1000 < total_s / count < 1000 + time.time() - started_s


def test_a_step_is_timed_without_the_steps_after_it(monkeypatch):
    clock_s, watch = [0], stopwatch.Stopwatch()
    monkeypatch.setattr(stopwatch, "perf_counter", lambda: clock_s[0])
    monkeypatch.setitem(stopwatch.STOPWATCHES, "decode", watch)

    @stopwatch.timed("decode")
    def step():
        for output in "ab":
            clock_s[0] += 1
            yield output
        clock_s[0] += 1

    for _ in step():
        clock_s[0] += 100
    assert metric("step_duration_seconds_sum", stage="decode") == 3
    buckets = [metric("step_duration_seconds_bucket", stage="decode", le=le) for le in ("1.0", "3.0", "+Inf")]
    assert buckets == [0, 1, 1]
