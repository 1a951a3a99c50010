"""What the benchmarks share: the data folder, the installed command, and a table of results."""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

NODEWAKE = Path(sys.executable).with_name("nodewake")
MASTERS = {"ieee123": "IEEE123Master.dss", "ieee34": "ieee34Mod1.dss", "ieee8500": "Master.dss"}


class Cost(NamedTuple):
    seconds: float
    peak_gib: float  # resident in all its processes together


def parser(description: str | None, data: bool = True, required: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument(
            "--data", type=lambda text: Path(text).resolve(), required=required, help="see docs/benchmarks.md"
        )
    return parser


def nodewake(*arguments: object) -> Cost:
    """Runs a command."""
    start_s, peak = time.monotonic(), 0
    process = psutil.Popen([NODEWAKE, *map(str, arguments)], stdout=sys.stderr)
    while True:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
        with suppress(psutil.TimeoutExpired):
            if status := process.wait(0.25):
                raise subprocess.CalledProcessError(status, process.args)
            return Cost(time.monotonic() - start_s, peak / 2**30)


def grid_files(data: Path, recording: str) -> tuple[Path, Path]:
    """The master file and the sensors behind a set of fault recordings."""
    feeder = recording.partition("-")[0]
    return data / "feeders" / feeder / MASTERS[feeder], data / "feeders" / feeder / "sensors.csv"


def print_table(rows: Sequence[dict[str, object]]) -> None:
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print(f"| {' | '.join(map(str, cells))} |")
