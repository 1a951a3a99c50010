"""The dashboard apart from its job, on the job's output topics."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from nodewake.connectors import monitoring
from nodewake.connectors.alerts.addresses import Address
from nodewake.connectors.alerts.desk import Route
from nodewake.connectors.checkpoints import StateFolder
from nodewake.connectors.dashboard.follower import Follower
from nodewake.connectors.dashboard.room import Room
from nodewake.connectors.dashboard.site import open_site
from nodewake.connectors.job_file import JobFile
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.recent import RecentSource
from nodewake.connectors.kafka.source import KafkaSource
from nodewake.connectors.listener import Listener
from nodewake.connectors.outputs.sinks import Callback
from nodewake.connectors.readings.sources import Delivery
from nodewake.models.errors import InputError
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.jobs.control_room import job_desk, load_networks
from nodewake.pipelines.jobs.signals import stop_on_signal
from nodewake.pipelines.transforms.sinks import WriteTo
from nodewake.pipelines.transforms.snapshots import BuildSnapshots
from nodewake.pipelines.transforms.sources import ReadReadings, ReadSource

log = logging.getLogger(__name__)

BLIND = (
    "This dashboard cannot tell whether the job is running: it shows the readings as the sensors send them. "
    "Give the job's [output] a topic for snapshots."
)
NO_FORECASTS = "No forecasts are shown, since the job's [output] has no topic for them."


def show_job(job: JobFile, listener: Listener) -> None:
    """Runs until SIGINT or SIGTERM."""
    alerts, forecasts, snapshots = _topic(job.output.alerts), _topic(job.output.forecasts), _topic(job.output.snapshots)
    if not alerts:
        raise InputError("A dashboard apart from its job needs the job's [output] to send alerts to a topic.")
    read = {*filter(None, (alerts, forecasts)), *([snapshots] if snapshots else [it.readings for it in job.network])}
    problems = partial(monitoring.health.problems, sorted(map(str, read)))
    with open_site(listener, problems) as site:
        networks, board = load_networks(job, "cpu")
        notices = [] if snapshots else [BLIND]
        if not forecasts and any(it.models.forecast for it in networks):
            notices.append(NO_FORECASTS)
        for notice in notices:
            log.warning(notice)
        follower = Follower(board)
        routes = [Route(to, operators_only=isinstance(to, KafkaAddress | Path)) for to in job.output.alerts]
        StateFolder(job.state).create()
        with (
            job_desk(job, routes, site, follower.is_current) as desk,
            site.showing(Room(board, desk, problems, notices)),
            stop_on_signal() as stop,
        ):
            takers: defaultdict[KafkaAddress, list[Callback[Delivery]]] = defaultdict(list)
            takers[alerts].append(Callback(partial(follower.take_alerts, desk)))
            for topic, take in ((forecasts, follower.take_forecasts), (snapshots, follower.take_snapshots)):
                if topic:
                    takers[topic].append(Callback(take))

            pipeline = beam.Pipeline(EmbeddedRunner(stop=stop), PipelineOptions([]))
            for number, (topic, own) in enumerate(takers.items()):
                source = KafkaSource(topic) if topic == alerts else RecentSource(topic)
                pipeline | f"Follow {number}" >> ReadSource(source) | f"Take {number}" >> WriteTo(own)
            if not snapshots:
                recent = [
                    replace(it, source=RecentSource(own.readings))
                    for it, own in zip(networks, job.network, strict=True)
                ]
                built = (pipeline | ReadReadings(recent)).readings | BuildSnapshots(recent)
                built.snapshots | WriteTo([Callback(board.add_snapshots)])
            log.info("The dashboard is at %s.", site.address)
            pipeline.run(test_runner_api=False)


def _topic(destinations: Sequence[Address]) -> KafkaAddress | None:
    """Arrow is quicker to read, and a reader takes either format."""
    topics = sorted((it for it in destinations if isinstance(it, KafkaAddress)), key=lambda it: not it.arrow)
    return replace(topics[0], arrow=False) if topics else None
