"""What every connection to a cluster has in common."""

from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from nodewake.connectors.kafka.address import Cluster

CONNECT_TIMEOUT_S = 10


class BrokerError(ConnectionError):
    """Kafka cannot be reached, or refuses what it is given."""


def common_settings(cluster: Cluster) -> dict[str, Any]:
    return {
        "bootstrap.servers": cluster.servers,
        "client.id": "nodewake",
        "reconnect.backoff.max.ms": 2000,
        "enable.metrics.push": False,
        "log_level": 0,  # librdkafka would write each failed attempt to stderr, and what matters is reported anyway
        **cluster.security.settings(),
    }


def connect(cluster: Cluster) -> tuple[AdminClient, str]:
    """A client and the cluster's ID, which proves that a broker answers: left alone, a client goes on trying."""
    admin = AdminClient(common_settings(cluster))
    try:
        return admin, admin.cluster_id(CONNECT_TIMEOUT_S)
    except KafkaException:
        raise BrokerError(f"No Kafka broker answers at {cluster.servers}.") from None
