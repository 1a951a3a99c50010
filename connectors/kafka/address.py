"""Where a topic is."""

from __future__ import annotations

import re
from dataclasses import dataclass

from nodewake.connectors.kafka.security import PLAIN_TEXT, Security
from nodewake.models.errors import InputError

_SERVER = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}"
_SERVERS = rf"{_SERVER}(?:,{_SERVER})*"
_ADDRESS = re.compile(
    rf"kafka://(?P<servers>{_SERVERS})/(?P<topic>[\w.-]{{1,249}})(?:\?format=(?P<format>json|arrow))?",
    re.ASCII,
)


def check_servers(text: str) -> str:
    if not re.fullmatch(_SERVERS, text, re.ASCII):
        raise ValueError("it is not of the form HOST:PORT, with more after commas")
    return text


@dataclass(frozen=True)
class Cluster:
    """All that a client needs to connect."""

    servers: str
    security: Security = PLAIN_TEXT


@dataclass(frozen=True)
class KafkaAddress:
    servers: str
    topic: str
    arrow: bool = False  # whether to write Arrow batches; a reader takes both formats
    security: Security = PLAIN_TEXT

    @staticmethod
    def parse(text: str) -> KafkaAddress:
        match = _ADDRESS.fullmatch(text)
        if not match or any(int(server.rpartition(":")[2]) > 65535 for server in match["servers"].split(",")):
            shown = re.sub(r"//.*@", "//…@", text)  # never repeat a password
            raise InputError(f"{shown} is not an address of the form kafka://HOST:PORT/TOPIC.")
        return KafkaAddress(match["servers"], match["topic"], match["format"] == "arrow")

    @property
    def cluster(self) -> Cluster:
        return Cluster(self.servers, self.security)

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.topic}"
