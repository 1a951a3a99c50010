"""The `[[kafka]]` tables, which say how each cluster is secured."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import ConfigDict, PlainValidator, StrictBool, model_validator

from nodewake.connectors.kafka.address import KafkaAddress, check_servers
from nodewake.connectors.kafka.security import Mechanism, Security
from nodewake.connectors.secret import Secret
from nodewake.connectors.toml_file import OneOrMore, RelativePath, Section, as_secret, as_text
from nodewake.models.errors import InputError

Hidden = Annotated[Secret, PlainValidator(as_secret)]


class KafkaSection(Section):
    brokers: Annotated[str, PlainValidator(lambda value: check_servers(as_text(value)))]
    tls: StrictBool = True
    ca_file: RelativePath | None = None
    certificate_file: RelativePath | None = None
    key_file: RelativePath | None = None
    key_password: Hidden | None = None
    sasl: Mechanism | None = None
    username: Annotated[str, PlainValidator(as_text)] | None = None
    password: Hidden | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.security()
        return self

    def security(self) -> Security:
        return Security(**{key: value for key, value in self if key != "brokers"})

    def covers(self, address: KafkaAddress) -> bool:
        return _each(address.servers) <= _each(self.brokers)


def secured(address: KafkaAddress, tables: list[KafkaSection]) -> KafkaAddress:
    """With its table's settings. Its secrets are read, and forgotten, so that a missing one is a wrong call."""
    listed = Counter(server for table in tables for server in _each(table.brokers))
    if twice := [server for server, count in listed.items() if count > 1]:
        raise InputError(f"two [[kafka]] tables list {twice[0]}.")
    for table in tables:
        if table.covers(address):
            table.security().settings()
            return replace(address, security=table.security())
    raise InputError(
        f"no [[kafka]] table lists the brokers of {address}. Add them to one, or to a new one with tls = false "
        "if they speak plain text."
    )


class _SecurityFile(Section):
    model_config = ConfigDict(extra="ignore")  # so that a job file will do

    kafka: Annotated[list[KafkaSection], OneOrMore]


def secured_by_file(address: KafkaAddress, path: Path) -> KafkaAddress:
    tables = _SecurityFile.read(path).kafka
    try:
        return secured(address, tables)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _each(servers: str) -> set[str]:
    return set(servers.lower().split(","))
