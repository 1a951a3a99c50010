"""Alerts, forecasts and rejects as other programs receive them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product

import msgspec
import numpy as np
import pyarrow as pa

from nodewake.connectors.readings.records import shortest
from nodewake.connectors.readings.rejects import Reject
from nodewake.connectors.readings.times import format_time
from nodewake.models.alerts import Alert, FaultAlert
from nodewake.models.arrays import Ints
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.stream.ticks import time_of

SCHEMA_VERSION = 1
_TIME, _NAME = pa.timestamp("us", "UTC"), pa.dictionary(pa.int32(), pa.string())
FORECAST_SCHEMA = pa.schema(
    {"network": _NAME, "sensor": _NAME, "issued": _TIME, "time": _TIME, "channel": _NAME}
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
        time, sensor, channel, ahead = np.indices(forecasts.value.shape, np.int32).reshape(4, -1)
        columns = [
            pa.DictionaryArray.from_arrays(np.zeros_like(time), [self.network]),
            pa.DictionaryArray.from_arrays(sensor, forecasts.layout.sensors),
            times_us[time, 0],
            times_us[time, ahead + 1],
            pa.DictionaryArray.from_arrays(channel, forecasts.layout.channels),
            *(values.ravel() for values in (forecasts.value, forecasts.low, forecasts.high)),
        ]
        about = {"schema_version": str(SCHEMA_VERSION), "model": self.model}
        return pa.table(columns, schema=FORECAST_SCHEMA.with_metadata(about))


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
    found = asdict(subject)
    onset = format_time(found.pop("onset_us"))
    place = [found["sensor"]] if "sensor" in found else []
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
    forecasts, layout = output.forecasts, output.forecasts.layout
    for row, times_us in enumerate(output.times_us.tolist()):
        issued, *times = map(format_time, times_us)
        bands = np.stack([forecasts.value[row], forecasts.low[row], forecasts.high[row]], axis=2)
        series = shortest(pa.array(bands.ravel())).to_numpy().reshape(-1, 3, len(times)).tolist()
        for (sensor, channel), (value, low, high) in zip(product(layout.sensors, layout.channels), series, strict=True):
            message = {
                "network": output.network,
                "sensor": sensor,
                "channel": channel,
                "issued": issued,
                "time": times,
                "value": value,
                "low": low,
                "high": high,
                "model": output.model,
                "schema_version": SCHEMA_VERSION,
            }
            yield f"{output.network}/{sensor}", msgspec.json.encode(message)
