"""Alerts, forecasts and rejects as other programs receive them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache
from itertools import product
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nodewake.connectors.readings.records import shortest
from nodewake.connectors.readings.rejects import Reject
from nodewake.connectors.readings.times import format_time
from nodewake.models.alerts import Alert, FaultAlert
from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.stream.snapshots import Layout
from nodewake.models.stream.ticks import time_of

SCHEMA_VERSION = 1
TIME, NAME = pa.timestamp("us", "UTC"), pa.dictionary(pa.int32(), pa.string())
FORECAST_SCHEMA = pa.schema(
    {"network": NAME, "sensor": NAME, "issued": TIME, "time": TIME, "channel": NAME}
    | dict.fromkeys(("value", "low", "high"), pa.float32())
)


@dataclass(frozen=True)
class NetworkForecasts:
    network: str
    model: str
    forecasts: Forecasts

    @property
    def times_us(self) -> Ints:  # [time, horizon + 1], each starting with the time of issue
        ahead = np.arange(self.forecasts.value.shape[-1] + 1)
        return time_of(self.forecasts.issued[:, None] + ahead, self.forecasts.tick_s)

    def table(self) -> pa.Table:
        forecasts, times_us = self.forecasts, self.times_us

        def cells(values: NDArray[Any]) -> NDArray[Any]:
            return np.broadcast_to(values, forecasts.value.shape).ravel()

        def names(along_axis: tuple[str, ...], *shape: int) -> pa.Array:
            return as_names(cells(np.arange(len(along_axis), dtype=np.int32).reshape(shape)), along_axis)

        columns = [
            names((self.network,), 1),
            names(forecasts.layout.sensors, -1, 1, 1),
            cells(times_us[:, None, None, :1]),
            cells(times_us[:, None, None, 1:]),
            names(forecasts.layout.channels, -1, 1),
            *(values.ravel() for values in (forecasts.value, forecasts.low, forecasts.high)),
        ]
        about = {"schema_version": str(SCHEMA_VERSION), "model": self.model}
        return pa.table(columns, schema=FORECAST_SCHEMA.with_metadata(about))


def as_names(index: Ints, names: tuple[str, ...]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(index.astype(np.int32, copy=False), pa.array(names, pa.string()), safe=False)


Output = Alert | NetworkForecasts | list[Reject]


def json_messages(output: Output) -> Iterator[tuple[str | None, bytes]]:
    """Keys and bodies."""
    if isinstance(output, Alert):
        message = _alert_message(output)
        yield str(message["id"]), msgspec.json.encode(message)
    elif isinstance(output, NetworkForecasts):
        yield from _forecast_messages(output)
    else:
        yield from ((reject.network, msgspec.json.encode(reject)) for reject in output)


def _alert_message(alert: Alert) -> dict[str, object]:
    subject = alert.fault if isinstance(alert, FaultAlert) else alert.finding
    found = {field.name: getattr(subject, field.name) for field in fields(subject)}
    onset = format_time(found.pop("onset_us"))
    place = [found[name] for name in ("sensor", "part") if name in found]
    return {
        "id": "/".join([alert.network, alert.kind, *place, onset]),
        "revision": alert.revision,
        "kind": alert.kind,
        "status": alert.status,
        "network": alert.network,
        "time": onset,
        "summary": subject.summary,
        **found,
        "model": alert.model,
        "schema_version": SCHEMA_VERSION,
    }


def _forecast_messages(output: NetworkForecasts) -> Iterator[tuple[str, bytes]]:
    """Pasted together from parts, most of which the messages of a tick or of a sensor share."""
    forecasts = output.forecasts
    keys, subjects = _subjects(output.network, forecasts.layout)
    origin = _members(model=output.model, schema_version=SCHEMA_VERSION)
    for row, times_us in enumerate(output.times_us.tolist()):
        issued, *times = map(format_time, times_us)
        when = _members(issued=issued, time=times)
        series = iter(_printed(np.stack([forecasts.value[row], forecasts.low[row], forecasts.high[row]], axis=2)))
        for key, subject, value, low, high in zip(keys, subjects, series, series, series, strict=True):
            yield key, b'{%b,%b,"value":[%b],"low":[%b],"high":[%b],%b}' % (subject, when, value, low, high, origin)


@cache
def _subjects(network: str, layout: Layout) -> tuple[list[str], list[bytes]]:
    """For each sensor and channel, its key and the start of its messages."""
    pairs = list(product(layout.sensors, layout.channels))
    keys = [f"{network}/{sensor}" for sensor, _ in pairs]
    return keys, [_members(network=network, sensor=sensor, channel=channel) for sensor, channel in pairs]


def _members(**members: object) -> bytes:
    return msgspec.json.encode(members)[1:-1]


def _printed(values: Floats) -> list[bytes]:
    """Each series along the last axis, as JSON numbers with commas between."""
    flat = values.ravel()
    text = pa.array(flat).cast(pa.string())
    # Arrow writes 41.0 as 41, NaN as nan, and the very small in its own way.
    odd = ~(np.abs(flat) > 1e-4) | (flat == np.rint(flat))
    if odd.any():
        as_json = msgspec.json.encode(shortest(pa.array(flat[odd])).to_pylist())
        text = pc.replace_with_mask(text, pa.array(odd), pa.array(as_json[1:-1].split(b","), pa.string()))
    series = pa.ListArray.from_arrays(np.arange(0, len(flat) + 1, values.shape[-1], dtype=np.int32), text)
    joined: list[bytes] = pc.binary_join(series, ",").view(pa.binary()).to_pylist()
    return joined
