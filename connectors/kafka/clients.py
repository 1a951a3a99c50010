"""What every connection to a cluster has in common."""

import logging
import time
from contextlib import suppress
from functools import partial
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from nodewake.connectors.kafka.address import Cluster
from nodewake.connectors.kafka.refusals import mismatch, refusal

CONNECT_TIMEOUT_S = 10
_LISTEN_EVERY_S = 0.25
_SYSLOG_INFO = 6


class BrokerError(ConnectionError):
    """Kafka cannot be reached, or refuses what it is given."""


def common_settings(cluster: Cluster) -> dict[str, Any]:
    """They hold the secrets. A client keeps those that it was made with, so once they are refused its `poll` raises."""
    return {
        "bootstrap.servers": cluster.servers,
        "client.id": "nodewake",
        "reconnect.backoff.max.ms": 2000,
        "enable.metrics.push": False,
        "log_level": 0,  # librdkafka would write each failed attempt to stderr, and what matters is reported anyway
        "error_cb": partial(_stop_if_refused, cluster),
        **cluster.security.settings(),
    }


def connect(cluster: Cluster) -> tuple[AdminClient, str]:
    """A client and the cluster's ID, which proves that a broker answers: left alone, a client goes on trying."""
    # Only its log tells of a broker that hangs up.
    complaints: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logger = logging.Logger("librdkafka")
    logger.addHandler(QueueHandler(complaints))
    settings = common_settings(cluster)
    settings.update(log_level=_SYSLOG_INFO, logger=logger)
    admin = AdminClient(settings)
    deadline_s = time.monotonic() + CONNECT_TIMEOUT_S
    while time.monotonic() < deadline_s:
        with suppress(KafkaException):
            return admin, admin.cluster_id(_LISTEN_EVERY_S)
        admin.poll(0)
        while not complaints.empty() and time.monotonic() < deadline_s:
            if cause := mismatch(cluster, complaints.get().getMessage()):
                raise BrokerError(cause)
    raise BrokerError(f"No Kafka broker answers at {cluster.servers}.")


def _stop_if_refused(cluster: Cluster, error: KafkaError) -> None:
    if cause := refusal(cluster, error.str()):
        raise BrokerError(cause)
