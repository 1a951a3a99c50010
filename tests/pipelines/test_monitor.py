"""Properties of the whole graph, from messages to forecasts and alerts."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from threading import Event

import numpy as np
import pyarrow.parquet as pq
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from nodewake.connectors.checkpoints import StateFolder
from nodewake.connectors.outputs.formats import json_messages
from nodewake.connectors.outputs.sinks import Callback, JsonLinesSink
from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.sources import Delivery, Source
from nodewake.models.errors import InputError
from nodewake.models.forecast.ensemble import Ensemble
from nodewake.models.forecast.worker import Worker
from nodewake.models.stream.readings import Progress
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import ForecastModel, Models, Network
from nodewake.pipelines.transforms.saved_alerts import saved_alerts

LATENESS_S = {"roads": 700, "feeder": 0.1}


@dataclass
class Script(Source):
    """A source that delivers what it is given."""

    deliveries: list
    name = "script"

    def read(self, start):
        for number in range(start.get(0, 0), len(self.deliveries)):
            yield self.deliveries[number], {0: number + 1}

    def place(self, partition, offset):
        return f"{partition}/{offset}"


def deliver(readings, batch=10**6, partitions=1):
    """The readings dealt to partitions, each of which has a backlog that is read in turn."""
    messages = [
        Message(number % partitions, number, json.dumps(reading, default=str).encode())
        for number, reading in enumerate(readings)
    ]
    numbers, deliveries = tuple(range(partitions)), []
    left = {number: messages[number::partitions] for number in numbers}
    while any(left.values()):
        for number in numbers:
            taken, left[number] = left[number][: batch * (number + 1)], left[number][batch * (number + 1) :]
            unread = frozenset(number for number in numbers if left[number])
            deliveries.append(Delivery(Progress(2e9, numbers, unread), taken))
    return [*deliveries, Delivery(Progress(2e9, numbers, ended=True))]


@pytest.fixture(scope="module")
def networks(sample, model):
    def rows(name, count):
        return pq.read_table(sample / name).slice(0, count).to_pylist()

    return {
        "roads": (Models.of(model, None, None), rows("live.parquet", 500)),
        "feeder": (Models.of(None, str(sample / "feeder.json"), sample / "sensors.csv"), rows("phasors.parquet", 600)),
    }


def watch(name, models, deliveries, folder=None, tick_s=None):
    outputs = []
    sink = [Callback(lambda output: outputs.extend(json.loads(body) for _, body in json_messages(output)))]
    network = Network.of(name, Script(deliveries), models, TimingSettings(tick_s, LATENESS_S[name]))
    monitor([network], Sinks(sink, sink, sink), EmbeddedRunner(folder))
    return outputs


@pytest.fixture(scope="module")
def expected(networks):
    outputs = {name: watch(name, models, deliver(readings)) for name, (models, readings) in networks.items()}
    assert len(outputs["roads"]) > 500
    assert outputs["feeder"][0]["kind"] == "fault"
    return outputs


@pytest.mark.parametrize("name", ["roads", "feeder"])
@settings(max_examples=12)
@given(random=st.randoms(use_true_random=True), batch=st.integers(3, 200), partitions=st.integers(1, 4))
def test_order_duplicates_batches_and_partitions_change_no_output(networks, expected, name, random, batch, partitions):
    models, readings = networks[name]
    arrivals = readings + random.sample(readings, 50)
    arrivals.sort(key=lambda reading: reading["time"].timestamp() + random.uniform(0, LATENESS_S[name]))
    assert watch(name, models, deliver(arrivals, batch, partitions)) == expected[name]


@settings(max_examples=10)
@given(cut=st.integers(0, 499))
def test_no_forecast_changes_when_later_readings_are_removed(networks, expected, cut):
    models, readings = networks["roads"]
    last = readings[cut]["time"]
    forecasts = watch("roads", models, deliver([reading for reading in readings if reading["time"] <= last]))
    assert forecasts[-1]["issued"] == last.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    assert forecasts == expected["roads"][: len(forecasts)]


@pytest.mark.parametrize("name", ["roads", "feeder"])
def test_a_restart_after_every_delivery_changes_no_output(networks, expected, name, tmp_path):
    models, readings = networks[name]
    deliveries, folder = deliver(readings, batch=17), StateFolder(tmp_path)
    runs = [watch(name, models, deliveries[: count + 1], folder) for count in range(len(deliveries))]
    assert [output for outputs in runs for output in outputs] == expected[name]


@pytest.mark.parametrize(("factors", "cause"), [({"mag": 1e-3, "deg": 1}, "not in volts"), ({"mag": 1}, "an angle")])
def test_phasors_that_can_show_no_fault_are_not_an_all_clear(networks, caplog, factors, cause):
    models, readings = networks["feeder"]
    spoiled = [
        {"sensor": reading["sensor"], "time": reading["time"]}
        | {f"va_{part}": reading[f"va_{part}"] * factor for part, factor in factors.items()}
        for reading in readings
    ]
    watch("feeder", models, deliver(readings))
    assert "no fault can be found" not in caplog.text
    watch("feeder", models, deliver(spoiled))
    assert cause in caplog.text


def about_sensors(outputs):
    return [output for output in outputs if output.get("kind") == "sensor"]


def test_a_stuck_sensor_is_reported_and_forecast_without_its_values(networks, sample):
    models, readings = networks["roads"][0], pq.read_table(sample / "live.parquet").slice(0, 1000).to_pylist()
    stuck = [reading | {"speed": 3.0} if reading["sensor"] == "east-02" else reading for reading in readings]
    outputs = watch("roads", models, deliver(stuck))
    (alert,) = about_sensors(outputs)
    assert alert == {
        "id": "roads/sensor/east-02/2026-01-26T06:00:00.000000Z",
        "revision": 1,
        "kind": "sensor",
        "status": "firing",
        "network": "roads",
        "time": "2026-01-26T06:00:00.000000Z",
        "summary": "Sensor east-02 is stuck: speed stays at 3",
        "sensor": "east-02",
        "condition": "stuck",
        "channels": ["speed"],
        "value": 3.0,
        "outcome": None,
        "duration_s": None,
        "model": models.id,
        "schema_version": 1,
    }
    *_, last = (output for output in outputs if "issued" in output and output["sensor"] == "east-02")
    assert last["value"][0] > 20


@pytest.mark.parametrize("progress", [{}, {"unread": frozenset({0})}, {"ended": True}])
def test_a_quiet_feed_fires_live_what_a_replay_fires_later_but_not_in_a_backlog_or_at_the_end(networks, progress):
    models, readings = networks["feeder"]
    before = deliver(readings)[:-1]
    after = deliver([reading | {"time": reading["time"] + timedelta(minutes=1)} for reading in readings[:60]])
    waiting = [Delivery(Progress(2e9 + seconds, **progress)) for seconds in (3, 30, 40)]
    replayed = about_sensors(watch("feeder", models, before + after))
    assert [(alert["sensor"], alert["status"]) for alert in replayed] == [("*", "firing"), ("*", "resolved")]
    assert about_sensors(watch("feeder", models, before + waiting)) == ([] if progress else replayed[:1])
    assert about_sensors(watch("feeder", models, before + waiting + after)) == replayed


def test_an_alert_outlives_a_restart_and_is_resolved_when_the_model_changes(networks, sample, tmp_path):
    models, readings = networks["feeder"]
    deliveries, folder = [*deliver(readings)[:-1], Delivery(Progress(2e9 + 30))], StateFolder(tmp_path)
    (firing,) = about_sensors(watch("feeder", models, deliveries, folder))
    (tmp_path / "sensors.csv").write_text("".join((sample / "sensors.csv").read_text().splitlines(True)[:-1]))
    fewer = Models.of(None, str(sample / "feeder.json"), tmp_path / "sensors.csv")
    later = deliver([reading | {"time": reading["time"] + timedelta(minutes=1)} for reading in readings[:60]])
    (resolved,) = about_sensors(watch("feeder", fewer, deliveries + later, folder))
    assert (resolved["id"], resolved["revision"], resolved["outcome"]) == (firing["id"], 2, "reset")
    onset, back = datetime.fromisoformat(firing["time"]), readings[0]["time"] + timedelta(minutes=1)
    assert resolved["duration_s"] == pytest.approx((back - onset).total_seconds())


@pytest.mark.parametrize(
    ("name", "file", "kind"), [("feeder", "phasors.parquet", "fault"), ("roads", "live.parquet", "incident")]
)
def test_the_alerts_in_a_checkpoint_are_the_messages_last_sent(networks, sample, tmp_path, name, file, kind):
    models, readings = networks[name][0], pq.read_table(sample / file).slice(0, 10_000).to_pylist()
    first = next(it for it in watch(name, models, deliver(readings)) if it.get("kind") == kind)
    until = datetime.fromisoformat(first["time"]) + timedelta(seconds=2 * LATENESS_S[name])
    deliveries = [*deliver([it for it in readings if it["time"] <= until])[:-1], Delivery(Progress(2e9 + 10**4))]
    folder = StateFolder(tmp_path)
    sent = {it["id"]: it for it in watch(name, models, deliveries, folder) if "id" in it}
    saved = saved_alerts(folder.load(), [Network.of(name, Script([]), models, TimingSettings())])
    found = {id: json.loads(body) for alert in saved for id, body in json_messages(alert)}
    assert found == {id: it for id, it in sent.items() if it["status"] == "firing"}
    assert {it["kind"] for it in found.values()} == {kind, "sensor"}


def test_a_checkpoint_of_another_tick_is_refused(networks, tmp_path):
    models, readings = networks["feeder"]
    deliveries, folder = deliver(readings, batch=300), StateFolder(tmp_path)
    watch("feeder", models, deliveries[:1], folder)
    with pytest.raises(InputError, match="differs from the 1/30 s in the job's checkpoint"):
        watch("feeder", models, deliveries, folder, tick_s=Fraction(1, 60))


@pytest.mark.parametrize("name", ["roads", "feeder"])
def test_beams_own_runner_gives_the_same_output(networks, expected, name, tmp_path):
    models, readings = networks[name]
    network = Network.of(name, Script(deliver(readings, batch=40)), models, TimingSettings(None, LATENESS_S[name]))
    sink = [JsonLinesSink(tmp_path / "output.jsonl")]
    monitor([network], Sinks(sink, sink, sink), FnApiRunner())
    assert [json.loads(line) for line in (tmp_path / "output.jsonl").open()] == expected[name]


class InLanes(ForecastModel):
    """As on a GPU."""

    def worker(self, networks):
        return Worker(self.load(), Ensemble(self.load().members, lanes=networks))


@pytest.mark.parametrize("runner", [EmbeddedRunner, FnApiRunner])
def test_networks_that_are_due_together_share_a_step(networks, runner, tmp_path, monkeypatch):
    models, readings = networks["roads"]
    # Each skips other ticks, so that they are due now together and now apart.
    sent = [it | {"network": f"n{n}"} for it in readings for n in (1, 2, 3) if n == 1 or it["time"].minute // 5 % n]

    def forecasts(model, engine, name):
        source, timing = Script(deliver(sent, batch=100)), TimingSettings(None, 0)
        sharing = [Network.of(f"n{n}", source, Models(model), timing) for n in (1, 2, 3)]
        monitor(sharing, Sinks(forecasts=[JsonLinesSink(tmp_path / name)]), engine)
        return sorted(map(json.loads, (tmp_path / name).open()), key=lambda message: message["network"])

    alone, widths, run = forecasts(models.forecast, EmbeddedRunner(), "alone"), set(), Ensemble.run
    monkeypatch.setattr(Ensemble, "run", lambda it, hidden, *rest: widths.add(len(hidden)) or run(it, hidden, *rest))
    together = forecasts(InLanes(models.forecast.folder), runner(), "together")
    assert {1, 3} <= widths
    assert [message["issued"] for message in together] == [message["issued"] for message in alone]
    for band in ("value", "high"):
        np.testing.assert_allclose([it[band] for it in together], [it[band] for it in alone], atol=1e-3)


@dataclass
class AwaitingAnswer(Script):
    answered: Event

    def read(self, start):
        yield self.deliveries[0], {0: 1}
        assert self.answered.wait(30)


def test_a_network_that_is_due_alone_does_not_wait_for_the_others(networks):
    models, readings = networks["roads"]
    source = AwaitingAnswer(deliver([reading | {"network": "busy"} for reading in readings]), Event())
    shared = Models(InLanes(models.forecast.folder))
    sharing = [Network.of(name, source, shared, TimingSettings(None, 0)) for name in ("busy", "idle")]
    monitor(sharing, Sinks(forecasts=[Callback(lambda _: source.answered.set())]), EmbeddedRunner())


def test_a_gpu_that_is_asked_for_must_exist_even_for_physics_alone(sample):
    with pytest.raises(InputError, match="needs a GPU"):
        Models.of(None, str(sample / "feeder.json"), sample / "sensors.csv", "cuda:99")
