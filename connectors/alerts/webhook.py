"""A receiver that takes one POST for each message."""

from collections.abc import Sequence

from nodewake.connectors.alerts.addresses import WebhookAddress
from nodewake.connectors.alerts.channel import Channel
from nodewake.connectors.alerts.http_client import Http
from nodewake.connectors.alerts.outbox import Letter


class Webhook(Channel):
    most_alerts = 1

    def __init__(self, address: WebhookAddress) -> None:
        self._address, self._http = address, Http(address.url)

    def deliver(self, letters: Sequence[Letter]) -> Sequence[Letter]:
        self._http.request("POST", self._address.url, letters[0].body.encode())
        return letters[:1]

    def close(self) -> None:
        self._http.close()
