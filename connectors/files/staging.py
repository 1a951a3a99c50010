"""Output appears whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from nodewake.models.errors import InputError


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder whose files move into `folder` when the block succeeds. Other files there are left alone."""
    # On the same file system, so that each move is a rename, and in a folder that exists, so that failure leaves none.
    stage = nearest_folder(folder) / f".nodewake-{uuid4().hex}"
    try:
        stage.mkdir()
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from None
    try:
        yield stage
        files = sorted(stage.iterdir())
        for file in files:
            if (folder / file.name).is_dir():
                raise InputError(f"Cannot write {folder / file.name}: it is a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            file.replace(folder / file.name)
    finally:
        shutil.rmtree(stage)


def nearest_folder(folder: Path) -> Path:
    """The folder itself, or else the nearest that exists above it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"Cannot write {folder}: {nearest} is a file.")
    return nearest


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Names the file, which the error of a full disk does not."""
    try:
        yield
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror}.") from error


def write_durably(path: Path, content: bytes, keep_as: Path | None = None) -> None:
    """Replaces the file in one step that a power cut cannot split. Just before that, the old one moves to `keep_as`."""
    draft = path.with_name(f"{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        draft.unlink(missing_ok=True)  # or it would keep the disk full
        raise
    if keep_as and path.exists():
        path.replace(keep_as)
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
