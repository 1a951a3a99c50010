"""A model that fails, and readings that were missed, through the whole graph."""

import json
from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow.parquet as pq
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from nodewake.connectors.checkpoints import StateFolder
from nodewake.connectors.outputs.formats import json_messages
from nodewake.connectors.outputs.sinks import JsonLinesSink
from nodewake.connectors.readings.sources import Delivery
from nodewake.models.faults.finder import FaultFinder
from nodewake.models.forecast.worker import Worker
from nodewake.models.health.examiner import Examiner
from nodewake.models.incidents.finder import IncidentFinder
from nodewake.models.stream.readings import Missed, Progress
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.jobs.replay import replay
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import Models, Network
from nodewake.pipelines.transforms.guard import ModelError
from nodewake.pipelines.transforms.saved_alerts import saved_alerts
from tests.pipelines.test_monitor import InLanes, Script, deliver

POISON = 77.125  # a reading on which the models below fail
NAMES, TICKS, POISONED = ("before", "ill", "after"), 24, (5, 6, 7)


class Live(Script):
    is_live = True


@pytest.fixture
def watch(tmp_path_factory):
    def run(models, deliveries, names=NAMES, runner=None):
        source, file = Live(deliveries), tmp_path_factory.mktemp("out") / "output.jsonl"
        networks = [Network.of(name, source, models, TimingSettings(None, 0)) for name in names]
        sink = [JsonLinesSink(file)]
        monitor(networks, Sinks(sink, sink), runner or EmbeddedRunner())
        return list(map(json.loads, file.open()))

    return run


@pytest.fixture(scope="module")
def roads(sample):
    """The stamps of some ticks, and those ticks' readings for three networks."""
    rows = pq.read_table(sample / "live.parquet").slice(0, 40 * TICKS).to_pylist()
    times = sorted({row["time"] for row in rows})[:TICKS]
    readings = [row | {"network": name} for row in rows if row["time"] in times for name in NAMES]
    for it in readings:
        if it["network"] == "ill" and times.index(it["time"]) in POISONED:
            it["speed"] = POISON
    return [f"{time:%Y-%m-%dT%H:%M:%S.%fZ}" for time in times], readings


def spoil(monkeypatch, kind, method, how="throws"):
    sound = getattr(kind, method)

    def spoilt(self, state, snapshots, *rest):
        result, poisoned = sound(self, state, snapshots, *rest), (snapshots.value == POISON).any(axis=(1, 2))
        if poisoned.any() and how == "throws":
            raise RuntimeError("poisoned")
        if poisoned.any():
            result[poisoned, 2, -1, -1] = np.nan  # one bound of one sensor
        return result

    monkeypatch.setattr(kind, method, spoilt)


def of_job(outputs):
    return [it for it in outputs if it.get("kind") == "job"]


def forecasts(outputs, network):
    return [it for it in outputs if "issued" in it and it["network"] == network]


@pytest.mark.parametrize("how", ["throws", "gives NaN"])
@pytest.mark.parametrize(("batch", "runner"), [(100, EmbeddedRunner), (10**6, EmbeddedRunner), (500, FnApiRunner)])
def test_a_forecaster_that_fails_for_one_network_spares_its_batch_and_recovers(
    watch, model, roads, monkeypatch, caplog, how, batch, runner
):
    (times, readings), models = roads, Models(InLanes(model))
    expected = watch(models, deliver(readings))
    spoil(monkeypatch, Worker, "_issue", how)
    outputs = watch(models, deliver(readings, batch), runner=runner())

    for network in ("before", "after"):
        made, sound = ([it["value"] for it in forecasts(each, network)] for each in (outputs, expected))
        np.testing.assert_allclose(made, sound, atol=0.01)
    own = forecasts(outputs, "ill")
    assert sorted({it["issued"] for it in own}) == times[:5] + times[8:]
    assert np.isfinite(np.array([[it["value"], it["low"], it["high"]] for it in own], float)).all()
    firing, resolved = of_job(outputs)
    assert firing["id"] == resolved["id"] == f"ill/job/forecasts/{times[5]}"
    assert ("poisoned" if how == "throws" else "NaN") in firing["summary"]
    assert (resolved["revision"], resolved["status"], resolved["duration_s"]) == (2, "resolved", 14 * 300)
    assert caplog.text.count("The forecaster has failed") == 1


@pytest.mark.parametrize(("kind", "part"), [(Examiner, "health"), (IncidentFinder, "incidents")])
@pytest.mark.parametrize("batch", [100, 10**6])
def test_forecasts_outlive_the_failure_of_another_part(watch, model, roads, monkeypatch, kind, part, batch):
    (times, readings), models = roads, Models.of(model, None, None)
    expected = watch(models, deliver(readings))
    spoil(monkeypatch, kind, "advance")
    outputs = watch(models, deliver(readings, batch))
    assert all(forecasts(outputs, name) == forecasts(expected, name) for name in NAMES)
    assert [(it["id"], it["status"]) for it in of_job(outputs)] == [
        (f"ill/job/{part}/{times[5]}", status) for status in ("firing", "resolved")
    ]


def test_a_breakdown_outlives_restarts(watch, model, roads, monkeypatch, tmp_path):
    models, deliveries, folder = Models.of(model, None, None), deliver(roads[1], 650), StateFolder(tmp_path)
    spoil(monkeypatch, Worker, "_issue", "gives NaN")
    runs = [watch(models, deliveries[:2], runner=EmbeddedRunner(folder))]
    saved = saved_alerts(folder.load(), [Network.of("ill", Live([]), models, TimingSettings())])
    assert of_job(json.loads(body) for alert in saved for _, body in json_messages(alert)) == of_job(runs[0]) != []
    runs += [watch(models, deliveries[:count], runner=EmbeddedRunner(folder)) for count in (3, None)]
    assert of_job(it for run in runs for it in run) == of_job(watch(models, deliveries))


@pytest.fixture(scope="module")
def feeder(sample):
    models = Models.of(None, str(sample / "feeder.json"), sample / "sensors.csv")
    return models, pq.read_table(sample / "phasors.parquet").slice(0, 3000).to_pylist()


def test_a_locator_that_always_throws_is_one_alert_and_is_tried_ever_less_often(watch, feeder, monkeypatch):
    (models, readings), calls, sound = feeder, [], FaultFinder.advance
    first_us = readings[0]["time"].timestamp() * 1e6

    def advance(self, state, snapshots):
        if snapshots.time_us[0] < first_us:  # the rehearsal
            return sound(self, state, snapshots)
        calls.append(1)
        raise ValueError

    monkeypatch.setattr(FaultFinder, "advance", advance)
    (alert,) = watch(models, deliver(readings, 100), ["feeder"])
    assert alert["summary"] == "The fault locator has failed: ValueError"
    assert 5 < len(calls) < 15 < len({it["time"] for it in readings}) / 10


def test_a_fault_that_is_placed_at_nan_is_the_locators_failure(watch, feeder, monkeypatch):
    (models, readings), sound = feeder, FaultFinder.advance

    def advance(self, state, snapshots):
        state, faults = sound(self, state, snapshots)
        return state, [replace(fault, ohm=np.nan) for fault in faults]

    monkeypatch.setattr(FaultFinder, "advance", advance)
    (alert,) = watch(models, deliver(readings, 7), ["feeder"])
    assert (alert["part"], alert["status"]) == ("faults", "firing")
    assert "it found a fault" in alert["summary"]


@pytest.mark.parametrize("how", ["throws", "gives NaN"])
def test_a_replay_whose_model_fails_writes_nothing(model, roads, monkeypatch, tmp_path, how):
    lines = (f"{it['sensor']},{it['time'].isoformat()},{it['speed']}\n" for it in roads[1] if it["network"] == "ill")
    (tmp_path / "readings.csv").write_text("sensor,time,speed\n" + "".join(lines))
    spoil(monkeypatch, Worker, "_issue", how)
    with pytest.raises(ModelError, match=f"from {roads[0][5]}: The forecaster has failed"):
        replay([tmp_path / "readings.csv"], Models.of(model, None, None), tmp_path / "out", TimingSettings())
    assert [path.name for path in tmp_path.iterdir()] == ["readings.csv"]


def test_missed_readings_fire_for_an_hour_and_a_later_loss_is_another_alert(watch, feeder):
    models, readings = feeder

    def after(seconds, *missed):
        return Delivery(Progress(2e9 + seconds, unread=frozenset({0}), missed=missed))

    news = [after(0, Missed("deleted", 0, 5, 9)), after(0.1, Missed("deleted", 1, 0, 2)), after(3599)]
    news += [after(3599.1, Missed("remade", 0, 9)), after(3601)]
    alerts = of_job(watch(models, deliver(readings[:600])[:-1] + news, ["feeder"]))
    first, revised, other, resolved = alerts
    assert first["id"] == revised["id"] == resolved["id"] != other["id"]
    assert datetime.fromisoformat(first["time"]) in {it["time"] for it in readings[580:600]}
    assert [(it["revision"], it["status"]) for it in (revised, resolved)] == [(2, "firing"), (3, "resolved")]
    assert revised["summary"] == "Readings were missed: 6 messages were deleted unread"
    assert "made anew" in other["summary"]
