"""Files of readings of any length."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

ROWS_AT_ONCE = 2**18
FRAMES_PER_S, NOISE, PAUSE_S = 30, 2e-4, 60


def write(tables: Iterator[pa.Table], path: Path) -> Path:
    """As CSV with ISO 8601 stamps, or as Parquet, by the file's name."""
    if is_csv := path.suffix == ".csv":
        tables = (table.set_column(0, "time", table["time"].cast(pa.string())) for table in tables)
    first, unquoted = next(tables), pyarrow.csv.WriteOptions(quoting_style="none")
    with (
        pyarrow.csv.CSVWriter(path, first.schema, write_options=unquoted)
        if is_csv
        else pq.ParquetWriter(path, first.schema)
    ) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return path


def steady(sample: pa.Table, rows: int, shuffled: bool = False) -> Iterator[pa.Table]:
    """The sample's first frame of phasors over and over with new noise, ending a while before the sample starts."""
    frame, random = sample.filter(pc.equal(sample["time"], sample["time"][0])), np.random.default_rng(0)
    start_us = sample["time"][0].value - (rows // len(frame) // FRAMES_PER_S + PAUSE_S) * 10**6
    order = random.permutation(rows) if shuffled else range(rows)
    for start in range(0, rows, ROWS_AT_ONCE):
        number, sensor = np.divmod(order[start : start + ROWS_AT_ONCE], len(frame))
        columns = {"time": pa.array(start_us + number * 10**6 // FRAMES_PER_S, sample["time"].type)}
        columns["sensor"] = frame["sensor"].take(sensor)
        for name in frame.column_names[2:]:
            value, noise = frame[name].to_numpy()[sensor], NOISE * random.standard_normal(len(sensor), np.float32)
            columns[name] = value + np.degrees(noise) if name.endswith("deg") else value * (1 + noise)
        yield pa.table(columns)


def widened(long: pa.Table, sensors: int) -> pa.Table:
    """From a row for each sensor at each tick, in order."""
    speeds = long["speed"].to_numpy().reshape(-1, sensors).T.copy()
    names = long["sensor"][:sensors].to_pylist()
    return pa.table({"time": long["time"][::sensors], **dict(zip(names, speeds, strict=True))})
