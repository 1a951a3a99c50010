"""What all model folders share: a manifest that says the model's kind, and vouches for itself and the other files."""

import hashlib
import json
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from nodewake.connectors.files.blame import blaming
from nodewake.connectors.files.staging import staged
from nodewake.models.errors import InputError

MANIFEST = "manifest.json"
FORECAST, LOCATOR = "forecast", "locator"


class Manifest(BaseModel):
    """Each kind's own gives its name and its newest version as defaults. Every version from the oldest on is read."""

    model_config = ConfigDict(frozen=True)

    oldest_version: ClassVar[int] = 1

    format_version: int
    kind: str
    sha256: dict[str, str]  # of each other file in the folder


M = TypeVar("M", bound=Manifest)


def write_file(path: Path, content: bytes) -> str:
    """Returns its SHA-256, for the manifest."""
    path.write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def read_file(path: Path, manifest: Manifest) -> bytes:
    with blaming(path):
        content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != manifest.sha256.get(path.name):
        raise InputError(f"{path} is damaged, or belongs to another model: its SHA-256 is not the one in {MANIFEST}.")
    return content


def write_manifest(folder: Path, manifest: Manifest) -> None:
    fields = manifest.model_dump(mode="json")
    text = json.dumps({**fields, "checksum": _checksum(fields)}, indent=2)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def read_manifest(folder: Path, schema: type[M]) -> M:
    path, fields = folder / MANIFEST, _read_fields(folder)
    kind, newest = (schema.model_fields[name].default for name in ("kind", "format_version"))
    if fields.get("kind") != kind:
        raise InputError(f"{path} describes a model of the kind {fields.get('kind')!r}, not {kind!r}.")
    if (version := fields["format_version"]) > newest:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {newest}. Upgrade Nodewake."
        )
    if version < schema.oldest_version:
        raise InputError(f"{path} has format version {version}, which held another design. Train the model again.")
    try:
        manifest = schema.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    # Weights hold only for what they were trained on, such as these sensors in this order.
    if fields.pop("checksum", None) != _checksum(fields):
        raise InputError(f"{path} was changed after training: its checksum does not match. Restore it, or train again.")
    return manifest


def kind_of(folder: Path) -> str:
    """FORECAST or LOCATOR, from the manifest alone."""
    kind = _read_fields(folder).get("kind")
    if kind not in (FORECAST, LOCATOR):
        raise InputError(f"{folder} holds a model of the kind {kind!r}, which neither forecasts nor locates faults.")
    return str(kind)


def staged_model(folder: Path, kind: str) -> AbstractContextManager[Path]:
    """As `staged`, but a model replaces only one of its own kind."""
    try:
        held = _read_fields(folder).get("kind")
    except InputError:  # no model, or a damaged one
        held = kind
    if held != kind:
        raise InputError(f"{folder} holds a {held} model, which a {kind} model would destroy. Give another --out.")
    return staged(folder)


def _read_fields(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    with blaming(path):
        if not path.exists():
            cause = f"is not a model folder: it has no {MANIFEST}" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {cause}.")
        text = path.read_text(encoding="utf-8")
    try:
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is damaged: it is not JSON ({error}).") from None
    if not (isinstance(fields, dict) and isinstance(fields.get("format_version"), int)):
        raise InputError(f"{path} is not a model's manifest: it has no format_version.")
    return fields


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
