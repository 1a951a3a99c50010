"""What the benchmarks share: the data folder, the installed command, and a table of results."""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

NODEWAKE = Path(sys.executable).with_name("nodewake")
MASTERS = {"ieee123": "IEEE123Master.dss", "ieee34": "ieee34Mod1.dss", "ieee8500": "Master.dss"}


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=lambda text: Path(text).resolve(), required=True, help="see docs/benchmarks.md")
    return parser


def nodewake(*arguments: object) -> float:
    """Runs a command, and returns its seconds."""
    start = time.monotonic()
    subprocess.run([NODEWAKE, *map(str, arguments)], check=True, stdout=sys.stderr)
    return time.monotonic() - start


def grid_files(data: Path, recording: str) -> tuple[Path, Path]:
    """The master file and the sensors behind a set of fault recordings."""
    feeder = recording.partition("-")[0]
    return data / "feeders" / feeder / MASTERS[feeder], data / "feeders" / feeder / "sensors.csv"


def print_table(rows: Sequence[dict[str, object]]) -> None:
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print(f"| {' | '.join(map(str, cells))} |")
