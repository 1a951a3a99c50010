"""Road readings to forecasts with Quix Streams and the stock model. `speed.forecast_stream` starts it.

It does less than `nodewake run`: it checks no reading, watches no sensor's health, finds no incidents, and does not
save the model's state.
"""

import math
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import torch
from harness import parser
from quixstreams import Application
from quixstreams.dataframe.windows import Collect
from quixstreams.models.serializers import JSONSerializer

from nodewake.connectors.forecast.folder import load_watch
from nodewake.connectors.outputs.formats import NetworkForecasts
from nodewake.connectors.readings import ipc
from nodewake.connectors.readings.times import format_time
from nodewake.models.stream.snapshots import Snapshots
from speed.stock import StockForecaster

NETWORK = "roads"
MAX_MESSAGE_BYTES = 900_000


class Model:
    """Holds each sensor's last value, and forecasts. Readings are on their ticks, in order, and of one channel."""

    def __init__(self, folder: Path) -> None:
        forecaster = load_watch(folder, torch.device("cpu")).forecaster
        self.stock, self.id = StockForecaster(forecaster), forecaster.id
        self.layout, self.tick_s = forecaster.layout, forecaster.tick_s
        self.value, self.heard_tick = (
            np.full(self.layout.shape, np.nan, np.float32),
            np.full(self.layout.shape, -np.inf),
        )

    def forecast(self, tick: np.ndarray, sensor: np.ndarray, reading: np.ndarray) -> NetworkForecasts:
        ticks, row = np.unique(tick, return_inverse=True)
        restart = (ticks == ticks[0]) & np.isinf(self.heard_tick).all()
        value = np.full((len(ticks), *self.layout.shape), np.nan, np.float32)
        value[row, sensor, 0] = reading
        fresh, age_s = ~np.isnan(value), np.empty_like(value)
        for row, now in enumerate(ticks):
            value[row] = self.value = np.where(fresh[row], value[row], self.value)
            self.heard_tick[fresh[row]] = now
            age_s[row] = (now - self.heard_tick) * float(self.tick_s)
        snapshots = Snapshots(self.layout, self.tick_s, ticks, restart, value, fresh, age_s)
        return NetworkForecasts(NETWORK, self.id, self.stock.forecast(snapshots))


def windows(app: Application, model: Model, source: str, target: str) -> None:
    """As the docs have it: event time from the payload, `group_by`, and a tumbling window with `Collect`."""
    tick_ms, (channel,) = int(model.tick_s * 1000), model.layout.channels

    def event_time_ms(reading: dict[str, Any], *_: object) -> int:
        return math.floor(datetime.fromisoformat(reading["time"]).timestamp() * 1000)

    def forecast(window: dict[str, Any]) -> Iterator[dict[str, Any]]:
        sensor, reading = map(np.array, zip(*window["readings"], strict=True))
        output = model.forecast(np.full(len(sensor), window["start"] // tick_ms), sensor, reading)
        (issued, *times), found = map(format_time, output.times_us[0].tolist()), output.forecasts
        shared = {"network": NETWORK, "channel": channel, "issued": issued, "time": times}
        shared |= {"model": model.id, "schema_version": 1}
        bands = (np.ascontiguousarray(band[0, :, 0]) for band in (found.value, found.low, found.high))
        for name, value, low, high in zip(model.layout.sensors, *bands, strict=True):
            yield {"sensor": name, "value": value, "low": low, "high": high, **shared}

    serializer = JSONSerializer(dumps=partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY))
    (
        app.dataframe(app.topic(source, value_deserializer="json", timestamp_extractor=event_time_ms))
        .group_by(lambda _: NETWORK, name="network")
        .apply(lambda reading: (model.layout.sensor_index[reading["sensor"]], reading[channel]))
        .tumbling_window(tick_ms)
        .agg(readings=Collect())
        .final()
        .apply(forecast, expand=True)
        .to_topic(app.topic(target, value_serializer=serializer), key=lambda it: f"{NETWORK}/{it['sensor']}")
    )


def batches(app: Application, model: Model, source: str, target: str) -> None:
    """At its best: no window or state store, all the ticks of a message in one call, and Nodewake's Arrow writer."""
    tick_us, (channel,), sensors = int(model.tick_s * 10**6), model.layout.channels, pa.array(model.layout.sensors)
    waiting = [np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)]  # those of the newest tick

    def forecast(body: bytes) -> Iterator[bytes]:
        table = pa.ipc.open_stream(body).read_all()
        new = (
            table["time"].cast(pa.int64()).to_numpy() // tick_us,
            pc.index_in(table["sensor"], sensors),
            table[channel],
        )
        columns = [np.concatenate(parts) for parts in zip(waiting, new, strict=True)]
        closed = columns[0] < columns[0][-1]
        waiting[:] = (column[~closed] for column in columns)
        if closed.any():
            yield from ipc.write(model.forecast(*(column[closed] for column in columns)).table(), MAX_MESSAGE_BYTES)

    (
        app.dataframe(app.topic(source, value_deserializer="bytes"))
        .apply(forecast, expand=True)
        .to_topic(app.topic(target, value_serializer="bytes"), key=lambda _: NETWORK)
    )


def main() -> None:
    options = parser(__doc__, data=False)
    options.add_argument("format", choices=["json", "arrow"])
    for name in ("servers", "source", "target"):
        options.add_argument(name)
    for name in ("model", "state"):
        options.add_argument(name, type=Path)
    arguments = options.parse_args()
    app = Application(
        arguments.servers,
        consumer_group=arguments.target,
        auto_offset_reset="earliest",
        state_dir=arguments.state,
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        producer_extra_config={"linger.ms": 20},
        loglevel="WARNING",
    )
    build = windows if arguments.format == "json" else batches
    build(app, Model(arguments.model), arguments.source, arguments.target)
    app.run()


if __name__ == "__main__":
    main()
