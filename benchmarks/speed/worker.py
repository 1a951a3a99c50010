"""Many networks that share a model, through the whole pipeline on one device, beside the stock model in its place."""

import logging
import time
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import parser, print_table

from nodewake.connectors.forecast.device import choose_device, describe_device
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.connectors.outputs.sinks import Callback
from nodewake.connectors.readings import ipc
from nodewake.connectors.readings.messages import Message
from nodewake.connectors.readings.sources import Delivery, Position, Source
from nodewake.models.forecast.worker import Worker
from nodewake.models.stream.readings import Progress
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.engine.runner import EmbeddedRunner
from nodewake.pipelines.monitor import Sinks, monitor
from nodewake.pipelines.networks import ForecastModel, Models, Network
from speed.roads import write_case
from speed.stock import StockEnsemble

WARM_UP_TICKS = 8
SKIPPED_SHARE = 0.2  # of each network's ticks, so that their gaps differ
MAX_DIFFERENCE_MPH = 0.1


class StockModel(ForecastModel):
    def worker(self, networks: int) -> Worker:
        return Worker(self.load(), StockEnsemble(self.load().members, super().worker(networks).ensemble.lanes))


@dataclass
class Ticks(Source):
    """Each delivery has an Arrow batch from each network that reports at one tick."""

    batches: list[list[Message]]
    name = "ticks"

    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        for number, messages in enumerate(self.batches):
            yield Delivery(Progress(time.time(), ordered=True), messages), {0: number}

    def place(self, partition: int, offset: int) -> str:
        return f"message {offset}"


def batches(readings: Path, sensors: int, names: list[str]) -> list[list[Message]]:
    random = np.random.default_rng(0)
    return [
        [
            Message(0, number * len(names) + index, body)
            for index, name in enumerate(names)
            if random.random() > SKIPPED_SHARE
            for body in ipc.write(pa.table(tick).append_column("network", pa.repeat(name, sensors)), 2**30)
        ]
        for number, tick in enumerate(pq.read_table(readings).combine_chunks().to_batches(sensors))
    ]


def run(model: ForecastModel, source: Ticks, names: list[str]) -> tuple[float, np.ndarray]:
    """Snapshots a second after the warm-up, and all the forecasts."""
    values, issued_s = defaultdict(list), []

    def keep(output: NetworkForecasts) -> None:
        values[output.network].append(output.forecasts.value)
        issued_s.extend([time.perf_counter()] * len(output.forecasts.issued))

    networks = [Network.of(name, source, Models(model), TimingSettings()) for name in names]
    monitor(networks, Sinks(forecasts=[Callback(keep)]), EmbeddedRunner())
    timed = issued_s[WARM_UP_TICKS * len(names) :]
    return (len(timed) - 1) / (timed[-1] - timed[0]), np.concatenate([part for name in names for part in values[name]])


def main() -> None:
    options = parser(__doc__, data=False)
    options.add_argument("--device", default="auto")
    options.add_argument("--sensors", type=int, default=228)
    options.add_argument("--networks", type=int, help="by default 256 on a GPU, and 32 on a CPU")
    options.add_argument("--ticks", type=int, default=60)
    arguments = options.parse_args()
    logging.disable(logging.WARNING)  # Beam remarks on every type hint that it cannot use.
    device = choose_device(arguments.device)
    names = [f"roads-{number}" for number in range(arguments.networks or (256 if device.type == "cuda" else 32))]
    with TemporaryDirectory() as scratch:
        folder, readings = write_case(Path(scratch), arguments.sensors, arguments.ticks)
        source = Ticks(batches(readings, arguments.sensors, names))
        (ours, found), (stock, expected) = (
            run(kind(folder, arguments.device), source, names) for kind in (ForecastModel, StockModel)
        )
    if not (difference := np.abs(found - expected).mean()) < MAX_DIFFERENCE_MPH:
        raise SystemExit(f"The forecasts differ from the stock model's by {difference:.3f} mph.")
    row = {"device": describe_device(device), "networks": f"{len(names)} of {arguments.sensors:,} sensors"}
    rates = {"Nodewake": f"{ours:,.0f} snapshots/s", "with the stock model": f"{stock:,.0f} snapshots/s"}
    print_table([row | rates | {"ratio": f"{ours / stock:.1f}×", "forecasts differ by": f"{difference:.3f} mph"}])


if __name__ == "__main__":
    main()
