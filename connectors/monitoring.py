"""What this process knows of its own work: Prometheus metrics, and whether it is ready."""

import logging
import math
import time
from collections import defaultdict, deque
from threading import Lock

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

log = logging.getLogger(__name__)
disable_created_metrics()  # type: ignore[no-untyped-call]

READINGS = Counter("nodewake_readings", "Readings that reached a network, late ones included", ["network"])
REJECTS = Counter("nodewake_rejects", "Readings and messages that could not be used", ["network", "code"])
SNAPSHOTS = Counter("nodewake_snapshots", "Ticks closed with new readings", ["network"])
FORECASTS = Counter("nodewake_forecasts", "Ticks forecast", ["network"])
ALERTS = Counter("nodewake_alerts", "Alerts raised, not counting their revisions", ["network", "kind"])
TROUBLED = Gauge("nodewake_troubled_sensors", "Sensors with a firing alert of their own", ["network"])
QUIET = Gauge("nodewake_feed_quiet", "1 while most of a network's sensors are silent together", ["network"])
LAG = Gauge("nodewake_consumer_lag_messages", "Messages written and not yet read", ["source"])
SNAPSHOT_TIME = Gauge("nodewake_snapshot_timestamp_seconds", "Event time of the last snapshot", ["network"])
CHECKPOINT_TIME = Gauge("nodewake_checkpoint_timestamp_seconds", "When the last checkpoint was saved")
WATERMARK_AGE = Gauge("nodewake_watermark_age_seconds", "From the event time of the last snapshot to now", ["network"])
TICK = Gauge("nodewake_tick_seconds", "The time between a network's snapshots", ["network"])
LATENESS = Gauge("nodewake_lateness_seconds", "How long a tick waits for missing readings", ["network"])
CHECKPOINT_AGE = Gauge("nodewake_checkpoint_age_seconds", "Since the last checkpoint was saved, or else the start")
CHECKPOINT_AGE.set(math.nan)  # in a process that saves none
READY = Gauge("nodewake_ready", "1 while the job has started, can read and write, and most readings are usable")
ALERT_LATENCY = Histogram(
    "nodewake_alert_latency_seconds",
    "From reading the batch that decides an alert to handing the alert to its sinks",
    ["kind"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30),
)

WINDOW_S = 10
STALLED_S = 5
MIN_REJECTS = 5  # one stray message between two slow ticks is not a broken feed


class Health:
    def __init__(self) -> None:
        self._lock = Lock()
        self._problems: dict[str, str | None] = {}
        self._said: dict[str, str | None] = {}
        self._counts: defaultdict[str, deque[list[int]]] = defaultdict(deque)  # [second, accepted, rejected]
        self.writing_since_s: float | None = None  # by perf_counter, while a sink has the job's thread

    def report_source(self, source: str, problem: str | None, remark: str | None = None) -> None:
        """A problem makes the job unready. Either is logged when it begins and when it ends."""
        with self._lock:
            self._problems[source] = problem
            if self._said.get(source) != (problem or remark):
                self._said[source] = problem or remark
                log.log(logging.WARNING if problem else logging.INFO, "%s: %s.", source, problem or remark or "reading")

    def count(self, source: str, accepted: int, rejected: int) -> None:
        if not (accepted or rejected):
            return
        second = int(time.monotonic())
        with self._lock:
            counts = self._counts[source]
            if not counts or counts[-1][0] != second:
                counts.append([second, 0, 0])
            counts[-1][1] += accepted
            counts[-1][2] += rejected
            # The window ends at the last reading, so a slow feed's verdict holds between its ticks.
            while counts[0][0] <= second - WINDOW_S:
                counts.popleft()

    def problems(self, sources: list[str]) -> list[str]:
        with self._lock:
            found = [(source, self._problem(source)) for source in sources]
        if (since_s := self.writing_since_s) and (waited_s := time.perf_counter() - since_s) > STALLED_S:
            found.append(("output", f"the job has been waiting for it for {waited_s:.0f} s"))
        return [f"{source}: {problem}" for source, problem in found if problem]

    def _problem(self, source: str) -> str | None:
        accepted, rejected = (sum(count[column] for count in self._counts[source]) for column in (1, 2))
        if rejected > accepted and rejected >= MIN_REJECTS:
            return f"{rejected} of the last {accepted + rejected} readings were rejected"
        return self._problems.get(source, "not connected yet")


health = Health()


class Watermark:
    """The event time of a network's last snapshot. Its age is worked out at each scrape, so it grows in a silence."""

    def __init__(self, network: str, time_s: float) -> None:
        self.time_s = time_s
        SNAPSHOT_TIME.labels(network).set_function(lambda: self.time_s)
        WATERMARK_AGE.labels(network).set_function(lambda: time.time() - self.time_s)
