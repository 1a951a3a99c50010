"""No alert may wait for numba. Each replay has a process of its own, where no other test has loaded anything."""

import subprocess
import sys

REPLAY = """
import sys
from pathlib import Path

from numba.core import event

from nodewake.connectors.files.recording import Recording
from nodewake.models.stream.timing import TimingSettings
from nodewake.pipelines.jobs.replay import replay
from nodewake.pipelines.networks import Models

readings, out, model, grid, sensors = (Path(text) if text else None for text in sys.argv[1:])
compiling, read = event.RecordingListener(), Recording.read


def read_and_listen(recording, start):
    event.register("numba:compiler_lock", compiling)  # It is also held to load from the cache.
    yield from read(recording, start)


Recording.read = read_and_listen
totals = replay([readings], Models.of(model, grid and str(grid), sensors), out, TimingSettings())
print(totals.alerts + totals.forecasts > 0, len(compiling.buffer))
"""


def replayed(*arguments):
    return subprocess.run([sys.executable, "-c", REPLAY, *arguments], capture_output=True, text=True, check=True).stdout


def test_a_grid_compiles_nothing_once_it_reads(sample, tmp_path):
    grid = sample / "feeder.json", sample / "sensors.csv"
    assert replayed(sample / "phasors.parquet", tmp_path / "out", "", *grid) == "True 0\n"


def test_a_road_network_compiles_nothing_once_it_reads(sample, model, tmp_path):
    assert replayed(sample / "live.parquet", tmp_path / "out", model, "", "") == "True 0\n"
