"""The streaming job."""

import gc
import logging
from collections.abc import Sequence
from pathlib import Path

from nodewake.connectors import monitoring
from nodewake.connectors.checkpoints import StateFolder
from nodewake.connectors.job_file import JobFile, NetworkSection
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.source import KafkaSource
from nodewake.connectors.outputs.sinks import JsonLinesSink, KafkaSink
from nodewake.connectors.web import create_app, serving
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.jobs.signals import stop_on_signal
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import Models, Network

log = logging.getLogger(__name__)


def run(job: JobFile) -> None:
    """Runs until SIGINT or SIGTERM, then checkpoints."""
    sources = sorted({str(section.readings) for section in job.network})
    with serving(create_app(lambda: monitoring.health.problems(sources)), *job.http) as address:
        networks = [_network(section, job.device) for section in job.network]
        # Neither an alert nor a reject may vanish for want of an address.
        sinks = Sinks(
            alerts=_sinks("Alerts", job.output.alerts or [job.state / "alerts.jsonl"]),
            forecasts=_sinks("Forecasts", job.output.forecasts),
            rejects=_sinks("Rejects", job.output.rejects or [job.state / "rejects.jsonl"]),
        )
        if not sinks.forecasts and any(network.models.forecast for network in networks):
            log.warning("Forecasts go nowhere: the job file's [output] has no address for them.")
        log.info("Serving /metrics, /healthz and /readyz on %s.", address)
        # The libraries and models last as long as the job, and a full collection that walked them would hold up alerts.
        gc.collect()
        gc.freeze()
        folder = StateFolder(job.state)
        with folder.locked(), stop_on_signal() as stop:
            monitor(networks, sinks, EmbeddedRunner(folder, stop))
    log.info("Stopped. The checkpoint is in %s.", job.state)


def _network(section: NetworkSection, device: str) -> Network:
    models = Models.of(section.model, section.grid, section.sensors, device)
    timing = TimingSettings(section.tick_s, section.lateness_s, section.max_gap_s)
    return Network.of(section.name, KafkaSource(section.readings), models, timing, section.timezone)


def _sinks(what: str, destinations: Sequence[KafkaAddress | Path]) -> list[KafkaSink | JsonLinesSink]:
    for destination in destinations:
        log.info("%s go to %s.", what, destination)
    return [KafkaSink(to) if isinstance(to, KafkaAddress) else JsonLinesSink(to) for to in destinations]
