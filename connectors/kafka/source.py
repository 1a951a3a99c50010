"""A topic as a source of readings."""

from collections.abc import Generator

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.clients import cluster_id
from nodewake.connectors.kafka.cluster import reading_into
from nodewake.connectors.kafka.inbox import Inbox
from nodewake.connectors.readings.sources import Delivery, Position, Source


class KafkaSource(Source):
    def __init__(self, address: KafkaAddress) -> None:
        self.address, self.name = address, str(address)

    def identify(self) -> str:
        return f"{cluster_id(self.address.servers)}/{self.address.topic}"

    def place(self, partition: int, offset: int) -> str:
        return f"topic {self.address.topic}, partition {partition}, offset {offset}"

    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        inbox = Inbox(self.address, dict(start))
        with reading_into(inbox) as reader:
            while True:
                yield reader.take(inbox)
