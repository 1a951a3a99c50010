import json
from fractions import Fraction

import msgspec
import numpy as np
import pyarrow as pa

from nodewake.connectors.outputs.formats import NetworkForecasts, json_messages
from nodewake.connectors.readings import ipc
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.stream.snapshots import Layout


def forecasts_of(bands, sensors):
    """From [3, time, sensor, channel, horizon], issued every five minutes from the epoch."""
    layout = Layout(sensors, ("speed", "flow"))
    return NetworkForecasts("roads", "abc", Forecasts(layout, Fraction(300), np.arange(bands.shape[1]), *bands))


def test_a_message_holds_one_sensor_and_channel():
    bands = np.arange(48, dtype=np.float32).reshape(3, 2, 2, 2, 2) + np.float32(0.1)
    messages = list(json_messages(forecasts_of(bands, ("a", 'Süd "1%b"'))))
    assert [key for key, _ in messages] == ["roads/a", "roads/a", 'roads/Süd "1%b"', 'roads/Süd "1%b"'] * 2
    assert json.loads(messages[6][1]) == {
        "network": "roads",
        "sensor": 'Süd "1%b"',
        "channel": "speed",
        "issued": "1970-01-01T00:05:00.000000Z",
        "time": ["1970-01-01T00:10:00.000000Z", "1970-01-01T00:15:00.000000Z"],
        "value": [12.1, 13.1],
        "low": [28.1, 29.1],
        "high": [44.1, 45.1],
        "model": "abc",
        "schema_version": 1,
    }


def test_numbers_of_any_size_are_the_shortest_json_floats_that_mean_them():
    random = np.random.default_rng(0)
    values = (random.normal(size=600) * 10.0 ** random.integers(-12, 25, 600)).astype(np.float32)
    values[:6] = 0, -0.0, 41, 1e-6, np.nan, np.inf
    bands = np.broadcast_to(values, (3, 1, 1, 2, len(values)))
    _, body = next(json_messages(forecasts_of(bands, ("a",))))
    assert b'"low":%b,' % msgspec.json.encode([float(str(value)) for value in values]) in body


def test_arrow_messages_hold_the_rows_in_order_and_name_only_their_own_sensors():
    sensors = tuple(f"a rather long name for detector {number}" for number in range(500))
    table = forecasts_of(np.random.default_rng(0).random((3, 2, 500, 2, 3), np.float32), sensors).table()
    bodies = list(ipc.write(table, 10_000))  # less than the names alone take
    parts = [pa.ipc.open_stream(body).read_all() for body in bodies]
    assert max(map(len, bodies)) < 10_000
    assert sum(map(len, bodies)) < 1.5 * table.nbytes
    assert pa.concat_tables(parts).to_pylist() == table.to_pylist()
    assert parts[-1].schema.equals(table.schema, check_metadata=True)
