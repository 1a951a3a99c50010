"""Where people are paged. A URL may hold secrets, so only its scheme and host are ever shown."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.secret import Secret


@dataclass(frozen=True, repr=False)
class HttpAddress:
    schemes: ClassVar[dict[str, str]]  # as written, and as spoken
    form: ClassVar[str]
    forbidden: ClassVar[str] = " "

    text: str
    secret: Secret | None = field(default=None, compare=False)  # where the text is from

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            parts = urlsplit(text)
            is_plain = text.isprintable() and set(text).isdisjoint(cls.forbidden)
            if is_plain and parts.scheme in cls.schemes and parts.hostname and parts.port != 0:
                return cls(text)
        except ValueError:
            pass
        raise ValueError(f"it is not of the form {cls.form}")

    @property
    def url(self) -> str:
        scheme, _, rest = self.text.partition("://")
        return f"{self.schemes[scheme.lower()]}://{rest}"

    @property
    def without_password(self) -> str:
        parts = urlsplit(self.text)
        return f"{parts.username} {self}{parts.path}?{parts.query}"

    def __str__(self) -> str:
        parts = urlsplit(self.text)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def __repr__(self) -> str:
        return f"<{self}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds only where the URL is."""
        return (read_pager, (self.secret,)) if self.secret else (type(self), (self.text,))


class WebhookAddress(HttpAddress):
    schemes: ClassVar = {"http": "http", "https": "https"}
    form = "http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]"


class AlertmanagerAddress(HttpAddress):
    schemes: ClassVar = {"alertmanager": "http", "alertmanager+https": "https"}
    form = "alertmanager[+https]://[USER:PASSWORD@]HOST:PORT[/PREFIX]"
    forbidden = " ?#"  # the API's paths are appended


Address = KafkaAddress | Path | WebhookAddress | AlertmanagerAddress


def parse_pager(text: str) -> WebhookAddress | AlertmanagerAddress | None:
    """None for any other scheme."""
    scheme = text.partition("://")[0].lower()
    if scheme in WebhookAddress.schemes:
        return WebhookAddress.parse(text)
    return AlertmanagerAddress.parse(text) if scheme in AlertmanagerAddress.schemes else None


def read_pager(secret: Secret) -> WebhookAddress | AlertmanagerAddress:
    if pager := parse_pager(secret.read().strip()):
        return replace(pager, secret=secret)
    raise ValueError(f"{secret.place} holds no address that starts with http://, https:// or alertmanager://")
