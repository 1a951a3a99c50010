"""The job file: what to watch, and where to write."""

from __future__ import annotations

import tomllib
from collections import Counter
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from nodewake.connectors.alerts.addresses import Address, parse_pager
from nodewake.connectors.files.blame import blaming
from nodewake.connectors.forecast.device_name import check_device
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.listener import DEFAULT_HTTP, parse_http
from nodewake.connectors.readings.times import check_zone
from nodewake.models.errors import InputError, suggestion
from nodewake.models.stream.periods import parse_tick


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("it must be text in quotes")
    return value


def _path(value: object, info: ValidationInfo) -> Path:
    assert isinstance(info.context, Path)
    return info.context / Path(_text(value)).expanduser()


def _grid(value: object, info: ValidationInfo) -> str:
    path = _path(value, info)
    return str(path) if path.suffix or path.is_file() else _text(value)  # or else a pandapower network's name


def _alerts_destination(value: object, info: ValidationInfo) -> Address:
    """A mistyped URL may hold a secret, so it is not repeated."""
    text = _text(value)
    if text.startswith("kafka://"):
        return KafkaAddress.parse(text)
    if "://" not in text and text.endswith(".jsonl"):
        return _path(value, info)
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
        return parse_http(_text(value))
    except InputError as error:
        raise ValueError(error) from None


OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
RelativePath = Annotated[Path, PlainValidator(_path)]
Destinations = Annotated[list[Annotated[KafkaAddress | Path, PlainValidator(_destination)]], OneOrMore]
Topic = Annotated[KafkaAddress, PlainValidator(lambda value: KafkaAddress.parse(_text(value)))]
Seconds = Annotated[float, Field(ge=0, le=1e9, strict=True)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                hint = suggestion(key, cls.model_fields) or f" The keys here are {', '.join(cls.model_fields)}."
                raise ValueError(f"{key} is not a known key.{hint}")
        return given


class NetworkSection(_Section):
    name: str
    readings: Topic
    model: Annotated[list[RelativePath], OneOrMore] = []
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


class OutputSection(_Section):
    alerts: Annotated[list[Annotated[Address, PlainValidator(_alerts_destination)]], OneOrMore] = []
    forecasts: Destinations = []
    rejects: Destinations = []
    snapshots: Annotated[list[Topic], OneOrMore] = []


class JobFile(_Section):
    state: RelativePath = Field("state", validate_default=True)
    http: Annotated[tuple[str, int], PlainValidator(_http)] = DEFAULT_HTTP
    token_file: RelativePath | None = None
    device: Annotated[str, AfterValidator(check_device)] = "auto"
    history_days: Annotated[float, Field(gt=0, le=36_500, strict=True)] = 90
    network: Annotated[list[NetworkSection], OneOrMore, Field(min_length=1)]
    output: OutputSection = OutputSection()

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
        return self


def check_name(name: str) -> str:
    if not name or "/" in name or not name.isprintable() or name != name.strip():
        raise InputError(f"{name!r} cannot name a network: the name goes into alert IDs, before a slash.")
    return name


def read_job(path: Path) -> JobFile:
    with blaming(path):
        text = path.read_text(encoding="utf-8-sig")
    try:
        return JobFile.model_validate(tomllib.loads(text), context=path.absolute().parent)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValidationError as errors:
        first = errors.errors()[0]
        where = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        cause = "it is missing" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path}{', ' * bool(where)}{where}: {cause}{'.' * (cause[-1] not in '.?')}") from None
