"""How long `nodewake run` takes over a fault's alert, on a real broker, with 21 sensors a feeder at 30 frames/s.

Each frame is one Arrow message, and all feeders send theirs at the same instant, to one topic. A delay runs from just
before the deciding frame is sent until the alert has been read back. That frame is the one after which the fault
finder first gives the alert, when it is given the same frames one by one.

With --data the feeder is IEEE 123, and otherwise a simulated one.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from typing import Any
from urllib.request import urlopen

import numpy as np
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from harness import parser, print_table
from prometheus_client.parser import text_string_to_metric_families

from nodewake.connectors.readings.times import format_time
from speed.broker import Bench, Job, local_kafka, wait_until
from speed.feeders import RATE, Feeder, Frames

LEAD_FRAMES = 2 * RATE
STEADY_FRAMES, EPISODE_FRAMES = 7, 20
JUMP_TICKS = 60 * RATE  # Within 35 s of the last, a fault might be a reclosure, and would wait to be told from one.


def lone(feeder: Feeder, faults: int, dropped: float) -> list[Frames]:
    """One feeder with a fault every two thirds of a second, and a jump of its stamps between each and the next."""
    frame = np.arange(LEAD_FRAMES + faults * EPISODE_FRAMES)
    tick = frame + (frame - LEAD_FRAMES).clip(0) // EPISODE_FRAMES * JUMP_TICKS
    return [feeder.simulate(tick, frame[LEAD_FRAMES + STEADY_FRAMES :: EPISODE_FRAMES].tolist(), dropped)]


def many(feeder: Feeder, feeders: int, seconds: int) -> list[Frames]:
    """Unbroken streams, each with one fault at a random time."""
    tick = np.arange(seconds * RATE)
    onsets = np.random.default_rng(0).integers(LEAD_FRAMES, len(tick) - RATE, feeders).tolist()
    return [feeder.simulate(tick, [onset], dropped=0) for onset in onsets]


def send(bench: Bench, topic: str, bodies: list[list[bytes]]) -> list[float]:
    """From [feeder][frame], in real time. Returns when each frame was sent."""
    producer = Producer({"bootstrap.servers": bench.servers, "socket.nagle.disable": True})
    producer.list_topics(topic)
    start_s, sent_s = time.monotonic(), []
    for number, frame in enumerate(zip(*bodies, strict=True)):
        time.sleep(max(start_s + number / RATE - time.monotonic(), 0))
        sent_s.append(time.monotonic())
        for body in frame:
            producer.produce(topic, body)
        producer.flush()
    if sent_s[-1] - start_s > len(sent_s) / RATE + 0.5:
        raise SystemExit("The sender fell behind real time.")
    return sent_s


def listen(bench: Bench, topic: str, heard: dict[tuple[str, str], dict[str, Any]], over: Event) -> None:
    """Notes each fault's first message, by network and onset, with when it was `read_s`."""
    with closing(Consumer({"bootstrap.servers": bench.servers, "group.id": topic, "enable.auto.commit": False})) as it:
        it.assign([TopicPartition(topic, 0, 0)])
        while not over.is_set():
            if (message := it.poll(0.1)) and not message.error():
                alert = {"read_s": time.monotonic()} | json.loads(message.value())
                if alert["kind"] == "fault":
                    heard.setdefault((alert["network"], alert["time"]), alert)


def total(job: Job, metric: str) -> float:
    with urlopen(f"http://{job.http}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    return sum(sample.value for family in families for sample in family.samples if sample.name == metric)


def cpu_s(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def measure(bench: Bench, name: str, feeder: Feeder, streams: list[Frames]) -> dict[str, object]:
    networks = {f"feeder-{number}": frames for number, frames in enumerate(streams)}
    expected = {
        (network, format_time(onset_us)): decision
        for network, frames in networks.items()
        for onset_us, decision in feeder.decide(frames).items()
    }
    bodies, heard, over = [frames.messages(1, network) for network, frames in networks.items()], {}, Event()
    readings = sum(len(frames.readings) for frames in streams)
    bench.create(name, f"{name}-alerts")
    model = {"grid": feeder.grid, "sensors": feeder.sensors, "readings": bench.topic(name)}
    with bench.job(name, *({"name": network} | model for network in networks)) as job, ThreadPoolExecutor() as pool:
        listening = pool.submit(listen, bench, f"{name}-alerts", heard, over)
        try:
            groups = [psutil.Process(job.process.pid)], [psutil.Process(), *psutil.Process().children(recursive=True)]
            before_s = [cpu_s(*group) for group in groups]
            sent_s = send(bench, name, bodies)
            cores = [(cpu_s(*it) - was) / (sent_s[-1] - sent_s[0]) for it, was in zip(groups, before_s, strict=True)]
            wait_until(lambda: total(job, "nodewake_readings_total") >= readings, job.process)
            behind_s = time.monotonic() - sent_s[-1]
            time.sleep(1)
            rejects = total(job, "nodewake_rejects_total")
        finally:
            over.set()
        listening.result()

    if rejects or {key: it["bus"] for key, it in heard.items()} != {key: it.bus for key, (_, it) in expected.items()}:
        raise SystemExit(f"Wrong: {len(heard)} alerts for {len(expected)} faults, and {rejects:.0f} rejects.")
    delays_ms = [1e3 * (heard[key]["read_s"] - sent_s[frame]) for key, (frame, _) in expected.items()]
    quantiles = zip(("median", "p99", "longest"), np.percentile(delays_ms, [50, 99, 100]), strict=True)
    return {
        "alerts": len(expected),
        **{title: f"{value:.0f} ms" for title, value in quantiles},
        "keeps up": "yes" if behind_s < 1 else f"no: {behind_s:.0f} s behind",
        "cores, job": f"{cores[0]:.2f}",
        "with broker and sender": f"{cores[1]:.2f}",
    }


def main() -> None:
    options = parser(__doc__, required=False)
    options.add_argument("--faults", type=int, default=105, help="on a lone feeder")
    options.add_argument("--feeders", type=int, default=100)
    options.add_argument("--seconds", type=int, default=30, help="for which the many feeders send")
    arguments, rows = options.parse_args(), []
    with local_kafka() as bench:
        feeder = Feeder(arguments.data, bench.folder)
        for name, dropped in ("whole", 0.0), ("dropping", 0.03):
            result = measure(bench, name, feeder, lone(feeder, arguments.faults, dropped))
            rows.append({"feeders": f"1 ({feeder.name})", "dropped": f"{dropped:.0%}", **result})
        result = measure(bench, "many", feeder, many(feeder, arguments.feeders, arguments.seconds))
        rows.append({"feeders": arguments.feeders, "dropped": "0%", **result})
    print_table(rows)


if __name__ == "__main__":
    main()
