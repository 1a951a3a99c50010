"""A sample's readings over and over with later stamps, to a topic and afterwards to a file."""

import json
import time
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from threading import Event, Thread

import numpy as np
import pandas as pd
import pyarrow as pa
from speed.recordings import write

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.readings.times import format_time
from nodewake.models.stream.ticks import time_of

KEYS = 4  # Each sensor keeps to one, as behind a data concentrator.
STEP_S, TICKS_AT_ONCE = 0.05, 1000
STAMP = "@stamp"


class Feed:
    """Every sensor reports at every tick, so that no tick has to wait for the wall clock."""

    def __init__(self, sample: Path, tick_s: Fraction, topic: str, ticks_per_s: float) -> None:
        self.tick_s, self.address, self.ticks_per_s = tick_s, KafkaAddress.parse(topic), ticks_per_s
        self.sent, self.lost = 0, set[int]()  # ticks from the first
        rows = pd.read_parquet(sample).astype({"sensor": str}).set_index(["time", "sensor"])
        wide = rows.unstack().ffill().bfill()
        self.first_tick, self._cycle = round(wide.index[0].timestamp() / tick_s), len(wide)
        self._rows = wide.stack(future_stack=True).reset_index().assign(time=STAMP)
        self.sensors = sorted(set(self._rows.sensor))
        records = [{name: it for name, it in row.items() if it == it} for row in self._rows.to_dict("records")]
        ticks = (records[start : start + len(self.sensors)] for start in range(0, len(records), len(self.sensors)))
        self._bodies = [[json.dumps(tick[key::KEYS]) for key in range(KEYS)] for tick in ticks]

    def time_us(self, number: int) -> int:
        return int(time_of(np.array([self.first_tick + number]), self.tick_s)[0])

    def start(self) -> None:
        self._stopping, self._flowing = Event(), Thread(target=self._flow, daemon=True)
        self._flowing.start()

    def stop(self) -> None:
        if not self._flowing.is_alive():
            raise RuntimeError(f"The feed to {self.address} has failed.")
        self._stopping.set()
        self._flowing.join()

    def send(self, ticks: int, lost: bool = False) -> None:
        """At once, while it is stopped."""
        if lost:
            self.lost.update(range(self.sent, self.sent + ticks))
        with closing(TopicWriter(self.address)) as writer:
            self._send(writer, ticks)

    def record(self, path: Path) -> Path:
        """All that was sent and not lost."""
        table, sensors = pa.Table.from_pandas(self._rows, preserve_index=False), len(self.sensors)
        kept = np.setdiff1d(np.arange(self.sent), list(self.lost))

        def part(numbers: np.ndarray) -> pa.Table:
            time_us = time_of(self.first_tick + numbers, self.tick_s).repeat(sensors)
            rows = table.take((numbers[:, None] % self._cycle * sensors + np.arange(sensors)).ravel())
            return rows.set_column(0, "time", pa.array(time_us, pa.timestamp("us", "UTC")))

        return write(map(part, np.array_split(kept, 1 + len(kept) // TICKS_AT_ONCE)), path)

    def _flow(self) -> None:
        """What falls due while the broker is away is sent when it is back."""
        owed, then_s = 0.0, time.monotonic()
        with closing(TopicWriter(self.address, timeout_s=3600)) as writer:
            while not self._stopping.wait(STEP_S * (owed < 1)):
                now_s = time.monotonic()
                owed, then_s = owed + (now_s - then_s) * self.ticks_per_s, now_s
                self._send(writer, ticks := min(int(owed), TICKS_AT_ONCE))
                owed -= ticks

    def _send(self, writer: TopicWriter, ticks: int) -> None:
        for number in range(self.sent, self.sent + ticks):
            stamp, bodies = format_time(self.time_us(number)), self._bodies[number % self._cycle]
            writer.send((str(key), body.replace(STAMP, stamp).encode()) for key, body in enumerate(bodies))
        writer.flush()
        self.sent += ticks
