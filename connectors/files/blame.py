"""Failures to read a file, as messages that name it."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nodewake.models.errors import InputError


@contextmanager
def blaming(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Turns a failure to read `path` into a message that names it. `also` are the errors of its format's reader."""
    unreadable: tuple[type[Exception], ...] = (OSError, csv.Error, *also)
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except unreadable as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def check_file(path: Path) -> None:
    """Without opening it, since a pipe can be read only once."""
    with blaming(path):
        path.stat()
