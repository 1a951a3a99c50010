"""The streaming job on a real Flink cluster, started as the docs say."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest

from nodewake.connectors.kafka.sink import TopicWriter
from tests.conftest import find_free_port
from tests.e2e.test_run import FORECAST_MESSAGES, assert_forecasts_equal


def wait_until(condition, what, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with suppress(OSError, httpx.TransportError):
            if condition():
                return
        time.sleep(0.2)
    pytest.fail(f"Waited in vain for {what}.")


@dataclass
class Cluster:
    folder: Path
    port: int
    job_port: int

    @property
    def options(self):
        ports = f"--flink_master=127.0.0.1:{self.port}", f"--job_endpoint=127.0.0.1:{self.job_port}"
        return "--runner=FlinkRunner", *ports

    def ask(self, path):
        return httpx.get(f"http://127.0.0.1:{self.port}{path}", trust_env=False).json()

    def unfinished(self):
        return [job["id"] for job in self.ask("/jobs")["jobs"] if job["status"] not in ("FINISHED", "CANCELED")]


@pytest.fixture(scope="module")
def flink(broker, tmp_path_factory):
    """Like the broker, it needs Java and Maven."""
    cluster = Cluster(tmp_path_factory.mktemp("flink"), find_free_port(), find_free_port())
    launcher = Path(__file__).parents[2] / "deploy" / "local-flink"
    ports = "--port", str(cluster.port), "--job-port", str(cluster.job_port)
    with subprocess.Popen([launcher, *ports, "--dir", cluster.folder]) as process:

        def is_up():
            assert process.poll() is None
            socket.create_connection(("127.0.0.1", cluster.job_port)).close()
            return cluster.ask("/overview").get("taskmanagers")

        try:
            wait_until(is_up, "Flink", timeout_s=300)  # the first start downloads the jars
            yield cluster
        finally:
            process.terminate()


def test_the_job_server_talks_over_loopback_only(flink):
    """Asked from this machine's own outward address."""
    interfaces = (it for addresses in psutil.net_if_addrs().values() for it in addresses)
    outward = [it.address for it in interfaces if it.family == socket.AF_INET and not it.address.startswith("127.")]

    def greets(address):
        with suppress(ConnectionError), socket.create_connection((address, flink.job_port), timeout=30) as connection:
            connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            return bool(connection.recv(1))
        return False

    assert not any(map(greets, outward))
    assert greets("127.0.0.1")


def test_a_job_that_is_rescaled_and_killed_gives_the_replays_output(
    nodewake, broker, flink, job, roads, feeder, sample, replayed, tmp_path
):
    speeds, phasors = broker.topic(), broker.topic()
    job = job(roads(speeds), feeder(phasors))
    expected = {
        alert for name in ("feeder", "roads") for alert in (replayed / name / "alerts.jsonl").read_bytes().splitlines()
    }

    @contextmanager
    def running(parallelism):
        options = f"--parallelism={parallelism}", "--checkpointing_interval=1000", f"--metrics=127.0.0.1:{job.port}"
        with job.running(*flink.options, *options) as process:
            yield process

    def send(quarter):
        for topic, name in ((speeds, "live.parquet"), (phasors, "phasors.parquet")):
            readings = pd.read_parquet(sample / name)
            ticks = readings.time.rank(method="dense") - 1
            readings[4 * ticks // (ticks.max() + 1) == quarter].to_parquet(tmp_path / name)
            nodewake("feed", tmp_path / name, "--to", f"{topic}?format=arrow")

    def forecasts(quarters):
        wanted = FORECAST_MESSAGES if quarters == 4 else 36 * (72 * quarters - 2)
        wait_until(lambda: len({it.value for it in broker.read(job.forecasts, 0)}) >= wanted, "forecasts")
        return broker.read(job.forecasts, 0)

    def checkpoint():
        now_s = time.time()
        wait_until(lambda: job.metric("nodewake_checkpoint_timestamp_seconds") > now_s, "a checkpoint")

    # A stop takes a savepoint, and leaves nothing running.
    with closing(TopicWriter(speeds)) as writer:
        writer.send([(None, b"This is rejected each time that it is read.")])
        writer.flush()
    send(0)
    with running(parallelism=1) as process:
        forecasts(1)
        checkpoint()
        process.terminate()
        assert process.wait(60) == 0
    assert flink.unfinished() == []

    # The next run goes on from it, with more workers, and the networks in another order.
    job.path.write_text(job.path.read_text().replace(roads(speeds) + feeder(phasors), feeder(phasors) + roads(speeds)))
    send(1)
    with running(parallelism=2):
        bodies = [record.value for record in forecasts(2)]
        assert len(bodies) == len(set(bodies))
        [first] = flink.unfinished()
        assert flink.ask(f"/jobs/{first}/checkpoints")["latest"]["restored"]["is_savepoint"]
        assert {vertex["parallelism"] for vertex in flink.ask(f"/jobs/{first}")["vertices"]} == {2}

        # A task manager dies while there is work.
        checkpoint()
        send(2)
        os.kill(int((flink.folder / "task-manager.pid").read_text()), signal.SIGKILL)
        job.wait_for("/readyz", 503)
        job.wait_for("/readyz", 200)
        forecasts(3)
        assert not flink.ask(f"/jobs/{first}/checkpoints")["latest"]["restored"]["is_savepoint"]

    # That run was killed, with its Python workers. The next clears its job away, and takes its last checkpoint.
    send(3)
    with running(parallelism=1):
        assert flink.ask(f"/jobs/{first}/status") == {"status": "CANCELED"}
        assert_forecasts_equal(forecasts(4), replayed)
        wait_until(lambda: expected <= {record.value for record in broker.read(job.alerts, 0)}, "the replay's alerts")
        checkpoint()
        assert (
            0 < job.metric("nodewake_readings_total", network="roads") < len(pd.read_parquet(sample / "live.parquet"))
        )
    # A file just ends, but a topic goes quiet.
    alerts = {it.value for it in broker.read(job.alerts, 0) if b"/sensor/*/" not in it.key}
    assert alerts == expected
    assert [json.loads(record.value)["code"] for record in broker.read(job.rejects, 1)] == ["malformed"]


def test_a_mistyped_option_is_refused(nodewake, broker, flink, job, feeder):
    done = nodewake("run", job(feeder(broker.topic())).path, *flink.options, "--savepoint_pth=saved", status=2)
    assert "--savepoint_pth is not one of Beam's options. Did you mean savepoint_path?" in done.stderr
