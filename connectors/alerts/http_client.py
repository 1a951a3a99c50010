"""Requests to one receiver, none of which takes long."""

import logging
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from threading import Timer
from typing import Any
from urllib.parse import urlsplit

import httpx

from nodewake.connectors.alerts.channel import Busy, Refused, Unreachable
from nodewake.connectors.listener import is_loopback

TIMEOUT_S = 10.0
LONGEST_RETRY_AFTER_S = 3600.0
MAX_ANSWER_BYTES = 2**26
BUSY_STATUSES = (408, 429, 502, 503, 504)

logging.getLogger("httpx").addFilter(lambda record: record.levelno > logging.INFO)  # at which it logs whole URLs


class Http:
    """Follows no redirect, verifies TLS, and takes a URL's user and password for basic authentication."""

    def __init__(self, url: str) -> None:
        # A proxy's loopback is not ours. Given a transport, httpx takes no proxy from the environment.
        direct = httpx.HTTPTransport() if is_loopback(urlsplit(url).hostname or "") else None
        self._client = httpx.Client(timeout=TIMEOUT_S, headers={"User-Agent": "Nodewake"}, transport=direct)
        self._socket: socket.socket | None = None  # of the last connection made, which is the only one

    def request(self, method: str, url: str, json: bytes | None = None) -> bytes:
        """The answer's body. A failure quotes nothing that the receiver said, as that may repeat the URL."""
        headers = {"Content-Type": "application/json"} if json else {}
        trace, deadline_s = {"trace": self._note_socket}, time.monotonic() + TIMEOUT_S
        try:
            with (
                self._hanging_up_in(TIMEOUT_S),
                self._client.stream(method, url, content=json, headers=headers, extensions=trace) as response,
            ):
                body = _read(response)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(f"Cannot connect: {error}.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if time.monotonic() >= deadline_s:
                raise Busy(f"No answer within {TIMEOUT_S:g} s.") from None
            raise Busy(f"The request failed with {type(error).__name__}.") from None
        if response.is_success:
            return body
        status = response.status_code
        text = f"It answered {status} {httpx.codes.get_reason_phrase(status)}".strip() + "."
        wait_s = _retry_after_s(response.headers.get("Retry-After", ""))
        raise Busy(text, wait_s) if wait_s or status in BUSY_STATUSES else Refused(text)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _hanging_up_in(self, wait_s: float) -> Iterator[None]:
        """httpx's timeout is for each read, so an answer that trickles would never run into it."""
        timer = Timer(wait_s, self._hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _hang_up(self) -> None:
        with suppress(OSError):
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    def _note_socket(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")


def _read(response: httpx.Response) -> bytes:
    """The status has been given, so a body that breaks off or never ends is only cut short."""
    body = bytearray()
    with suppress(httpx.HTTPError):
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_ANSWER_BYTES:
                break
    return bytes(body)


def _retry_after_s(header: str) -> float:
    """It holds seconds or a date."""
    if header.isdecimal():
        return min(float(header), LONGEST_RETRY_AFTER_S)
    date = parsedate_tz(header)
    return min(max(mktime_tz(date) - time.time(), 0), LONGEST_RETRY_AFTER_S) if date else 0
