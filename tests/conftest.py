import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, settings
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.errors import KafkaError

from nodewake.connectors.kafka.address import KafkaAddress

pytest_plugins = ["tests.browser", "tests.receivers"]

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped in CI. {report.longrepr[2]}"
    return report


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def free_port():
    return find_free_port()


class Broker:
    """A real Apache Kafka, started as the docs say."""

    def __init__(self, folder):
        self.port, self.folder = find_free_port(), folder
        self.servers = f"127.0.0.1:{self.port}"
        with ExitStack() as held:  # so that they differ
            held.enter_context(socket.create_server(("127.0.0.1", self.port)))
            ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(4)]
        self.secured_ports, self.secrets = ",".join(map(str, ports)), folder / "secrets"
        self.tls, self.mutual_tls, self.sasl_tls, self.scram_only = (f"localhost:{port}" for port in ports)

    def start(self):
        launcher = Path(__file__).parents[1] / "deploy" / "local-kafka"
        log = self.folder / "log"
        with log.open("w") as output:
            command = [launcher, "--port", str(self.port), "--dir", self.folder, "--secure", self.secured_ports]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + 300  # the first start downloads the jars
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.admin = KafkaAdminClient(bootstrap_servers=self.servers, bootstrap_timeout_ms=2000)
                return
            except KafkaError:
                time.sleep(0.2)
        self.process.kill()
        pytest.fail(f"Kafka did not start:\n{log.read_text()}")

    def stop(self):
        self.admin.close()
        self.process.terminate()
        self.process.wait()

    def topic(self, partitions=1, **configs):
        name = uuid4().hex
        self.admin.create_topics(
            {name: {"num_partitions": partitions, "replication_factor": 1, "configs": configs}}, wait_for_metadata=True
        )
        return KafkaAddress(self.servers, name)

    def read(self, address, at_least, timeout_s=90):
        """The topic's records, once it has that many."""
        consumer = KafkaConsumer(bootstrap_servers=self.servers, auto_offset_reset="earliest", max_poll_records=10**6)
        consumer.assign(
            [TopicPartition(address.topic, number) for number in consumer.partitions_for_topic(address.topic)]
        )
        records, deadline = [], time.monotonic() + timeout_s
        while (fetched := consumer.poll(500)) or (len(records) < at_least and time.monotonic() < deadline):
            records += [record for batch in fetched.values() for record in batch]
        consumer.close()
        return records


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if not all(map(shutil.which, ("java", "mvn", "openssl"))):
        pytest.skip("The Kafka tests run a real broker, which needs Java 17, Maven and OpenSSL.")
    broker = Broker(tmp_path_factory.mktemp("kafka"))
    broker.start()
    yield broker
    broker.stop()


@pytest.fixture(scope="session")
def command():
    return Path(sys.executable).with_name("nodewake")


@pytest.fixture(scope="session")
def nodewake(command, tmp_path_factory):
    """Runs the installed command, away from the source tree, and checks how it ended."""
    elsewhere = tmp_path_factory.mktemp("elsewhere")

    def run(*arguments, status=0, cwd=elsewhere):
        done = subprocess.run([command, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def sample(nodewake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    nodewake("sample", folder)
    return folder


@pytest.fixture(scope="session")
def training(nodewake, sample):
    graph = "--graph", sample / "edges.csv"
    return nodewake(
        "train", "forecast", sample / "history.parquet", *graph, "--out", sample / "roads", "--minutes", 0.4
    )


@pytest.fixture(scope="session")
def model(sample, training):
    return sample / "roads"
