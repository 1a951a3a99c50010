"""What network a recording describes: its sensors, its channels and its tick."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodewake.connectors.files.recording import Recording
from nodewake.connectors.readings.columns import as_numbers
from nodewake.connectors.readings.records import fields_of
from nodewake.models.arrays import Ints
from nodewake.models.errors import InputError, suggestion
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.ticks import NEVER
from nodewake.models.stream.timing import infer_tick

SAMPLED_GAPS = 200_000
ODD_MULTIPLIER = 0x4F1BBCDCBFA53E0B  # 2**63 over the golden ratio


def survey_layout(recording: Recording, channel: str | None) -> Layout:
    """Sorted, so that the order of files and rows has no say. Without `channel`, every field of numbers is one."""
    numbers, others, sensors = Counter[str](), Counter[str](), pa.array([], pa.string())
    for records in chain.from_iterable(recording.batches()):
        sensors = _with_new(sensors, records["sensor"])
        for name in fields_of(records.column_names):
            values = as_numbers(records[name], name)
            numbers[name] += int(np.isfinite(values).sum())
            others[name] += int(np.isinf(values).sum())
    channels = sorted(name for name in numbers if numbers[name] > others[name])
    if not channels:
        raise InputError(f"{recording.name} has no column of numbers.")
    if channel and channel.lower() not in map(str.lower, channels):
        raise InputError(f"{recording.name} has no column of numbers named {channel}.{suggestion(channel, channels)}")
    return Layout(tuple(sorted(sensors.to_pylist())), (channel,) if channel else tuple(channels))


def survey_tick(recording: Recording) -> Fraction:
    """From the gaps of the lowest lots, a fair sample in which the order of files and rows has no say."""
    gaps_us = lots = np.empty(0, np.int64)
    highest = np.iinfo(np.int64).max
    for new_us, new_lots in _gaps(recording):
        drawn = new_lots < highest
        gaps_us, lots = np.append(gaps_us, new_us[drawn]), np.append(lots, new_lots[drawn])
        if len(lots) > 2 * SAMPLED_GAPS:
            highest = np.partition(lots, SAMPLED_GAPS)[SAMPLED_GAPS]
            gaps_us, lots = gaps_us[lots <= highest], lots[lots <= highest]
    if len(gaps_us) == 0:
        raise InputError(f"No sensor in {recording.name} has readings at two different times.")
    return infer_tick(gaps_us[np.argsort(lots)[:SAMPLED_GAPS]])


def _gaps(recording: Recording) -> Iterator[tuple[Ints, Ints]]:
    """The times between each sensor's successive stamps, each with a lot: a hash of its sensor and its end."""
    known = pa.array([], pa.string())
    last_us = hashes = np.empty(0, np.int64)  # [known sensor]
    for tables in recording.batches():
        records = pa.concat_tables(table.select(["sensor", "time"]) for table in tables)
        known = _with_new(known, records["sensor"])
        new = np.array([crc32(name.encode()) for name in known[len(hashes) :].to_pylist()], np.int64)
        hashes, last_us = np.append(hashes, new), np.append(last_us, np.full(len(new), NEVER))

        sensor, time_us = pc.index_in(records["sensor"], known).to_numpy(), records["time"].to_numpy()
        order = np.lexsort((time_us, sensor))
        sensor, time_us = sensor[order], time_us[order]
        before_us = np.where(np.diff(sensor, prepend=-1) == 0, np.roll(time_us, 1), last_us[sensor])
        np.maximum.at(last_us, sensor, time_us)
        kept = (before_us != NEVER) & (before_us < time_us)
        yield (time_us - before_us)[kept], _mixed(_mixed(time_us) + hashes[sensor])[kept]


def _with_new(known: pa.Array, names: pa.ChunkedArray) -> pa.Array:
    """The known names keep their places."""
    return pa.concat_arrays([known, pc.unique(names.filter(pc.invert(pc.is_in(names, known))))])


def _mixed(numbers: Ints) -> Ints:
    """Multiplication carries each bit upwards, and the shift brings the high ones down again."""
    product = numbers * ODD_MULTIPLIER
    return (product ^ (product >> 32)) * ODD_MULTIPLIER
