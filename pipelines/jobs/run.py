"""The streaming job."""

import gc
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from nodewake.connectors import monitoring
from nodewake.connectors.alerts.addresses import Address
from nodewake.connectors.alerts.desk import Desk, Route
from nodewake.connectors.alerts.history import Filter
from nodewake.connectors.checkpoints import StateFolder
from nodewake.connectors.dashboard.memory import bring_back, put_away
from nodewake.connectors.dashboard.room import Room
from nodewake.connectors.dashboard.site import open_site
from nodewake.connectors.job_file import JobFile
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.listener import Listener
from nodewake.connectors.outputs.sinks import JsonLinesSink, KafkaSink
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.jobs.control_room import also_to, hand_to, job_desk, load_networks
from nodewake.pipelines.jobs.signals import stop_on_signal
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.saved_alerts import saved_alerts

log = logging.getLogger(__name__)
BOARD = "charts.cache"


def run(job: JobFile, listener: Listener) -> None:
    """Runs until SIGINT or SIGTERM, then checkpoints."""
    problems = partial(monitoring.health.problems, sorted({str(section.readings) for section in job.network}))
    with open_site(listener, problems) as site:
        networks, board = load_networks(job, job.device)
        # Neither an alert nor a reject may vanish for want of an address.
        routes = [Route(to, _is_direct(job, to)) for to in job.output.alerts or [job.state / "alerts.jsonl"]]
        for route in routes:
            log.info("Alerts go to %s.", route.address)
        sinks = Sinks(
            alerts=[_sink(it.address) for it in routes if it.operators_only],
            forecasts=_sinks("Forecasts", job.output.forecasts),
            rejects=_sinks("Rejects", job.output.rejects or [job.state / "rejects.jsonl"]),
            samples=[KafkaSink(topic) for topic in job.output.snapshots],
        )
        if not sinks.forecasts and any(network.models.forecast for network in networks):
            log.warning("Forecasts go only to the dashboard: the job file's [output] has no address for them.")
        folder = StateFolder(job.state)
        with folder.locked(), job_desk(job, routes, site, board.is_current) as desk, stop_on_signal() as stop:
            _start_history(desk, folder, networks)
            bring_back(board, job.state / BOARD)
            # The libraries and models last as long as the job, and a collection that walked them would hold up alerts.
            gc.collect()
            gc.freeze()
            with site.showing(room := Room(board, desk, problems)):
                log.info("The dashboard is at %s.", site.address)
                monitor(networks, also_to(room, sinks), EmbeddedRunner(folder, stop))
            put_away(board, job.state / BOARD)
    log.info("Stopped. The checkpoint is in %s.", job.state)


def _start_history(desk: Desk, folder: StateFolder, networks: Sequence[Network]) -> None:
    """The job says nothing more of an open alert until it changes, so a new history takes those in the checkpoint."""
    if not desk.history.count(Filter()):
        for alert in saved_alerts(folder.load(), networks):
            hand_to(desk, alert)


def _is_direct(job: JobFile, address: Address) -> bool:
    """The outbox takes a moment longer, and is of no use for a broker without which there are no readings either."""
    if isinstance(address, KafkaAddress):
        return all(section.readings.servers == address.servers for section in job.network)
    return isinstance(address, Path)


def _sinks(what: str, destinations: Sequence[KafkaAddress | Path]) -> list[KafkaSink | JsonLinesSink]:
    for destination in destinations:
        log.info("%s go to %s.", what, destination)
    return [_sink(destination) for destination in destinations]


def _sink(address: Address) -> KafkaSink | JsonLinesSink:
    if isinstance(address, KafkaAddress):
        return KafkaSink(address)
    assert isinstance(address, Path)
    return JsonLinesSink(address)
