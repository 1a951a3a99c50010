"""The file that an interrupted training run goes on from."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.connectors.files.staging import write_durably
from nodewake.models.forecast.course import Course
from nodewake.models.stream.snapshots import Snapshots

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
NAME = ".nodewake-progress"


@dataclass(frozen=True)
class Saved:
    run: str
    spent_s: float
    course: Course
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class ProgressFile:
    path: Path
    run: str  # tells this training from any other

    @staticmethod
    def of(model: Path, history: Snapshots, *choices: object) -> "ProgressFile":
        digest = hashlib.sha256(encode_state([history.layout, history.tick_s, choices]))
        for array in (history.tick, history.fresh, history.value):
            digest.update(np.ascontiguousarray(array).data)
        # A folder that exists may be the only place to write, and one that does not must not appear half made.
        path = model / NAME if model.is_dir() else model.with_name(f".{model.name}{NAME}")
        return ProgressFile(path, digest.hexdigest())

    def load(self) -> Saved | None:
        if not self.path.exists():
            return None
        try:
            saved = decode_state(self.path.read_bytes(), Saved)
        except ValueError as error:
            log.warning("%s is damaged (%s), so training starts afresh.", self.path, error)
            return None
        if (saved.run, saved.format_version) != (self.run, FORMAT_VERSION):
            log.warning("%s is from other readings or settings, so training starts afresh.", self.path)
            return None
        return saved

    def save(self, course: Course, spent_s: float) -> bool:
        """Returns whether it could. Training does not depend on it."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_durably(self.path, encode_state(Saved(self.run, spent_s, course)))
        except OSError as error:
            log.warning("Cannot write %s (%s), so an interruption would lose this training.", self.path, error.strerror)
            return False
        return True

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
