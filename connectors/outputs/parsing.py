"""A job's forecasts and snapshots, read back. Rows of sensors or channels that a layout lacks are passed over."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodewake.connectors.outputs.formats import FORECAST_SCHEMA, TIME
from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.stream.snapshots import Layout, Snapshots
from nodewake.models.stream.ticks import NEVER, tick_of, time_of

_BOUNDS = ("value", "low", "high")


class ForecastMessage(msgspec.Struct, gc=False):
    network: str
    sensor: str
    channel: str
    issued: str
    time: list[str]
    value: list[float | None]
    low: list[float | None]
    high: list[float | None]


def forecast_table(messages: list[ForecastMessage]) -> pa.Table:
    """The rows that the same forecasts have as Arrow."""
    sender = np.arange(len(messages)).repeat([len(message.time) for message in messages])

    def cells(name: str) -> Iterable[Any]:
        return (getattr(message, name) for message in messages)

    columns = {
        name: pa.array(cells(name)).dictionary_encode().take(sender) for name in ("network", "sensor", "channel")
    }
    columns["issued"] = pa.array(cells("issued")).cast(TIME).take(sender)
    columns["time"] = pa.array(chain.from_iterable(cells("time"))).cast(TIME)
    columns |= {name: pa.array(chain.from_iterable(cells(name)), pa.float32()) for name in _BOUNDS}
    return pa.table(columns).select(FORECAST_SCHEMA.names)


def parse_forecasts(table: pa.Table, layout: Layout, tick_s: Fraction, horizon: int) -> Forecasts:
    """NaN where the table has no row. Rows between ticks are from a model of another tick."""
    issued, sensor, channel = _ticks(table["issued"], tick_s), *_cells(table, layout)
    ahead = _ticks(table["time"], tick_s) - issued
    kept = (sensor >= 0) & (channel >= 0) & (issued != NEVER) & (ahead >= 1) & (ahead <= horizon)
    ticks, row = _distinct(issued[kept])
    shape = len(ticks), *layout.shape, horizon
    places = np.ravel_multi_index((row, sensor[kept], channel[kept], ahead[kept] - 1), shape)
    value, low, high = (_spread(table[name].to_numpy()[kept], places, shape, np.nan) for name in _BOUNDS)
    return Forecasts(layout, tick_s, ticks, value, low, high)


def parse_snapshots(table: pa.Table, layout: Layout, tick_s: Fraction) -> Snapshots:
    sensor, channel = _cells(table, layout)
    kept = (sensor >= 0) & (channel >= 0)
    ticks, row = _distinct(_ticks(table["time"], tick_s)[kept])
    shape = len(ticks), *layout.shape
    places = np.ravel_multi_index((row, sensor[kept], channel[kept]), shape)
    value, fresh, age_s = (
        _spread(table[name].to_numpy()[kept], places, shape, absent)
        for name, absent in (("value", np.nan), ("fresh", 0), ("age_s", np.inf))
    )
    return Snapshots(layout, tick_s, ticks, np.zeros(len(ticks), bool), value, fresh > 0, age_s)


def _ticks(times: pa.ChunkedArray, tick_s: Fraction) -> Ints:
    """NEVER for a time that is on none."""
    coded = times.combine_chunks().dictionary_encode()
    time_us = coded.dictionary.cast(pa.int64()).to_numpy()
    tick = tick_of(time_us, tick_s)
    ticks: Ints = np.where(time_of(tick, tick_s) == time_us, tick, NEVER)[coded.indices.to_numpy()]
    return ticks


def _distinct(ticks: Ints) -> tuple[Ints, Ints]:
    """In order, and where each of the given ones is among them."""
    distinct = np.sort(pc.unique(ticks).to_numpy())
    return distinct, distinct.searchsorted(ticks)


def _cells(table: pa.Table, layout: Layout) -> tuple[Ints, Ints]:
    """Each row's sensor and channel, or -1."""

    def among(column: pa.ChunkedArray, names: tuple[str, ...]) -> Ints:
        coded = column.combine_chunks().dictionary_encode()
        found = pc.index_in(coded.dictionary, pa.array(names, pa.string())).fill_null(-1)
        return np.asarray(found.take(coded.indices))

    return among(table["sensor"], layout.sensors), among(table["channel"], layout.channels)


def _spread(values: Floats, places: Ints, shape: tuple[int, ...], absent: float) -> Floats:
    spread = np.full(shape, absent, np.float32)
    spread.ravel()[places] = values
    return spread
