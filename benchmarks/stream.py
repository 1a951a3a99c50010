"""Runs the job on a real broker: its rate, its equality with the replay, and its delay to an alert."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

import numpy as np
import pandas as pd
from harness import NODEWAKE, grid_files, nodewake, parser, print_table
from kafka import KafkaConsumer, TopicPartition

LIVE_EVENTS = 60


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def started(*command: object) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield
        finally:
            process.terminate()


def wait_until(attempt: Any) -> None:
    for _ in range(6000):
        with suppress(OSError):
            return attempt().close()
        time.sleep(0.02)
    raise TimeoutError(attempt)


class Bench:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder, self.servers = folder, f"127.0.0.1:{port}"

    def topic(self, name: str) -> str:
        return f"kafka://{self.servers}/{name}"

    @contextmanager
    def job(self, name: str, *networks: dict[str, object]) -> Iterator[None]:
        http = f"127.0.0.1:{free_port()}"
        outputs = {kind: self.topic(f"{name}-{kind}") for kind in ("alerts", "forecasts", "rejects")}
        sections = [
            ("", {"state": name, "http": http}),
            *(("[[network]]", it) for it in networks),
            ("[output]", outputs),
        ]
        lines = [
            line
            for title, keys in sections
            for line in (title, *(f"{key} = {json.dumps(value, default=str)}" for key, value in keys.items()))
        ]
        (self.folder / f"{name}.toml").write_text("\n".join(lines))
        with started(NODEWAKE, "run", self.folder / f"{name}.toml"):
            wait_until(lambda: urlopen(f"http://{http}/readyz"))
            yield

    def wait_for(self, topic: str, count: int) -> None:
        """Watches offsets only, so as to leave both cores to the job and the broker."""
        partition = TopicPartition(topic, 0)
        with closing(KafkaConsumer(bootstrap_servers=self.servers)) as consumer:
            for _ in range(2400):
                if consumer.end_offsets([partition])[partition] >= count:
                    return
                time.sleep(0.25)
        raise TimeoutError(topic)

    def read(self, topic: str, quiet_s: float = 2) -> list[dict[str, Any]]:
        """Messages, each with when it was `written_s` and `read_s`, until none comes for a while."""
        settings = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 1000 * quiet_s}
        with closing(KafkaConsumer(bootstrap_servers=self.servers, **settings)) as consumer:
            consumer.assign([TopicPartition(topic, 0)])
            return [json.loads(it.value) | {"written_s": it.timestamp / 1e3, "read_s": time.time()} for it in consumer]


def backlog(bench: Bench, data: Path, model: Path) -> dict[str, object]:
    speeds, phasors = data / "traffic/pemsd7m/live.parquet", data / "faults/ieee123-field/readings.parquet"
    grid, sensors = grid_files(data, "ieee123")
    nodewake("replay", speeds, "--model", model, "--network", "roads", "--out", bench.folder / "roads")
    nodewake(
        "replay", phasors, "--grid", grid, "--sensors", sensors, "--network", "feeder", "--out", bench.folder / "feeder"
    )
    forecasts = pd.read_parquet(bench.folder / "roads/forecasts.parquet")
    alerts = [
        json.loads(line) for name in ("feeder", "roads") for line in (bench.folder / name / "alerts.jsonl").open()
    ]

    feeds = {"speeds": speeds, "pmu": phasors}
    feed_s = sum(nodewake("feed", file, "--to", bench.topic(topic)).seconds for topic, file in feeds.items())
    readings = pd.read_parquet(speeds).set_index("time").count().sum() + len(pd.read_parquet(phasors))
    roads = {"name": "roads", "model": model, "readings": bench.topic("speeds")}
    with bench.job(
        "backlog", roads, {"name": "feeder", "grid": grid, "sensors": sensors, "readings": bench.topic("pmu")}
    ):
        start_s = time.time()
        bench.wait_for("backlog-forecasts", len(forecasts) // 12)
        bench.wait_for("backlog-alerts", len(alerts))
        run_s = time.time() - start_s

    sent = pd.DataFrame(bench.read("backlog-forecasts")).explode(["time", "value", "low", "high"], ignore_index=True)
    # A file just ends, but a topic goes quiet.
    replayed = {alert["id"] for alert in alerts}
    raised = [
        {key: value for key, value in alert.items() if key not in ("read_s", "written_s")}
        for alert in bench.read("backlog-alerts")
        if alert.get("sensor") != "*" or alert["id"] in replayed
    ]
    same_forecasts = sent[list(forecasts)].astype(forecasts.dtypes).equals(forecasts)
    same_alerts = sorted(raised, key=str) == sorted(alerts, key=str)
    return {
        "readings": f"{readings:,}",
        "feed": f"{readings / feed_s:,.0f}/s",
        "run": f"{readings / run_s:,.0f}/s ({run_s:.0f} s)",
        "forecasts equal the replay's": f"{same_forecasts} ({len(sent):,})",
        "alerts equal the replay's": f"{same_alerts} ({len(raised):,} messages)",
        "rejects": len(bench.read("backlog-rejects")),
    }


def delay(bench: Bench, data: Path, name: str) -> dict[str, object]:
    """From the moment the last reading of a fault's first frame is sent, until its alert has been read back."""
    frames = pd.read_parquet(data / "faults" / name / "readings.parquet")
    # The recordings are ten minutes apart; here they follow each other by a second.
    number = (frames.time - frames.time.min()) // pd.Timedelta(minutes=10)
    frames.assign(time=frames.time - number * pd.Timedelta(seconds=599))[number < LIVE_EVENTS].to_parquet(
        bench.folder / name
    )
    grid, sensors = grid_files(data, name)
    feeder = {"name": "feeder", "grid": grid, "sensors": sensors, "readings": bench.topic(name), "max_gap_s": 0.3}
    with bench.job(f"live-{name}", feeder), ThreadPoolExecutor() as pool:
        raised = pool.submit(bench.read, f"live-{name}-alerts", quiet_s=10)
        nodewake("feed", bench.folder / name, "--to", bench.topic(name), "--speed", 1)
        alerts = [alert for alert in raised.result() if (alert["kind"], alert["revision"]) == ("fault", 1)]
    sent_s = {reading["time"]: reading["written_s"] for reading in bench.read(name)}
    delays_ms = [1e3 * (alert["read_s"] - sent_s[alert["time"]]) for alert in alerts]
    quantiles = zip(("median", "90th percentile", "longest"), np.percentile(delays_ms, [50, 90, 100]), strict=True)
    return {"set": name, "alerts": len(alerts), **{title: f"{value:.0f} ms" for title, value in quantiles}}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", type=lambda text: Path(text).resolve(), required=True, help="trained on pemsd7m")
    arguments, port = options.parse_args(), free_port()
    launcher = Path(__file__).parents[1] / "deploy" / "local-kafka"
    with TemporaryDirectory() as scratch, started(launcher, "--port", port, "--dir", Path(scratch) / "kafka"):
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)))
        bench = Bench(Path(scratch), port)
        rate = backlog(bench, arguments.data, arguments.model)
        delays = [delay(bench, arguments.data, name) for name in ("ieee123-exact", "ieee123-field")]
    print_table([rate])
    print()
    print_table(delays)


if __name__ == "__main__":
    main()
