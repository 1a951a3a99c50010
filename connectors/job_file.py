"""The job file: what to watch, and where to write."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from nodewake.connectors.alerts.addresses import Address, parse_pager, read_pager
from nodewake.connectors.forecast.device_name import check_device
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.kafka.tables import KafkaSection, secured
from nodewake.connectors.listener import DEFAULT_HTTP, parse_http
from nodewake.connectors.readings.times import check_zone
from nodewake.connectors.toml_file import OneOrMore, RelativePath, Section, as_path, as_secret, as_text
from nodewake.models.errors import InputError
from nodewake.models.stream.periods import parse_tick


def _grid(value: object, info: ValidationInfo) -> str:
    path = as_path(value, info)
    return str(path) if path.suffix or path.is_file() else as_text(value)  # or else a pandapower network's name


def _alerts_destination(value: object, info: ValidationInfo) -> Address:
    """A mistyped URL may hold a secret, so it is not repeated."""
    if isinstance(value, dict):
        return read_pager(as_secret(value, info))
    text = as_text(value)
    if text.startswith("kafka://"):
        return KafkaAddress.parse(text)
    if "://" not in text and text.endswith(".jsonl"):
        return as_path(value, info)
    if pager := parse_pager(text):
        return pager
    others = "Alerts may also go to http://, https:// or alertmanager://HOST:PORT."
    raise ValueError(f"it is neither kafka://HOST:PORT/TOPIC nor a file that ends in .jsonl. {others}")


def _destination(value: object, info: ValidationInfo) -> KafkaAddress | Path:
    if isinstance(address := _alerts_destination(value, info), KafkaAddress | Path):
        return address
    raise ValueError(f"only alerts can go to {address}. Give kafka://HOST:PORT/TOPIC or a file that ends in .jsonl")


def _http(value: object) -> tuple[str, int]:
    try:
        return parse_http(as_text(value))
    except InputError as error:
        raise ValueError(error) from None


Destinations = Annotated[list[Annotated[KafkaAddress | Path, PlainValidator(_destination)]], OneOrMore]
Topic = Annotated[KafkaAddress, PlainValidator(lambda value: KafkaAddress.parse(as_text(value)))]
Seconds = Annotated[float, Field(ge=0, le=1e9, strict=True)]


class NetworkSection(Section):
    name: str
    readings: Topic
    model: Annotated[list[RelativePath], OneOrMore] = Field(default=[])
    grid: Annotated[str, PlainValidator(_grid)] | None = None
    sensors: RelativePath | None = None
    coordinates: RelativePath | None = None
    timezone: Annotated[str, AfterValidator(cache(check_zone))] | None = None
    tick_s: Annotated[Fraction, PlainValidator(lambda value: parse_tick(str(value)))] | None = None
    lateness_s: Seconds | None = None
    max_gap_s: Annotated[Seconds, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_name(self.name)
        if (self.grid is None) != (self.sensors is None):
            raise ValueError("grid and sensors go together")
        if not (self.model or self.grid):
            raise ValueError("it needs a model, or a grid and sensors")
        return self


class OutputSection(Section):
    alerts: Annotated[list[Annotated[Address, PlainValidator(_alerts_destination)]], OneOrMore] = Field(default=[])
    forecasts: Destinations = Field(default=[])
    rejects: Destinations = Field(default=[])
    snapshots: Annotated[list[Topic], OneOrMore] = Field(default=[])


class JobFile(Section):
    state: RelativePath = Field("state", validate_default=True)
    http: Annotated[tuple[str, int], PlainValidator(_http)] = DEFAULT_HTTP
    token_file: RelativePath | None = None
    device: Annotated[str, AfterValidator(check_device)] = "auto"
    history_days: Annotated[float, Field(gt=0, le=36_500, strict=True)] = 90
    kafka: Annotated[list[KafkaSection], OneOrMore] = Field(default=[])  # before the addresses, which need it
    network: Annotated[list[NetworkSection], OneOrMore, Field(min_length=1)]
    output: OutputSection = OutputSection()

    @field_validator("network", "output")
    @classmethod
    def _secure(cls, sections: object, info: ValidationInfo) -> object:
        return _with_security(sections, tables) if (tables := info.data.get("kafka")) else sections

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = Counter(network.name for network in self.network)
        zones: dict[str, str | None] = {}
        for network in self.network:
            if names[network.name] > 1:
                raise ValueError(f"two networks are named {network.name}")
            if zones.setdefault(str(network.readings), network.timezone) != network.timezone:
                raise ValueError(f"the networks that share {network.readings} must have the same timezone")
        for destination in (*self.output.alerts, *self.output.forecasts, *self.output.rejects, *self.output.snapshots):
            if str(destination) in zones:
                raise ValueError(f"{destination} is both read and written")
        for destination in (*self.output.alerts, *self.output.rejects):
            if isinstance(destination, KafkaAddress) and destination.arrow:
                raise ValueError(f"only forecasts can be written as Arrow, and {destination} takes others")
        addresses = [it.readings for it in self.network] + [it for _, listed in self.output for it in listed]
        for table in self.kafka:
            if not any(isinstance(it, KafkaAddress) and table.covers(it) for it in addresses):
                raise ValueError(f"no address uses the [[kafka]] table of {table.brokers}")
        return self


def _with_security(value: object, tables: list[KafkaSection]) -> object:
    """Finds every topic, so that none can be left in plain text by oversight."""
    match value:
        case KafkaAddress():
            return secured(value, tables)
        case list():
            return [_with_security(it, tables) for it in value]
        case Section():
            return value.model_copy(update={key: _with_security(it, tables) for key, it in value})
    return value


def check_name(name: str) -> str:
    if not name or "/" in name or not name.isprintable() or name != name.strip():
        raise InputError(f"{name!r} cannot name a network: the name goes into alert IDs, before a slash.")
    return name


def read_job(path: Path) -> JobFile:
    return JobFile.read(path)
