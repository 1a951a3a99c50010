"""What ten times the readings, sensors or networks costs, in time and in memory."""

import csv
import re
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat
from urllib.request import urlopen

import psutil
import pyarrow.parquet as pq
from harness import Cost, nodewake, parser, print_table

from nodewake.models.forecast.settings import Settings
from speed.broker import Bench, local_kafka, wait_until
from speed.commands import Row, faults_in
from speed.recordings import steady, widened, write
from speed.roads import write_case

ROWS, TICKS, SENSORS, NETWORKS = 400_000, 300, 2000, 10  # each at ×1
FEW_SENSORS, FEW_TICKS, FRAMES = 228, 30, 3000
REQUESTS = 20


def expect(what: str, found: object, right: object) -> None:
    if found != right:
        raise SystemExit(f"{what}: {found}, and not {right}.")


class Feeder:
    """The sample's feeder: steady for any length of time, and then the sample's own faults."""

    def __init__(self, folder: Path) -> None:
        nodewake("sample", folder)
        self.folder, self.sample = folder, pq.read_table(folder / "phasors.parquet")
        self.grid = {"grid": folder / "feeder.json", "sensors": folder / "sensors.csv"}
        self.faults = self._replay(folder / "phasors.parquet")[1]  # which also compiles the inner loops

    def file(self, suffix: str, rows: int, shuffled: bool = False) -> Path:
        return write(chain(steady(self.sample, rows, shuffled), [self.sample]), self.folder / f"long{suffix}")

    def replay(self, suffix: str, rows: int, shuffled: bool = False) -> Cost:
        cost, faults = self._replay(self.file(suffix, rows, shuffled))
        expect("The faults", faults, self.faults)
        return cost

    def feed(self, bench: Bench, rows: int) -> Cost:
        bench.create(f"fed-{rows}")
        return nodewake("feed", self.file(".parquet", rows), "--to", f"{bench.topic(f'fed-{rows}')}?format=arrow")

    def run(self, bench: Bench, endpoints: list[Row], count: int) -> Cost:
        """So many networks share a topic that is already written. A count of 0 means one, with little to read."""
        name, frames, count = f"job-{count}", FRAMES if count else 30, max(count, 1)
        sensors = len(self.sample["sensor"].unique())
        bench.create(name)
        readings = write(steady(self.sample, frames * sensors), self.folder / "steady.parquet")
        nodewake("feed", readings, "--to", f"{bench.topic(name)}?format=arrow")
        networks = [{"name": f"feeder-{n}", "readings": bench.topic(name), **self.grid} for n in range(count)]
        start_s, resident = time.monotonic(), []
        with bench.job(name, *networks) as job:

            def is_done() -> bool:
                time.sleep(0.2)  # since the job has to answer
                resident.append(psutil.Process(job.process.pid).memory_info().rss)
                counts = re.findall(r"^nodewake_snapshots_total\S* (\S+)", get(f"{job.http}/metrics"), re.MULTILINE)
                return sum(map(float, counts)) == count * frames

            wait_until(is_done, job.process)
            cost = Cost(time.monotonic() - start_s, max(resident) / 2**30)
            answers = {f"`/{path}`, ms": answer_ms(f"{job.http}/{path}") for path in ("metrics", "readyz", "healthz")}
            endpoints.append({"Networks": count} | answers)
        return cost

    def _replay(self, readings: Path) -> tuple[Cost, set[str]]:
        options = [f"--{key}={path}" for key, path in self.grid.items()]
        return nodewake("replay", readings, *options, "--out", self.folder / "out"), faults_in(self.folder / "out")


class Roads:
    def __init__(self, folder: Path) -> None:
        self.folder, self._case, self._cost = folder, cache(partial(write_case, folder)), cache(self._measure)

    def cost(self, command: str, suffix: str, sensors: int, ticks: int = 0) -> Cost:
        """CSV is wide, and Parquet long. A size of 0 means a few."""
        return self._cost(command, suffix, sensors or FEW_SENSORS, ticks or FEW_TICKS)

    def _measure(self, command: str, suffix: str, sensors: int, ticks: int) -> Cost:
        model, whole = self._case(sensors, 10 * TICKS if sensors == FEW_SENSORS else FEW_TICKS)
        long, out, horizon = pq.read_table(whole)[: sensors * ticks], self.folder / "out", Settings().horizon
        readings = write(iter([widened(long, sensors) if suffix == ".csv" else long]), self.folder / f"roads{suffix}")
        cost = nodewake(command, readings, "--model", model, "--out", out)
        if command == "replay":
            expect("Forecasts", pq.read_metadata(out / "forecasts.parquet").num_rows, len(long) * horizon)
        else:
            judged = next(csv.DictReader((out / "horizons.csv").read_text().splitlines()))["forecasts"]
            expect("Forecasts judged a tick ahead", int(judged), len(long) - sensors)
        return cost


def get(address: str) -> str:
    with urlopen(f"http://{address}") as answer:
        return answer.read().decode()


def answer_ms(address: str) -> str:
    return f"{1000 * median(repeat(partial(get, address), number=1, repeat=REQUESTS)):.1f}"


def compare(name: str, size: int, unit: str, cost_of: Callable[[int], Cost]) -> Row:
    """A size of 0 asks for the least input, whose time is nearly all start-up."""
    least, small, large = map(cost_of, (0, size, 10 * size))
    beyond_s = small.seconds - least.seconds
    return {
        "What": name,
        "×1": f"{size:,} {unit}",
        "Least input, s": f"{least.seconds:.1f}",
        "×1, s": f"{small.seconds:.1f}",
        "×10, s": f"{large.seconds:.1f}",
        "Ratio": f"{large.seconds / small.seconds:.1f}",
        "Beyond the least, s": f"{beyond_s:.1f} and {large.seconds - least.seconds:.1f}",
        "×1, GiB": f"{small.peak_gib:.2f}",
        "×10, GiB": f"{large.peak_gib:.2f}",
    }


def tenfold(feeder: Feeder, roads: Roads) -> None:
    rows = [
        compare("`replay`, phasors in CSV", ROWS, "rows", partial(feeder.replay, ".csv")),
        compare("`replay`, the same shuffled", ROWS, "rows", partial(feeder.replay, ".csv", shuffled=True)),
        compare("`replay`, phasors in Parquet", ROWS, "rows", partial(feeder.replay, ".parquet")),
        compare("`replay`, roads in wide CSV", TICKS, "ticks", partial(roads.cost, "replay", ".csv", 0)),
        compare("`backtest`, roads in Parquet", TICKS, "ticks", partial(roads.cost, "backtest", ".parquet", 0)),
        compare("`replay`, roads in wide CSV", SENSORS, "sensors", partial(roads.cost, "replay", ".csv")),
        compare("`backtest`, roads in Parquet", SENSORS, "sensors", partial(roads.cost, "backtest", ".parquet")),
    ]
    endpoints: list[Row] = []
    with local_kafka() as bench:
        rows.append(compare("`feed`, Parquet to Arrow", ROWS, "rows", partial(feeder.feed, bench)))
        rows.append(compare("`run`, feeders", NETWORKS, "networks", partial(feeder.run, bench, endpoints)))
    print_table(rows)
    print()
    print_table(endpoints)


def one_big_file(feeder: Feeder, gigabytes: float) -> None:
    rows_per_gigabyte = 1e9 * (ROWS + len(feeder.sample)) / feeder.file(".csv", ROWS).stat().st_size
    table = []
    for rows in (round(share * gigabytes * rows_per_gigabyte) for share in (0.1, 1)):
        cost, size = feeder.replay(".csv", rows), (feeder.folder / "long.csv").stat().st_size
        figures = {"Seconds": f"{cost.seconds:.1f}", "Peak GiB": f"{cost.peak_gib:.2f}"}
        table.append({"CSV of phasors, GB": f"{size / 1e9:.2f}", "Rows": f"{rows + len(feeder.sample):,}"} | figures)
    print_table(table)


def main() -> None:
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--gigabytes", type=float, help="instead, replay a CSV file of this size, and a tenth of it")
    gigabytes = arguments.parse_args().gigabytes
    with TemporaryDirectory() as scratch:
        feeder = Feeder(Path(scratch))
        if gigabytes:
            one_big_file(feeder, gigabytes)
        else:
            tenfold(feeder, Roads(Path(scratch)))


if __name__ == "__main__":
    main()
