"""What network a recording describes: its sensors, its channels and its tick."""

from collections import Counter
from fractions import Fraction

import duckdb
import numpy as np

from nodewake.connectors.files.recording import RECORDS_PER_BATCH, Recording, distinct
from nodewake.connectors.readings.records import as_numbers, fields_of
from nodewake.models.errors import InputError, suggestion
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.timing import infer_tick

SAMPLED_GAPS = 200_000


def survey_layout(recording: Recording, channel: str | None) -> Layout:
    """Sorted, so that the order of files and rows has no say. Without `channel`, every field of numbers is one."""
    with recording.relation() as records:
        numbers, others = Counter[str](), Counter[str]()
        for batch in records.to_arrow_reader(RECORDS_PER_BATCH):
            for name in fields_of(records.columns):
                values = as_numbers(batch[name], name)
                numbers[name] += int(np.isfinite(values).sum())
                others[name] += int(np.isinf(values).sum())
        sensors = distinct(records, "sensor")
    channels = sorted(name for name in numbers if numbers[name] > others[name])
    if not channels:
        raise InputError(f"{recording.name} has no column of numbers.")
    if channel and channel.lower() not in map(str.lower, channels):
        raise InputError(f"{recording.name} has no column of numbers named {channel}.{suggestion(channel, channels)}")
    return Layout(tuple(sensors), (channel,) if channel else tuple(channels))


def survey_tick(recording: Recording) -> Fraction:
    with recording.relation() as records:
        gaps_us = _sample_gaps(records).fetchnumpy()["gap"]
    if len(gaps_us) == 0:
        raise InputError(f"No sensor in {recording.name} has readings at two different times.")
    return infer_tick(np.asarray(gaps_us))


def _sample_gaps(records: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    gaps = records.select("sensor, time, time - lag(time) OVER (PARTITION BY sensor ORDER BY time) AS gap")
    return gaps.filter("gap > 0").order("hash(sensor, time)").limit(SAMPLED_GAPS)
