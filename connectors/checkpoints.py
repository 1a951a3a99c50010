"""A job's state folder: every key's state and every source's position, saved together. No pickles."""

import fcntl
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from nodewake.connectors.files.staging import write_durably, writing_to
from nodewake.models.errors import InputError

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
CHECKSUM_BYTES = 4
T = TypeVar("T")


@dataclass
class Checkpoint:
    format_version: int = FORMAT_VERSION
    positions: dict[str, dict[int, int]] = field(default_factory=dict)  # by source, then partition
    states: dict[str, dict[str, bytes]] = field(default_factory=dict)  # by state, then key


@dataclass(frozen=True)
class _Versioned:
    format_version: int
    checksum: bytes | None = None  # from format 2 on, the file's last bytes: the CRC-32 of all before them


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @property
    def file(self) -> Path:
        return self.path / "checkpoint.msgpack"

    @property
    def previous(self) -> Path:
        return self.path / "checkpoint.previous.msgpack"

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
        """The last checkpoint, or else the one before it, which then takes its place."""
        if self.file.exists():
            try:
                return _read(self.file)
            except ValueError as error:
                return self._fall_back(f"{self.file} is damaged ({error})")
        # A crash between the two renames of a save leaves only the one before.
        return self._fall_back(f"{self.file} is missing") if self.previous.exists() else Checkpoint()

    def save(self, checkpoint: Checkpoint) -> None:
        fields = vars(checkpoint) | {"checksum": bytes(CHECKSUM_BYTES)}
        content = memoryview(encode_state(fields))[:-CHECKSUM_BYTES]
        with writing_to(self.file):
            write_durably(self.file, b"".join([content, _checksum(content)]), keep_as=self.previous)

    def _fall_back(self, problem: str) -> Checkpoint:
        try:
            checkpoint = _read(self.previous)
        except (FileNotFoundError, ValueError):
            advice = "Restore a backup, or move the checkpoint files away to start the job afresh."
            raise InputError(f"{problem}, and there is no sound one before it. {advice}") from None
        if self.file.exists():
            kept = self.file.replace(self.path / f"checkpoint.damaged-{self.file.stat().st_mtime_ns}.msgpack")
            problem += f", and is kept as {kept.name}"
        self.previous.replace(self.file)
        log.warning("%s. Going on from the checkpoint before it, so some output will be repeated.", problem)
        return checkpoint


def _read(file: Path) -> Checkpoint:
    """Raises ValueError for damage, which may also have struck the format's number."""
    content = file.read_bytes()
    head = decode_state(content, _Versioned)
    has_checksum = head.checksum is not None or head.format_version == FORMAT_VERSION
    if has_checksum and head.checksum != _checksum(memoryview(content)[:-CHECKSUM_BYTES]):
        raise ValueError("its checksum is wrong")
    if head.format_version > FORMAT_VERSION:
        raise InputError(f"{file} has format {head.format_version}, which needs a newer Nodewake.")
    return replace(decode_state(content, Checkpoint), format_version=FORMAT_VERSION)


def _checksum(content: memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM_BYTES)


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
