"""A job's state folder: every key's state and every source's position, saved together. No pickles."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from nodewake.connectors.files.staging import write_durably
from nodewake.models.errors import InputError

FORMAT_VERSION = 1
T = TypeVar("T")


@dataclass
class Checkpoint:
    format_version: int = FORMAT_VERSION
    positions: dict[str, dict[int, int]] = field(default_factory=dict)  # by source, then partition
    states: dict[str, dict[str, bytes]] = field(default_factory=dict)  # by state, then key


@dataclass(frozen=True)
class _Versioned:
    format_version: int


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @property
    def file(self) -> Path:
        return self.path / "checkpoint.msgpack"

    def create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / "lock").touch()
        except OSError as error:
            raise InputError(f"Cannot use {self.path} as the state folder: {error.strerror}.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.create()
        with (self.path / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another job is using the state folder {self.path}.") from None
            yield

    def load(self) -> Checkpoint:
        if not self.file.exists():
            return Checkpoint()
        content = self.file.read_bytes()
        try:
            version = decode_state(content, _Versioned).format_version
            if version != FORMAT_VERSION:
                raise InputError(f"{self.file} has format {version}, which needs a newer Nodewake.")
            return decode_state(content, Checkpoint)
        except ValueError as error:
            raise InputError(f"{self.file} is damaged ({error}). Move it away to start the job afresh.") from None

    def save(self, checkpoint: Checkpoint) -> None:
        write_durably(self.file, encode_state(checkpoint))


def encode_state(state: object) -> bytes:
    """Dataclasses of plain values, fractions and arrays."""
    return msgspec.msgpack.encode(state, enc_hook=_to_plain)


def decode_state(content: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(content, type=kind, dec_hook=_from_plain)


def _to_plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.dtype.str, array.shape, array.tobytes()
    if isinstance(value, Fraction):
        return str(value)
    raise NotImplementedError(f"State cannot hold a {type(value).__name__}.")


def _from_plain(kind: type, plain: Any) -> object:
    if kind is Fraction:
        return Fraction(plain)
    dtype, shape, content = plain
    return np.frombuffer(content, dtype).reshape(shape).copy()
