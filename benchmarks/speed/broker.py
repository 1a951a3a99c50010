"""A real Kafka broker of a benchmark's own, and `nodewake run` on it."""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.request import urlopen

from harness import NODEWAKE
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

LAUNCHER = Path(__file__).parents[2] / "deploy" / "local-kafka"
PATIENCE_S = 300


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def started(*command: object, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process that ends with the block. Its output stays out of the benchmark's tables."""
    with subprocess.Popen(list(map(str, command)), **{"stdout": sys.stderr} | options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until(happened: Callable[[], object], process: subprocess.Popen[bytes] | None = None) -> None:
    """Fails at once if `process` ends first. A refused connection means not yet."""
    deadline_s = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline_s:
        with suppress(OSError):
            if happened():
                return
        if process and process.poll() is not None:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        time.sleep(0.05)
    raise TimeoutError(happened)


class Job(NamedTuple):
    process: subprocess.Popen[bytes]
    http: str  # where it serves /metrics


class Bench:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.servers = folder, f"127.0.0.1:{port}"

    def topic(self, name: str) -> str:
        return f"kafka://{self.servers}/{name}"

    def create(self, *topics: str, configs: Mapping[str, str] | None = None, partitions: int = 1) -> None:
        with closing(KafkaAdminClient(bootstrap_servers=self.servers)) as admin:
            settings = {"num_partitions": partitions, "replication_factor": 1, "configs": configs or {}}
            admin.create_topics(dict.fromkeys(topics, settings), wait_for_metadata=True)

    def job_file(self, name: str, *networks: Mapping[str, object], **outputs: str) -> tuple[Path, str]:
        """With where it serves. Unless `outputs` says otherwise, it writes to NAME-alerts, -forecasts and -rejects."""
        http = f"127.0.0.1:{free_port()}"
        outputs = {kind: self.topic(f"{name}-{kind}") for kind in ("alerts", "forecasts", "rejects")} | outputs
        sections = [
            ("", {"state": name, "http": http}),
            *(("[[network]]", network) for network in networks),
            ("[output]", outputs),
        ]
        lines = [
            line
            for title, keys in sections
            for line in (title, *(f"{key} = {json.dumps(value, default=str)}" for key, value in keys.items()))
        ]
        (self.folder / f"{name}.toml").write_text("\n".join(lines))
        return self.folder / f"{name}.toml", http

    @contextmanager
    def job(self, name: str, *networks: Mapping[str, object], **outputs: str) -> Iterator[Job]:
        """A job that is ready."""
        file, http = self.job_file(name, *networks, **outputs)
        with started(NODEWAKE, "run", file) as process:
            wait_until(lambda: urlopen(f"http://{http}/readyz").close() or True, process)
            yield Job(process, http)

    def wait_for(self, topic: str, count: int, process: subprocess.Popen[bytes] | None = None) -> None:
        """Watches offsets only, so as to leave the cores to the job and the broker."""
        partition = TopicPartition(topic, 0)
        with closing(KafkaConsumer(bootstrap_servers=self.servers)) as consumer:
            wait_until(lambda: consumer.end_offsets([partition])[partition] >= count, process)

    def read(self, topic: str) -> list[dict[str, Any]]:
        """JSON messages, until none comes for a while."""
        settings = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 2000}
        with closing(KafkaConsumer(bootstrap_servers=self.servers, **settings)) as consumer:
            consumer.assign([TopicPartition(topic, 0)])
            return [json.loads(it.value) for it in consumer]


@contextmanager
def local_kafka() -> Iterator[Bench]:
    """A new broker, and a scratch folder that lasts as long."""
    port = free_port()
    with TemporaryDirectory() as scratch, started(LAUNCHER, "--port", port, "--dir", Path(scratch) / "kafka") as broker:
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() or True, broker)
        yield Bench(Path(scratch), port)
