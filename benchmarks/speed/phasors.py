"""Phasor readings a second on one core, from Arrow messages in memory to alerts, through the job's own transforms.

It includes decoding, snapshots, sensor health, detection and the location of a fault in each minute of readings.
It leaves out Kafka, checkpoints and start-up. A reading is one sensor's record at one time, with all its channels.

With --data the feeder is IEEE 123, and otherwise a simulated one.
"""

import logging
import os
import time
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import parser, print_table

from nodewake.connectors.outputs.sinks import Callback
from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.sources import Delivery, Position, Source
from nodewake.models.stream.readings import Progress
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import Models, Network
from speed.feeders import RATE, Feeder, Frames

FRAMES_PER_MESSAGE = (300, 30, 1)
FETCH_BYTES = 2**20
DROPPED = 0.03
RUNS = 3


@dataclass
class Backlog(Source):
    bodies: list[bytes]
    name: str = "backlog"
    started_s: float = 0.0

    def place(self, partition: int, offset: int) -> str:
        return f"message {offset}"

    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        self.started_s, count = time.perf_counter(), max(FETCH_BYTES // len(self.bodies[0]), 1)
        for first in range(0, len(self.bodies), count):
            messages = [Message(0, *each) for each in enumerate(self.bodies[first : first + count], first)]
            yield Delivery(Progress(time.time(), unread=frozenset({0})), messages), start
        yield Delivery(Progress(time.time(), ended=True)), start


def run(feeder: Feeder, frames: Frames, bodies: list[bytes], expected: dict[int, str | None]) -> float:
    """Seconds on the wall clock. `expected` is the bus that is first named for each onset."""
    source, alerts, rejects, counts = Backlog(bodies), [], [], []
    network = Network.of("feeder", source, Models.of(None, str(feeder.grid), feeder.sensors), TimingSettings())
    counter = Callback(lambda element: counts.append(len(element[1])))
    sinks = Sinks(alerts=[Callback(alerts.append)], rejects=[Callback(rejects.extend)], snapshots=[counter])
    monitor([network], sinks, EmbeddedRunner())
    seconds = time.perf_counter() - source.started_s

    raised = {it.fault.onset_us: it.fault.bus for it in alerts if (it.kind, it.revision) == ("fault", 1)}
    if raised != expected or rejects or sum(counts) != len(np.unique(frames.frame)):
        raise SystemExit(f"Wrong: {len(raised)} alerts, {len(rejects)} rejects, {sum(counts)} ticks.")
    return seconds


def main() -> None:
    options = parser(__doc__, required=False)
    options.add_argument("--minutes", type=int, default=60, help="of readings")
    arguments, rows = options.parse_args(), []
    logging.disable(logging.WARNING)  # Beam remarks on each type hint that it cannot use.
    with TemporaryDirectory() as scratch:
        feeder, tick = Feeder(arguments.data, Path(scratch)), np.arange(arguments.minutes * 60 * RATE)
        onsets = tick[30 * RATE :: 60 * RATE].tolist()
        frames = feeder.simulate(tick, onsets, DROPPED)
        expected = {onset_us: fault.bus for onset_us, (_, fault) in feeder.decide(frames).items()}
        if len(expected) < 0.8 * len(onsets):
            raise SystemExit(f"Only {len(expected)} of {len(onsets)} faults are found.")
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Threads that start later inherit it.
        for frames_each in FRAMES_PER_MESSAGE:
            bodies = frames.messages(frames_each)
            seconds = float(np.median([run(feeder, frames, bodies, expected) for _ in range(RUNS)]))
            rows.append(
                {
                    "feeder": feeder.name,
                    "frames a message": frames_each,
                    "readings": f"{len(frames.readings):,}",
                    "faults found": f"{len(expected)} of {len(onsets)}",
                    "µs a frame": f"{1e6 * seconds / len(tick):.1f}",
                    "readings/s": f"{len(frames.readings) / seconds:,.0f}",
                }
            )
    print_table(rows)


if __name__ == "__main__":
    main()
