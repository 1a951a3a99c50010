"""From a source's deliveries to each network's readings, with a reject for all that is not one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from nodewake.connectors.readings.messages import Message, decode
from nodewake.connectors.readings.records import OFFSET, PARTITION, Records, Sent, to_dicts, to_json
from nodewake.connectors.readings.rejects import Code, Reject, Unusable
from nodewake.connectors.readings.routing import Router
from nodewake.connectors.readings.sources import Delivery, Source
from nodewake.models.stream.builder import Refused
from nodewake.models.stream.readings import Readings
from nodewake.models.stream.snapshots import Layout


class Decoder:
    def __init__(self, source: Source, layouts: Mapping[str, Layout], zone: str | None) -> None:
        self.source, self.router, self.zone = source, Router(layouts), zone

    def decode(self, delivery: Delivery) -> tuple[dict[str, Readings], list[Reject]]:
        network = self.router.sole_network
        rejects = [replace(reject, network=network) for reject in delivery.rejects]

        def refuse_message(message: Message, cause: Unusable, raw: str) -> None:
            place = self.source.place(message.partition, message.offset)
            rejects.append(Reject(network, cause.code, cause.reason, place, raw))

        def refuse_records(records: Records, network: str | None, code: Code, reason: str) -> None:
            rejects.extend(_rejects(self.source, records.table(), network, code, reason, records.sent))

        batches = [*map(Records.from_table, delivery.records), *decode(delivery.messages, self.zone, refuse_message)]
        return self.router.route(batches, delivery.progress.clock_s, refuse_records), rejects


def explain(refused: Refused, network: str, layout: Layout, source: Source) -> list[Reject]:
    """Rejects for the readings that no snapshot could take."""
    late = "It arrived after its tick had closed. If that is usual, raise lateness_s."
    conflict = "Another reading of {sensor} has the same time and a different value."
    return [
        *_rejects(source, _records(refused.late, layout), network, "late", late),
        *_rejects(source, _records(refused.conflicts, layout), network, "conflict", conflict),
    ]


def _records(readings: Readings, layout: Layout) -> pa.Table:
    sensors = pa.array([layout.sensors[sensor] for sensor in readings.sensor.tolist()], pa.string())
    columns = {"sensor": sensors, "time": readings.time_us, PARTITION: readings.partition, OFFSET: readings.offset}
    return pa.table(columns | dict(zip(layout.channels, readings.value.T, strict=True)))


def _rejects(
    source: Source, records: pa.Table, network: str | None, code: Code, reason: str, sent: Sent | None = None
) -> Iterator[Reject]:
    if len(records) == 0:
        return
    places = map(source.place, records[PARTITION].to_pylist(), records[OFFSET].to_pylist())
    for place, record in zip(places, to_dicts(records, sent), strict=True):
        text = reason.replace("{sensor}", record["sensor"]).replace("{network}", str(record.get("network")))
        yield Reject(network, code, text, place, to_json(record))
