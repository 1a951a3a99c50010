"""The real pipeline on simulated networks, with the dashboard."""

import os
import sys
import time
import webbrowser
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread, Timer
from uuid import uuid4

import pyarrow as pa

from nodewake.connectors.alerts.desk import Desk
from nodewake.connectors.dashboard.board import Board
from nodewake.connectors.dashboard.room import Room
from nodewake.connectors.dashboard.site import open_site
from nodewake.connectors.kafka.address import Cluster, KafkaAddress
from nodewake.connectors.kafka.feed import feed
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.kafka.source import KafkaSource
from nodewake.connectors.listener import Listener
from nodewake.connectors.outputs.sinks import Callback, KafkaSink
from nodewake.connectors.readings.pacing import paced
from nodewake.connectors.readings.sources import Source
from nodewake.connectors.simulated import LiveRoads, Sample, SimulatedSource
from nodewake.models.faults.synthetic.simulation import TrueEvent
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.console import results
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.jobs.control_room import HISTORY, also_to
from nodewake.pipelines.jobs.narrator import Narrator
from nodewake.pipelines.jobs.signals import stop_on_signal
from nodewake.pipelines.jobs.train_forecast import Training, train_forecast
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import Models, Network
from nodewake.pipelines.subjects import subject_of

TRAINING_S = 12
ROAD_SPEED = 150  # a tick every two seconds
EVENT_EVERY_S = 30
SIMULATED = f"Both networks are simulated: a 20 kV feeder with PMUs, and three roads at {ROAD_SPEED}× real time."

Tables = Callable[[], Iterable[pa.Table]]


def run_demo(kafka: KafkaAddress | None, seconds: float, listener: Listener, browse: bool) -> None:
    topics = _Topics.at(kafka) if kafka else None
    results.print(SIMULATED, style="bold")
    with TemporaryDirectory(prefix="nodewake-") as scratch, open_site(listener, list) as site:
        sample, model = Sample(Path(scratch)), Path(scratch) / "model"
        sample.write()
        results.print("Training the forecaster on three simulated weeks of traffic.")
        training = Training(time.monotonic() + TRAINING_S, sample.edges, network="roads")
        results.print(train_forecast([sample.history], model, training))

        def phasors() -> Iterator[pa.Table]:
            for records, onset_us, event in sample.phasors(None, EVENT_EVERY_S):
                events[onset_us] = event
                yield records

        events: dict[int, TrueEvent] = {}
        traffic = LiveRoads(ROAD_SPEED, seconds)
        watched = {
            "feeder": (Models.of(None, str(sample.grid), sample.sensors), lambda: paced(phasors(), 1)),
            "roads": (Models.of(model, None, None), traffic.tables),
        }
        with stop_on_signal() as stop, Desk(Path(scratch) / HISTORY) as desk:
            feeder, roads = (
                Network.of(name, _source(name, tables, topics, stop), models, TimingSettings())
                for name, (models, tables) in watched.items()
            )
            room = Room(Board([subject_of(feeder), subject_of(roads, sample.coordinates)]), desk, notices=[SIMULATED])
            room.board.panes["roads"].clock_s = traffic.clock_s
            narrator = Narrator(room, traffic.start_us, events)
            sinks = Sinks(
                alerts=[Callback(narrator.tell_alert), *([KafkaSink(topics["alerts"])] if topics else [])],
                forecasts=[KafkaSink(topics["forecasts"])] if topics else [],
                rejects=[Callback(narrator.rejects.add)],
                snapshots=[Callback(narrator.tell_error)],
            )
            with site.showing(room):
                results.print(f"The dashboard is at {site.address} for {seconds:g} s. Ctrl-C stops.", style="bold")
                # Without a display, the choice would fall on a browser that takes over this terminal.
                if browse and (sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
                    Thread(target=webbrowser.open, args=(site.address,), daemon=True).start()
                timer = Timer(seconds, stop.set)
                timer.daemon = True
                timer.start()
                monitor([feeder, roads], also_to(room, sinks), EmbeddedRunner(stop=stop))
    results.print(f"Done, with {len(narrator.rejects)} rejects. {narrator.rejects}".rstrip())


@dataclass(frozen=True)
class _Topics:
    """New ones for each run, so that no run reads another's readings."""

    cluster: Cluster
    prefix: str

    @staticmethod
    def at(address: KafkaAddress) -> "_Topics":
        topics = _Topics(address.cluster, f"{address.topic}-{uuid4().hex[:6]}")
        with closing(TopicWriter(topics["alerts"])):  # so that a missing broker is reported before training
            results.print(f"Readings, alerts and forecasts go through the topics {topics.prefix}-*.")
        return topics

    def __getitem__(self, name: str) -> KafkaAddress:
        address = KafkaAddress.parse(f"kafka://{self.cluster.servers}/{self.prefix}-{name}")
        return replace(address, security=self.cluster.security)


def _source(name: str, tables: Tables, topics: _Topics | None, stop: Event) -> Source:
    if topics is None:
        return SimulatedSource(f"the simulated {name}", tables)
    Thread(target=feed, args=(takewhile(lambda _: not stop.is_set(), tables()), topics[name])).start()
    return KafkaSource(topics[name])
