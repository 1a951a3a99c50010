"""Who may ask: programs on this machine or those that have the token, and no other site's page."""

import base64
import hmac
import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from nodewake.connectors.files.blame import blaming
from nodewake.models.errors import InputError

TOKEN_VARIABLE = "NODEWAKE_TOKEN"
MIN_TOKEN_CHARACTERS = 16
DEFAULT_HTTP = ("127.0.0.1", 8470)
SPARE_PORTS = 20


def parse_http(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", text, re.ASCII)
    if not match or int(match[2]) > 65535:
        raise InputError(f"{text} is not of the form HOST:PORT.")
    return match[1], int(match[2])


@dataclass(frozen=True)
class Listener:
    """Where to listen, and what to ask for."""

    host: str
    port: int
    token: str | None = field(default=None, repr=False)
    spare_ports: int = 0  # to try after that one, if it is taken

    @staticmethod
    def at(host: str, port: int, token_file: Path | None = None) -> "Listener":
        token, source = os.environ.get(TOKEN_VARIABLE) or None, TOKEN_VARIABLE
        if token_file:
            with blaming(token_file):
                token, source = token_file.read_text(encoding="utf-8-sig"), str(token_file)
        if token is None and not is_loopback(host):
            raise InputError(
                f"{host} can be reached from other machines, so it needs a token. Put one in {TOKEN_VARIABLE} or "
                "in the job's token_file; `openssl rand -hex 16` makes one."
            )
        if token is not None:
            token = token.strip()
            if len(token) < MIN_TOKEN_CHARACTERS or not (token.isascii() and token.isprintable()):
                raise InputError(
                    f"The token in {source} must be one line of {MIN_TOKEN_CHARACTERS} or more ASCII characters."
                )
        return Listener(host, port, token)

    @staticmethod
    def beside(http: str | None, usual: tuple[str, int] = DEFAULT_HTTP, token_file: Path | None = None) -> "Listener":
        """Where the user asks, or else at the usual address or soon after it: a job may be there already."""
        listener = Listener.at(*(parse_http(http) if http else usual), token_file)
        return replace(listener, spare_ports=0 if http else SPARE_PORTS)

    def knows(self, authorization: str) -> bool:
        """A browser sends the token as the password of any user, and a program as a bearer's."""
        scheme, _, given = authorization.partition(" ")
        secret = given.strip().encode() if scheme.lower() == "bearer" else b""
        if scheme.lower() == "basic":
            with suppress(ValueError):
                secret = base64.b64decode(given).partition(b":")[2]
        return self.token is None or hmac.compare_digest(secret, self.token.encode())

    def refusal(self, host: str, origin: str | None) -> str | None:
        """Why a request with these headers may come from another site's page, if it may."""
        # A site can point its own name at this machine, but it does not thereby get the token.
        if self.token is None and not is_loopback(_hostname(host)):
            return "Without a token, the dashboard answers only as localhost or by a loopback address."
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return "The request comes from another site's page."
        return None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def _hostname(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""
