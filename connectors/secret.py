"""Where a secret is. Unlike the secret itself, that may be shown, pickled and sent to a worker."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from nodewake.connectors.files.blame import blaming
from nodewake.models.errors import InputError

MAX_CHARACTERS = 2**14


@dataclass(frozen=True)
class Secret:
    place: str | Path  # an environment variable's name, or a file

    def __post_init__(self) -> None:
        if isinstance(self.place, str) and not re.fullmatch(r"[A-Za-z_]\w*", self.place, re.ASCII):
            raise ValueError("env takes the name of an environment variable, not its value")

    def read(self) -> str:
        """Without the line end that `echo` and editors add. Spaces may be part of a password."""
        if isinstance(self.place, Path):
            with blaming(self.place), self.place.open(encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
        elif self.place in os.environ:
            text = os.environ[self.place]
        else:
            raise InputError(f"The environment variable {self.place} is not set.")
        line = text.rstrip("\r\n")
        if not line or not line.isprintable() or len(text) > MAX_CHARACTERS:
            raise InputError(f"The secret in {self.place} must be one line of 1 to {MAX_CHARACTERS:,} characters.")
        return line
