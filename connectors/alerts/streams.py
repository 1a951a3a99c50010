"""Topics and files, which take every message and page nobody."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from nodewake.connectors.alerts.channel import Channel, Refused, Unreachable
from nodewake.connectors.alerts.database import BATCH
from nodewake.connectors.alerts.outbox import Letter
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.clients import BrokerError
from nodewake.connectors.kafka.sink import TopicWriter
from nodewake.connectors.outputs.sinks import JsonLinesSink
from nodewake.models.errors import InputError

TIMEOUT_S = 10.0  # the outbox tries again, and meanwhile operators are told


class Topic(Channel):
    most_alerts = BATCH

    def __init__(self, address: KafkaAddress) -> None:
        self._address = address
        self._writer: TopicWriter | None = None

    def deliver(self, letters: Sequence[Letter]) -> Sequence[Letter]:
        try:
            self._writer = self._writer or TopicWriter(self._address, TIMEOUT_S)
        except (BrokerError, InputError) as error:
            raise Unreachable(str(error)) from None
        try:
            self._writer.send((letter.id, letter.body.encode()) for letter in letters)
            self._writer.flush()
        except BrokerError as error:
            self.close()  # a writer that has failed stays so
            raise Refused(str(error)) from None
        return letters

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()


class File(Channel):
    """Opened for each delivery, since the job may be writing it too."""

    most_alerts = BATCH

    def __init__(self, path: Path) -> None:
        self._path = path

    def deliver(self, letters: Sequence[Letter]) -> Sequence[Letter]:
        sink = JsonLinesSink(self._path)
        try:
            sink.open()
            with closing(sink):
                sink.append("".join(f"{letter.body}\n" for letter in letters).encode())
                sink.flush()
        except (InputError, OSError) as error:
            raise Unreachable(str(error)) from None
        return letters
