"""The real pipeline on simulated networks, told on the console."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread, Timer
from uuid import uuid4

import numpy as np
import pyarrow as pa

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.feed import feed
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.kafka.source import KafkaSource
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.connectors.outputs.sinks import Callback, KafkaSink
from nodewake.connectors.readings.pacing import paced
from nodewake.connectors.readings.rejects import RejectTally
from nodewake.connectors.readings.sources import Source
from nodewake.connectors.readings.times import format_time
from nodewake.connectors.simulated import HISTORY_DAYS, Sample, SimulatedSource, speeds
from nodewake.models.alerts import Alert, FaultAlert
from nodewake.models.arrays import Floats
from nodewake.models.faults.synthetic.simulation import TrueEvent
from nodewake.models.stream.snapshots import Snapshots
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.console import results
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.jobs.signals import stop_on_signal
from nodewake.pipelines.jobs.train_forecast import Training, train_forecast
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import Models, Network

TRAINING_S = 12
ROAD_SPEED = 1800  # half an hour of traffic a second
AHEAD_TICKS, TICKS_PER_REPORT = 6, 24

Tables = Callable[[], Iterable[pa.Table]]


def run_demo(kafka: KafkaAddress | None, seconds: float) -> None:
    topics = _Topics.at(kafka) if kafka else None
    results.print(
        "Both networks are simulated: a 20 kV feeder with PMUs, and three roads with detectors.", style="bold"
    )
    with TemporaryDirectory(prefix="nodewake-") as scratch:
        sample, model, narrator = Sample(Path(scratch)), Path(scratch) / "model", _Narrator()
        sample.write()
        results.print("Training the forecaster on three simulated weeks of traffic.")
        training = Training(time.monotonic() + TRAINING_S, sample.edges, network="roads")
        results.print(train_forecast([sample.history], model, training))

        def phasors() -> Iterator[pa.Table]:
            for records, onset_us, event in sample.phasors(int(time.time())):
                narrator.events[onset_us] = event
                yield records

        traffic = speeds(HISTORY_DAYS, min(1 + seconds * ROAD_SPEED / 86400, 300))
        watched = {
            "feeder": (Models.of(None, str(sample.grid), sample.sensors), lambda: paced(phasors(), 1)),
            "roads": (Models.of(model, None, None), lambda: paced([traffic], ROAD_SPEED)),
        }
        sinks = Sinks(
            alerts=[Callback(narrator.tell_alert), *([KafkaSink(topics["alerts"])] if topics else [])],
            forecasts=[Callback(narrator.note_forecasts), *([KafkaSink(topics["forecasts"])] if topics else [])],
            rejects=[Callback(narrator.rejects.add)],
            snapshots=[Callback(narrator.score_forecasts)],
        )
        with stop_on_signal() as stop:
            networks = [
                Network.of(name, _source(name, tables, topics, stop), models, TimingSettings())
                for name, (models, tables) in watched.items()
            ]
            results.print(
                f"Watching for {seconds:g} s, the roads at {ROAD_SPEED}× real time. Ctrl-C stops.", style="bold"
            )
            timer = Timer(seconds, stop.set)
            timer.daemon = True
            timer.start()
            monitor(networks, sinks, EmbeddedRunner(stop=stop))
    results.print(f"Done, with {len(narrator.rejects)} rejects. {narrator.rejects}".rstrip())


@dataclass(frozen=True)
class _Topics:
    """New ones for each run, so that no run reads another's readings."""

    servers: str
    prefix: str

    @staticmethod
    def at(address: KafkaAddress) -> "_Topics":
        topics = _Topics(address.servers, f"{address.topic}-{uuid4().hex[:6]}")
        with closing(TopicWriter(topics["alerts"])):  # so that a missing broker is reported before training
            results.print(f"Readings, alerts and forecasts go through the topics {topics.prefix}-*.")
        return topics

    def __getitem__(self, name: str) -> KafkaAddress:
        return KafkaAddress.parse(f"kafka://{self.servers}/{self.prefix}-{name}")


def _source(name: str, tables: Tables, topics: _Topics | None, stop: Event) -> Source:
    if topics is None:
        return SimulatedSource(f"the simulated {name}", tables)
    Thread(target=feed, args=(takewhile(lambda _: not stop.is_set(), tables()), topics[name])).start()
    return KafkaSource(topics[name])


@dataclass
class _Narrator:
    events: dict[int, TrueEvent] = field(default_factory=dict)  # by onset
    rejects: RejectTally = field(default_factory=RejectTally)
    # For each tick to come: what was forecast, and the value when it was, [sensor, channel].
    forecast: dict[int, Floats] = field(default_factory=dict)
    last_value: dict[int, Floats] = field(default_factory=dict)
    errors: list[Floats] = field(default_factory=list)

    def tell_alert(self, alert: Alert) -> None:
        if not isinstance(alert, FaultAlert):
            if alert.revision == 1 or alert.status == "resolved":
                word = alert.kind if alert.status == "firing" else "resolved"
                when = _minute(alert.finding.onset_us)
                results.print(f"{alert.network:<7} {when}   {word.upper()}  {alert.finding.summary}", style="yellow")
        elif alert.revision == 1:
            true = self.events.pop(alert.fault.onset_us, None)
            truth = (
                f"{true.fault_type} {true.phases} at bus {true.bus}, {true.ohm:.2g} Ω"
                if true and true.ohm
                else "no fault"
            )
            said = f"{format_time(alert.fault.onset_us)[11:23]}  ALERT  {alert.fault.summary} (simulated: {truth})"
            results.print(f"feeder  {said}", style="red")

    def note_forecasts(self, output: NetworkForecasts) -> None:
        due = (output.forecasts.issued + AHEAD_TICKS).tolist()
        self.forecast.update(zip(due, output.forecasts.value[..., AHEAD_TICKS - 1], strict=True))

    def score_forecasts(self, element: tuple[str, Snapshots]) -> None:
        network, snapshots = element
        for row, tick in enumerate(snapshots.tick.tolist() if network == "roads" else ()):
            value = self.last_value[tick + AHEAD_TICKS] = snapshots.value[row]
            if tick in self.forecast:
                guesses = np.stack([self.forecast.pop(tick), self.last_value.pop(tick)])
                self.errors.append(np.abs(guesses - value)[:, snapshots.fresh[row]])
            if len(self.errors) == TICKS_PER_REPORT:
                model, naive = np.nanmean(np.concatenate(self.errors, axis=1), axis=1)
                self.errors.clear()
                when = _minute(snapshots.time_us[row])
                results.print(
                    f"roads   {when}   30-minute forecasts are {model:.1f} mph off; the last value, {naive:.1f}"
                )


def _minute(time_us: int) -> str:
    return format_time(time_us)[5:16].replace("T", " ")
