"""Settings in TOML, checked by pydantic. An error says where it is, and never repeats the value."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.secret import Secret
from nodewake.models.errors import InputError, suggestion


def as_text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("it must be text in quotes")
    return value


def as_path(value: object, info: ValidationInfo) -> Path:
    assert isinstance(info.context, Path)
    return info.context / Path(as_text(value)).expanduser()


def as_secret(value: object, info: ValidationInfo) -> Secret:
    match value:
        case {"env": name, **others} if not others:
            return Secret(as_text(name))
        case {"file": path, **others} if not others:
            return Secret(as_path(path, info))
    raise ValueError('a secret does not stand in this file. Say where it is, as { env = "NAME" } or { file = "PATH" }')


OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
RelativePath = Annotated[Path, PlainValidator(as_path)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields and cls.model_config.get("extra") != "ignore":
                hint = suggestion(key, cls.model_fields) or f" The keys here are {', '.join(cls.model_fields)}."
                raise ValueError(f"{key} is not a known key.{hint}")
        return given

    @classmethod
    def read(cls, path: Path) -> Self:
        with blaming(path):
            text = path.read_text(encoding="utf-8-sig")
        try:
            return cls.model_validate(tomllib.loads(text), context=path.absolute().parent)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except ValidationError as errors:
            first = errors.errors()[0]
            where = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
            cause = "it is missing" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
            raise InputError(f"{path}{', ' * bool(where)}{where}: {cause}{'.' * (cause[-1] not in '.?')}") from None
