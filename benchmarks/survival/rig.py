"""A broker and a job that can be harmed, and the feeds that flow meanwhile."""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from fractions import Fraction
from pathlib import Path
from threading import Thread
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import torch
from harness import NODEWAKE
from kafka import KafkaAdminClient
from speed.broker import LAUNCHER, Bench, free_port, wait_until

from nodewake.connectors.forecast.folder import load_watch, save_watch
from survival.feeds import Feed

PARTITIONS = 2
ROAD_TICKS_PER_S = 10
LATENESS_S = 150  # The feeds stall with the broker, perhaps in the middle of a tick.


class Rig:
    """It watches a feeder, some roads, and the same roads under the name `ill` with a model that gives NaN."""

    def __init__(self, folder: Path, sample: Path, cleanup: ExitStack) -> None:
        self.sample, self._cleanup, self._port = sample, cleanup, free_port()
        self.shortfalls: list[str] = []
        self.bench = Bench(folder, self._port)
        self.start_broker()
        self.bench.create("forecasts", "alerts", "rejects")
        self.bench.create("roads", "feeder", "ill", partitions=PARTITIONS)
        self.roads = Feed(sample / "live.parquet", Fraction(300), self.bench.topic("roads"), ROAD_TICKS_PER_S)
        self.ill = Feed(sample / "live.parquet", Fraction(300), self.bench.topic("ill"), 0)
        self.feeder = Feed(sample / "phasors.parquet", Fraction(1, 30), self.bench.topic("feeder"), 30)
        self.models = {
            "roads": {"model": sample / "roads"},
            "feeder": {"grid": sample / "feeder.json", "sensors": sample / "sensors.csv", "tick_s": "1/30"},
            "ill": {"model": _spoilt(sample / "roads", folder / "ill")},
        }
        networks = [
            {"name": name, "readings": self.bench.topic(name), "lateness_s": LATENESS_S} | models
            for name, models in self.models.items()
        ]
        outputs = {kind: self.bench.topic(kind) for kind in ("alerts", "rejects")}
        self._file, self._http = self.bench.job_file(
            "job", *networks, forecasts=self.bench.topic("forecasts?format=arrow"), **outputs
        )
        self.feeder.send(30 * (LATENESS_S + 5))  # A first tick waits out its lateness.
        self.start_job()
        for feed in (self.roads, self.feeder):
            feed.start()
        self.catch_up()

    def start_broker(self) -> None:
        self.broker = self._start(LAUNCHER, "--port", self._port, "--dir", self.bench.folder / "kafka")
        wait_until(lambda: socket.create_connection(("127.0.0.1", self._port)).close() or True, self.broker)

    def admin(self) -> closing[KafkaAdminClient]:
        return closing(KafkaAdminClient(bootstrap_servers=self.bench.servers))

    def start_job(self) -> None:
        """Its log goes through a pipe, which no limit on files affects."""
        self.job, self.log = self._start(NODEWAKE, "run", self._file, stderr=subprocess.PIPE), list[str]()
        self._logger = Thread(target=_copy, args=(self.job.stderr, self.log), daemon=True)
        self._logger.start()

    def end_job(self, number: signal.Signals | None = None) -> int:
        """Its exit status. Without a signal, it has to end by itself."""
        if number:
            self.job.send_signal(number)
        status = self.job.wait(300)
        self._logger.join()
        return status

    def stop_feeds(self) -> None:
        for feed in (self.roads, self.feeder):
            feed.stop()

    def catch_up(self) -> None:
        """Returns once the job is ready, and has built the last tick that had been sent at the call."""
        for name, sent in (("roads", self.roads.sent), ("feeder", self.feeder.sent)):
            while (reached := self.reached(name)) < sent:  # a long backlog needs only to move
                wait_until(lambda name=name, reached=reached: self.reached(name) > reached, self.job)
        wait_until(self.is_ready, self.job)

    def reached(self, name: str) -> int:
        """How many of a feed's ticks the job has passed."""
        try:
            metrics = self._get("metrics").decode()
        except OSError:
            return 0
        feed: Feed = getattr(self, name)
        found = re.search(rf'^nodewake_snapshot_timestamp_seconds{{network="{name}"}} (.*)', metrics, re.MULTILINE)
        return round(float(found[1]) / feed.tick_s) - feed.first_tick + 1 if found else 0

    def is_ready(self) -> bool:
        try:
            return self._get("readyz") is not None
        except HTTPError:
            return False

    def job_alerts(self, network: str) -> list[dict[str, Any]]:
        return json.loads(self._get(f"api/alerts?kind=job&network={network}"))["alerts"]

    def expect(self, holds: bool, seen: str) -> None:
        """A miss fails the run only at its end, so that its output is still compared."""
        self.shortfalls += [] if holds else [seen]

    def memory_mib(self) -> float:
        return self.job.memory_info().rss / 2**20

    def _get(self, path: str) -> bytes:
        with urlopen(f"http://{self._http}/{path}", timeout=30) as response:
            return response.read()

    def _start(self, *command: object, **options: Any) -> psutil.Popen:
        process = psutil.Popen(list(map(str, command)), stdout=sys.stderr, **options)
        self._cleanup.callback(lambda: process.poll() is None and (process.kill(), process.wait()))
        return process


def _copy(lines: Any, log: list[str]) -> None:
    with lines:
        for line in map(bytes.decode, lines):
            log.append(line.rstrip())
            sys.stderr.write(line)


def _spoilt(model: Path, folder: Path) -> Path:
    watch = load_watch(model, torch.device("cpu"))
    for parameter in watch.forecaster.members[0].parameters():
        parameter.data.fill_(torch.nan)
    folder.mkdir()
    save_watch(watch, folder)
    return folder
