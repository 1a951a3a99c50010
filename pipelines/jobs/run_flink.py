"""The streaming job, on Apache Flink."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from nodewake.connectors import monitoring
from nodewake.connectors.alerts.addresses import Address
from nodewake.connectors.checkpoints import StateFolder
from nodewake.connectors.job_file import JobFile
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.listener import Listener
from nodewake.connectors.outputs.sinks import KafkaSink
from nodewake.connectors.web import create_app, serving
from nodewake.pipelines.flink.runner import FLINK, AttendedFlinkRunner
from nodewake.pipelines.flink.settings import Settings
from nodewake.pipelines.jobs.control_room import load_networks
from nodewake.pipelines.jobs.signals import stop_on_signal
from nodewake.pipelines.monitor import Sinks, monitor

log = logging.getLogger(__name__)


def run_on_flink(job: JobFile, settings: Settings, listener: Listener | None) -> None:
    """Runs until SIGINT or SIGTERM, then takes a savepoint."""
    log.info(
        "On Flink the job only writes to topics. For the dashboard, the history, webhooks and Alertmanager, "
        "run `nodewake dashboard` on the same job file."
    )
    networks, _ = load_networks(job, job.device)
    sinks = Sinks(
        alerts=_topics("Alerts", job.output.alerts),
        forecasts=_topics("Forecasts", job.output.forecasts),
        rejects=_topics("Rejects", job.output.rejects),
        samples=_topics("Snapshots", job.output.snapshots),
    )
    if not sinks.forecasts and any(network.models.forecast for network in networks):
        log.warning("Forecasts go nowhere: the job file's [output] has no topic for them.")
    folder = StateFolder(job.state)
    with folder.locked(), stop_on_signal() as stop, ExitStack() as cleanup:
        if listener:
            read_here = {it.source.name for it in networks if settings["environment_type"] == "LOOPBACK"}
            app = create_app(listener, partial(monitoring.health.problems, [FLINK, *sorted(read_here)]))
            log.info("Metrics and health checks are at %s.", cleanup.enter_context(serving(app, listener)))
        if folder.file.exists():
            log.warning("Flink cannot go on from the embedded engine's checkpoint, %s.", folder.file)
        monitor(networks, sinks, AttendedFlinkRunner(settings, stop))


def _topics(what: str, destinations: Sequence[Address]) -> list[KafkaSink]:
    topics = [it for it in destinations if isinstance(it, KafkaAddress)]
    for topic in topics:
        log.info("%s go to %s.", what, topic)
    return [KafkaSink(topic) for topic in topics]
