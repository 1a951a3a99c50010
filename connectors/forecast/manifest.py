"""A forecaster's manifest.json. Later releases must go on reading version 1."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from nodewake.connectors.files.header import blaming
from nodewake.models.errors import InputError
from nodewake.models.forecast.network import Architecture

FORMAT_VERSION = 1
KIND = "forecast"


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    kind: str = KIND
    id: str
    tick_s: str  # an exact fraction
    timezone: str
    horizon: int
    architecture: Architecture
    graphs: int
    sha256: dict[str, str]  # of each other file in the folder
    channels: tuple[str, ...]
    sensors: tuple[str, ...]
    switches: tuple[str, ...]


def write_manifest(manifest: Manifest, path: Path) -> None:
    fields = manifest.model_dump(mode="json")
    path.write_text(json.dumps({**fields, "checksum": _checksum(fields)}, indent=2) + "\n", encoding="utf-8")


def read_manifest(path: Path) -> Manifest:
    with blaming(path):
        text = path.read_text(encoding="utf-8")
    try:
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is damaged: it is not JSON ({error}).") from None
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} is not a model's manifest: it has no format_version.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade Nodewake."
        )
    if fields.get("kind") != KIND:
        raise InputError(f"{path} describes a model of the kind {fields.get('kind')!r}, not {KIND!r}.")
    try:
        manifest = Manifest.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    # The weights hold only for the sensors, in their order, and the tick that they were trained on.
    if fields.pop("checksum", None) != _checksum(fields):
        raise InputError(f"{path} was changed after training: its checksum does not match. Restore it, or train again.")
    return manifest


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
