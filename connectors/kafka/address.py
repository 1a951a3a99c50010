"""Where a topic is, and a first connection to it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, TypeVar

from nodewake.models.errors import InputError

CONNECT_TIMEOUT_MS = 10_000
_SERVER = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}"
_ADDRESS = re.compile(
    rf"kafka://(?P<servers>{_SERVER}(?:,{_SERVER})*)/(?P<topic>[\w.-]{{1,249}})(?:\?format=(?P<format>json|arrow))?",
    re.ASCII,
)
Client = TypeVar("Client")


class BrokerError(ConnectionError):
    """Kafka cannot be reached, or refuses what it is given."""


@dataclass(frozen=True)
class KafkaAddress:
    servers: str
    topic: str
    arrow: bool = False  # whether to write Arrow batches; a reader takes both formats

    @staticmethod
    def parse(text: str) -> KafkaAddress:
        match = _ADDRESS.fullmatch(text)
        if not match or any(int(server.rpartition(":")[2]) > 65535 for server in match["servers"].split(",")):
            shown = re.sub(r"//.*@", "//…@", text)  # never repeat a password
            raise InputError(f"{shown} is not an address of the form kafka://HOST:PORT/TOPIC.")
        return KafkaAddress(match["servers"], match["topic"], match["format"] == "arrow")

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.topic}"

    def connect(self, client: type[Client], **settings: Any) -> Client:
        from kafka.errors import KafkaError, RetriableError  # here, so that a wrong address is reported at once

        settings |= {"bootstrap_servers": self.servers.split(","), "bootstrap_timeout_ms": CONNECT_TIMEOUT_MS}
        try:
            return client(client_id="nodewake", **settings)  # type: ignore[call-arg]
        except RetriableError:
            raise BrokerError(f"No Kafka broker answers at {self.servers}.") from None
        except KafkaError as error:
            raise BrokerError(f"Cannot connect to {self.servers}: {error}") from None
