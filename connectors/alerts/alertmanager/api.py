"""Calls to one Alertmanager."""

from typing import TypeVar

import msgspec

from nodewake.connectors.alerts.addresses import AlertmanagerAddress
from nodewake.connectors.alerts.channel import Refused
from nodewake.connectors.alerts.http_client import Http

Answer = TypeVar("Answer")


class Api(Http):
    def __init__(self, address: AlertmanagerAddress) -> None:
        super().__init__(address.url)
        self._root = f"{address.url.rstrip('/')}/api/v2"

    def get(self, path: str, answer: type[Answer]) -> Answer:
        try:
            return msgspec.json.decode(self.request("GET", f"{self._root}/{path}"), type=answer)
        except msgspec.DecodeError:
            raise Refused("It does not answer as Alertmanager does.") from None

    def post(self, path: str, body: object) -> None:
        self.request("POST", f"{self._root}/{path}", msgspec.json.encode(body))

    def delete(self, path: str) -> None:
        self.request("DELETE", f"{self._root}/{path}")
