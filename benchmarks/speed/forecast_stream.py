"""A backlog of road readings to forecasts in Kafka: `nodewake run` beside Quix Streams with the stock model.

Each in turn warms up on a few ticks, and is suspended while the backlog is written. The time runs from its waking
until the broker appends its last forecast. The peer runs with one PyTorch thread and with all: the faster counts.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen
from typing import NamedTuple

import msgspec
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import torch
from confluent_kafka import Consumer, Message, TopicPartition
from harness import parser, print_table

from nodewake.connectors.files.recording import open_recording
from nodewake.connectors.forecast.folder import load_watch
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.feed import feed
from nodewake.connectors.readings.times import parse_time
from speed.broker import PATIENCE_S, Bench, local_kafka, started, wait_until
from speed.roads import write_case

WARM_UP_TICKS = 72
MAX_DIFFERENCE = 0.005  # of the mean forecast; the solvers and the precisions differ
FORMATS = {"json": "JSON, a reading a message", "arrow": "Arrow batches"}


class Part(NamedTuple):
    records: pa.Table
    last_us: int  # of the last tick that it closes


@dataclass
class Case:
    model: Path
    sensors: tuple[str, ...]
    warm_up: Part
    backlog: Part

    @staticmethod
    def of(model: Path, readings: Path, ticks: int) -> "Case":
        layout = load_watch(model, torch.device("cpu")).forecaster.layout
        with open_recording([readings], layout.channels[0], zone=None) as recording:
            records = pa.concat_tables(recording.tables()).combine_chunks()
        stamps, counts = np.unique(records["time"], return_counts=True)
        # A part ends on a whole tick and one reading more, without which the peer's window would stay open.
        whole = np.flatnonzero(counts[:-1] == len(layout.sensors))
        first, last = (whole[whole < count][-1] for count in (WARM_UP_TICKS, WARM_UP_TICKS + ticks))
        middle, end = counts.cumsum()[[first, last]] + 1
        parts = Part(records[:middle], stamps[first]), Part(records[middle:end], stamps[last])
        return Case(model, layout.sensors, *parts)


class Series(msgspec.Struct):
    issued: str
    sensor: str
    value: list[float]
    low: list[float]
    high: list[float]


class Run(NamedTuple):
    seconds: float
    cpu_s: float
    forecasts: pa.Table


def as_table(messages: list[Message], form: str) -> pa.Table:
    """`issued`, `sensor`, `value`, `low` and `high`, a row for each horizon."""
    bands = ("value", "low", "high")
    if form == "arrow":
        table = pa.concat_tables(pa.ipc.open_stream(message.value()).read_all() for message in messages)
        keys = {"issued": table["issued"].cast(pa.int64()), "sensor": table["sensor"].cast(pa.string())}
        return pa.table(keys | {band: table[band] for band in bands})
    series = msgspec.json.Decoder(Series).decode_lines(b"\n".join(message.value() for message in messages))
    issued_us = {stamp: parse_time(stamp, None) for stamp in {it.issued for it in series}}
    keys = pa.table({"issued": [issued_us[it.issued] for it in series], "sensor": [it.sensor for it in series]})
    lists = {band: pa.array([getattr(it, band) for it in series], pa.list_(pa.float32())) for band in bands}
    keys = keys.take(pc.list_parent_indices(lists["value"]))
    return pa.table({name: keys[name] for name in keys.column_names} | {band: lists[band].flatten() for band in bands})


def tail(consumer: Consumer, topic: str, count: int) -> list[Message]:
    end = consumer.get_watermark_offsets(TopicPartition(topic, 0), PATIENCE_S)[1]
    count = min(count, end)
    consumer.assign([TopicPartition(topic, 0, end - count)])
    messages: list[Message] = []
    while len(messages) < count:
        messages += consumer.consume(min(count - len(messages), 10**5), PATIENCE_S)
    consumer.unassign()
    return messages


def measure(bench: Bench, name: str, form: str, case: Case, process: Popen[bytes]) -> Run:
    address, topic = KafkaAddress.parse(f"{bench.topic(name)}?format={form}"), f"{name}-forecasts"
    settings = {
        "group.id": "reader",
        "enable.auto.commit": False,
        "fetch.wait.max.ms": 10,
        "fetch.queue.backoff.ms": 10,
    }
    with closing(Consumer({"bootstrap.servers": bench.servers} | settings)) as consumer:

        def is_done(part: Part) -> bool:
            time.sleep(0.5)  # The broker's stamp gives the time, so there is no need to take the cores by asking often.
            rows = [as_table([it], form)[-1:].to_pylist()[0] for it in tail(consumer, topic, 1)]
            return any((row["issued"], row["sensor"]) == (part.last_us, case.sensors[-1]) for row in rows)

        feed([case.warm_up.records], address)
        wait_until(lambda: is_done(case.warm_up), process)
        worker = psutil.Process(process.pid)
        worker.suspend()
        try:
            feed([case.backlog.records], address)
            start_s, used_s = time.time(), sum(worker.cpu_times()[:2])
        finally:
            worker.resume()
        wait_until(lambda: is_done(case.backlog), process)
        cpu_s, messages = sum(worker.cpu_times()[:2]) - used_s, tail(consumer, topic, sys.maxsize)
    return Run(messages[-1].timestamp()[1] / 1e3 - start_s, cpu_s, as_table(messages, form))


@contextmanager
def product(bench: Bench, name: str, form: str, case: Case) -> Iterator[Popen[bytes]]:
    network = {"name": "roads", "model": case.model, "readings": bench.topic(name)}
    with bench.job(name, network, forecasts=f"{bench.topic(name)}-forecasts?format={form}") as job:
        yield job.process


@contextmanager
def peer(bench: Bench, name: str, form: str, case: Case, packages: Path, threads: int) -> Iterator[Popen[bytes]]:
    path = os.pathsep.join(map(str, [packages, Path(__file__).parents[1], *filter(None, [os.getenv("PYTHONPATH")])]))
    arguments = form, bench.servers, name, f"{name}-forecasts", case.model, bench.folder / name
    settings = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": str(threads)}
    with started(sys.executable, "-m", "speed.quix_peer", *arguments, env=settings) as process:
        yield process


def difference(ours: pa.Table, theirs: pa.Table) -> float:
    if not ours.select(["issued", "sensor"]).equals(theirs.select(["issued", "sensor"])):
        raise SystemExit(f"Wrong: the {len(ours):,} forecasts are not for the same as the peer's {len(theirs):,}.")
    found, expected = (np.array([table[band] for band in ("value", "low", "high")]) for table in (ours, theirs))
    worst = (np.abs(found - expected).mean(axis=1) / np.abs(expected).mean(axis=1)).max()
    if not worst <= MAX_DIFFERENCE:
        raise SystemExit(f"Wrong: the forecasts differ from the peer's by {worst:.2%}.")
    return worst


def compare(bench: Bench, form: str, case: Case, packages: Path) -> dict[str, object]:
    def run(name: str, start: Callable[..., AbstractContextManager[Popen[bytes]]], *more: object) -> Run:
        bench.create(name, f"{name}-forecasts", configs={"message.timestamp.type": "LogAppendTime"})
        with start(bench, name, form, case, *more) as process:
            return measure(bench, name, form, case, process)

    ours, readings = run(f"product-{form}", product), len(case.backlog.records)
    tries = [run(f"peer-{form}-{threads}", peer, packages, threads) for threads in {1, torch.get_num_threads()}]
    theirs = min(tries, key=lambda each: each.seconds)
    runs = {"Nodewake": ours, "Quix Streams": theirs}
    return {
        "in and out": FORMATS[form],
        "readings": f"{readings:,} of {len(case.sensors):,} sensors",
        **{title: f"{readings / it.seconds:,.0f}/s ({it.seconds:.1f} s)" for title, it in runs.items()},
        "ratio": f"{theirs.seconds / ours.seconds:.1f}×",
        "processor time": f"{ours.cpu_s:.1f} s and {theirs.cpu_s:.1f} s",
        "mean difference": f"{difference(ours.forecasts, theirs.forecasts):.3%}",
    }


def main() -> None:
    options = parser(__doc__, data=False)
    options.add_argument("--peers", type=Path, default="build/peers", help="where quixstreams is installed")
    options.add_argument("--model", type=Path, help="a forecaster of one channel; by default a simulated one")
    options.add_argument("--readings", type=Path, help="a file for that model")
    options.add_argument("--sensors", type=int, default=228, help="of the simulated network")
    options.add_argument("--ticks", type=int, default=1440, help="of the backlog, at most")
    options.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    arguments = options.parse_args()
    if bool(arguments.model) != bool(arguments.readings):
        options.error("--model and --readings go together.")
    if not (arguments.peers / "quixstreams").is_dir():
        options.error(f"Install the peer first: pip install --target {arguments.peers} quixstreams")
    with local_kafka() as bench:
        files = arguments.model, arguments.readings
        if not arguments.model:
            files = write_case(bench.folder, arguments.sensors, WARM_UP_TICKS + arguments.ticks + 1)
        case = Case.of(*(path.resolve() for path in files), arguments.ticks)
        print_table([compare(bench, form, case, arguments.peers.resolve()) for form in arguments.formats])


if __name__ == "__main__":
    main()
