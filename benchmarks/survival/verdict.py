"""Whether a job's output, without its repeats, is what a replay of the same readings gives."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import nodewake
from kafka import KafkaConsumer, TopicPartition

from survival.feeds import Feed
from survival.rig import Rig

HORIZON = 12


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise SystemExit(f"Not survived: {complaint}")


def compare(rig: Rig) -> str:
    outs = {name: _replay(rig, name) for name in ("roads", "feeder")}
    require(not (rejects := rig.bench.read("rejects")), f"{len(rejects)} readings were rejected, such as {rejects[:1]}")

    alerts = [it for it in rig.bench.read("alerts") if it["kind"] != "job"]
    replayed = [json.loads(line) for out in outs.values() for line in (out / "alerts.jsonl").read_text().splitlines()]
    sent, due = ({json.dumps(it) for it in each if it["network"] in outs} for each in (alerts, replayed))
    require(sent == due, f"alerts differ from the replay's: {[it[:200] for it in sorted(sent ^ due)[:4]]}")

    expected = np.zeros(rig.roads.sent * len(rig.roads.sensors) * HORIZON, np.uint32)
    for batch in pq.ParquetFile(outs["roads"] / "forecasts.parquet").iter_batches():
        keys, prints = _fingerprints(pa.table(batch), rig.roads)
        expected[keys] = prints
    seen, rows = np.zeros(len(expected), bool), 0
    for table in _forecasts(rig.bench.servers):
        require(table["network"][0].as_py() == "roads", "a model that gives NaN had its forecasts sent")
        keys, prints = _fingerprints(table, rig.roads)
        require(
            (expected[keys] == prints).all(), f"forecasts issued from {table['issued'][0]} differ from the replay's"
        )
        seen[keys], rows = True, rows + len(table)
    require(due and seen.any(), "there was no output to compare")
    require(not (missing := np.count_nonzero(expected) - seen.sum()), f"{missing:,} forecasts are missing")
    return (
        f"{seen.sum():,} forecasts ({rows - seen.sum():,} repeats) and {len(due):,} alert messages equal the replay's"
    )


def _replay(rig: Rig, name: str) -> Path:
    readings, out = getattr(rig, name).record(rig.bench.folder / f"{name}.parquet"), rig.bench.folder / f"{name}-replay"
    models = (part for option, path in rig.models[name].items() for part in (f"--{option.replace('_', '-')}", path))
    nodewake("replay", readings, *models, "--network", name, "--out", out)
    return out


def _forecasts(servers: str) -> Iterator[pa.Table]:
    with closing(KafkaConsumer(bootstrap_servers=servers, auto_offset_reset="earliest")) as consumer:
        consumer.assign([partition := TopicPartition("forecasts", 0)])
        end = consumer.end_offsets([partition])[partition]
        while consumer.position(partition) < end:
            yield from (pa.ipc.open_stream(it.value).read_all() for it in consumer.poll(1000).get(partition, ()))


def _fingerprints(table: pa.Table, feed: Feed) -> tuple[np.ndarray, np.ndarray]:
    """Each row's key as an index, and a hash of its numbers' bits that is never 0. A long run's rows fill no memory."""
    tick_us = int(feed.tick_s * 10**6)
    issued, time = (table[name].cast(pa.int64()).to_numpy() // tick_us for name in ("issued", "time"))
    sensor = pc.index_in(table["sensor"].cast(pa.string()), pa.array(feed.sensors)).to_numpy()
    keys = ((issued - feed.first_tick) * len(feed.sensors) + sensor) * HORIZON + time - issued - 1
    value, low, high = (table[name].to_numpy().view(np.uint32) for name in ("value", "low", "high"))
    return keys, np.maximum((value * np.uint32(2654435761) + low) * np.uint32(2246822519) + high, 1)
