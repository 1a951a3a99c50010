"""What `run`, `demo` and `dashboard` share: a job's networks, and the room that shows them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from nodewake.connectors.alerts.desk import Desk, Route
from nodewake.connectors.dashboard.board import Board
from nodewake.connectors.dashboard.room import Room
from nodewake.connectors.dashboard.site import Site
from nodewake.connectors.job_file import JobFile, NetworkSection
from nodewake.connectors.kafka.source import KafkaSource
from nodewake.connectors.outputs.formats import json_messages
from nodewake.connectors.outputs.sinks import Callback
from nodewake.models.alerts import Alert
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.monitor import Sinks
from nodewake.pipelines.networks import Models, Network
from nodewake.pipelines.subjects import subject_of

HISTORY = "alerts.sqlite"


def load_networks(job: JobFile, device: str) -> tuple[list[Network], Board]:
    networks = [_network(section, device) for section in job.network]
    return networks, Board([subject_of(it, own.coordinates) for it, own in zip(networks, job.network, strict=True)])


def job_desk(job: JobFile, routes: Sequence[Route], site: Site, is_current: Callable[[str], bool]) -> Desk:
    return Desk(job.state / HISTORY, routes, keep_days=job.history_days, is_current=is_current, link=site.link)


def hand_to(desk: Desk, alert: Alert) -> None:
    for _, message in json_messages(alert):
        desk.receive(message)


def also_to(room: Room, sinks: Sinks) -> Sinks:
    return replace(
        sinks,
        alerts=[*sinks.alerts, Callback(partial(hand_to, room.desk), room.desk.flush)],
        forecasts=[*sinks.forecasts, Callback(room.board.add_forecasts)],
        snapshots=[Callback(room.board.add_snapshots), *sinks.snapshots],
    )


def _network(section: NetworkSection, device: str) -> Network:
    models = Models.of(section.model, section.grid, section.sensors, device)
    timing = TimingSettings(section.tick_s, section.lateness_s, section.max_gap_s)
    return Network.of(section.name, KafkaSource(section.readings), models, timing, section.timezone)
