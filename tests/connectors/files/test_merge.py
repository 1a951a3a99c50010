import numpy as np
import pyarrow as pa
import pytest

from nodewake.connectors.files import merge
from nodewake.connectors.files.merge import SortedRuns, interleaved
from nodewake.connectors.readings.records import OFFSET, PARTITION


def set_sizes(monkeypatch, run, piece, batch):
    for name, size in {"RUN": run, "PIECE": piece, "BATCH": batch}.items():
        monkeypatch.setattr(merge, f"RECORDS_PER_{name}", size)


def tables(times, file=0, field="speed", rows=16):
    for start in range(0, len(times), rows):
        line = np.arange(start, min(start + rows, len(times)))
        yield pa.table({"time": times[line], PARTITION: np.full(len(line), file), OFFSET: line, field: line * 0.5})


@pytest.mark.parametrize("sizes", [(1, 1, 1), (40, 3, 20), (100, 64, 7), (10**6, 10**3, 10**4)])
def test_records_come_out_by_time_file_and_line_in_their_own_shapes(tmp_path, monkeypatch, sizes):
    set_sizes(monkeypatch, *sizes)
    times = np.random.default_rng(0).integers(-20, 50, (3, 150))
    files = [(np.sort(times[0]), 0, "speed"), (times[1], 1, "flow"), (times[2], 2, "speed")]
    given = [table for file in files for table in tables(*file)]
    runs = SortedRuns.write(given, tmp_path / "runs")
    merged = [row for batch in runs.merged() for table in interleaved(batch) for row in table.to_pylist()]
    assert merged == sorted((row for table in given for row in table.to_pylist()), key=lambda row: [*row.values()])
    assert runs.size == 450


@pytest.mark.parametrize("shuffled", [False, True])
def test_merging_holds_a_small_part_of_the_records(tmp_path, monkeypatch, shuffled):
    set_sizes(monkeypatch, 2**14, 2**7, 2**10)
    times = np.random.default_rng(0).permutation(2**18) if shuffled else np.arange(2**18)
    runs = SortedRuns.write(tables(times, rows=2**12), tmp_path / "runs")
    before = pa.total_allocated_bytes()
    most = max(pa.total_allocated_bytes() for _ in runs.merged())
    assert most - before < 0.05 * 4 * times.nbytes
