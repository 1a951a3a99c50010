"""A topic as a source of readings."""

import time
from collections.abc import Generator

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.clients import connect
from nodewake.connectors.kafka.cluster import reading_into
from nodewake.connectors.kafka.inbox import Inbox
from nodewake.connectors.readings.sources import Delivery, Position, Source

MIN_ALLOWANCE_BYTES = 2**18
WORK_S = 0.5  # that a delivery should make
HEADROOM = 4  # over the last delivery, so that a live topic is not squeezed along with a backlog beside it


class KafkaSource(Source):
    is_live = True

    def __init__(self, address: KafkaAddress) -> None:
        self.address, self.name = address, str(address)

    def identify(self) -> str:
        _, cluster_id = connect(self.address.cluster)
        return f"{cluster_id}/{self.address.topic}"

    def place(self, partition: int, offset: int) -> str:
        return f"topic {self.address.topic}, partition {partition}, offset {offset}"

    def read(self, start: Position) -> Generator[tuple[Delivery, Position]]:
        """Large deliveries cost least, but other topics, checkpoints and a stop all wait while one is worked on."""
        inbox, allowance = Inbox(self.address, dict(start)), MIN_ALLOWANCE_BYTES
        with reading_into(inbox) as reader:
            while True:
                taken, given_s = reader.take(inbox, allowance), time.monotonic()
                yield taken
                growth = WORK_S / max(time.monotonic() - given_s, WORK_S / 2)
                allowance = max(min(int(allowance * growth), HEADROOM * inbox.taken_size), MIN_ALLOWANCE_BYTES)
