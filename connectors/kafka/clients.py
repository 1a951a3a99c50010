"""What every connection to a cluster has in common."""

from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

CONNECT_TIMEOUT_S = 10


class BrokerError(ConnectionError):
    """Kafka cannot be reached, or refuses what it is given."""


def common_settings(servers: str) -> dict[str, Any]:
    return {
        "bootstrap.servers": servers,
        "client.id": "nodewake",
        "reconnect.backoff.max.ms": 2000,
        "enable.metrics.push": False,
        "log_level": 0,  # librdkafka would write each failed attempt to stderr, and what matters is reported anyway
    }


def cluster_id(servers: str) -> str:
    """Also the proof that a broker answers: a client connects in the background, and goes on trying for ever."""
    try:
        return AdminClient(common_settings(servers)).cluster_id(CONNECT_TIMEOUT_S)
    except KafkaException:
        raise BrokerError(f"No Kafka broker answers at {servers}.") from None
