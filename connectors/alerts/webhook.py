"""Receivers that speak HTTP, of which the plainest takes one POST for each message."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

import httpx

from nodewake.connectors.alerts.addresses import WebhookAddress
from nodewake.connectors.alerts.channel import Busy, Channel, Refused, Unreachable
from nodewake.connectors.alerts.outbox import Letter

TIMEOUT_S = 10.0
LONGEST_RETRY_AFTER_S = 3600.0
MAX_ANSWER_BYTES = 2**26
BUSY_STATUSES = (408, 429, 502, 503, 504)

logging.getLogger("httpx").addFilter(lambda record: record.levelno > logging.INFO)  # at which it logs whole URLs


class Http:
    """Follows no redirect, verifies TLS, and takes a URL's user and password for basic authentication."""

    def __init__(self) -> None:
        self._client = httpx.Client(timeout=TIMEOUT_S, headers={"User-Agent": "Nodewake"})

    def request(self, method: str, url: str, json: bytes | None = None) -> bytes:
        """The answer's body. A failure quotes nothing that the receiver said, as that may repeat the URL."""
        headers = {"Content-Type": "application/json"} if json else {}
        try:
            with self._client.stream(method, url, content=json, headers=headers) as response:
                body = _read(response)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(f"Cannot connect: {error}.") from None
        except httpx.TimeoutException:
            raise Busy(f"No answer within {TIMEOUT_S:g} s.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Busy(f"The request failed with {type(error).__name__}.") from None
        if response.is_success:
            return body
        status = response.status_code
        text = f"It answered {status} {httpx.codes.get_reason_phrase(status)}".strip() + "."
        wait_s = _retry_after_s(response.headers.get("Retry-After", ""))
        raise Busy(text, wait_s) if wait_s or status in BUSY_STATUSES else Refused(text)

    def close(self) -> None:
        self._client.close()


class Webhook(Channel):
    most_alerts = 1

    def __init__(self, address: WebhookAddress) -> None:
        self._address, self._http = address, Http()

    def deliver(self, letters: Sequence[Letter]) -> Sequence[Letter]:
        self._http.request("POST", self._address.url, letters[0].body.encode())
        return letters[:1]

    def close(self) -> None:
        self._http.close()


def _read(response: httpx.Response) -> bytes:
    """The status has been given, so a body that breaks off or never ends is only cut short."""
    body, deadline_s = bytearray(), time.monotonic() + TIMEOUT_S
    with suppress(httpx.HTTPError):
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_ANSWER_BYTES or time.monotonic() > deadline_s:
                break
    return bytes(body)


def _retry_after_s(header: str) -> float:
    """It holds seconds or a date."""
    if header.isdecimal():
        return min(float(header), LONGEST_RETRY_AFTER_S)
    date = parsedate_tz(header)
    return min(max(mktime_tz(date) - time.time(), 0), LONGEST_RETRY_AFTER_S) if date else 0
