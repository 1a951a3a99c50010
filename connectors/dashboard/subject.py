"""What the dashboard knows of a network before any reading. A replay saves it beside its output."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import msgspec

from nodewake.connectors.files.blame import blaming
from nodewake.models.drawing.drawing import Drawing
from nodewake.models.errors import InputError
from nodewake.models.stream.snapshots import Layout

REPLAY_FILE = "replay.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Outlook:
    """Of the sensors that are forecast."""

    layout: Layout
    tick_s: Fraction
    horizon: int
    usual: tuple[tuple[float, float], ...]  # [channel], the range that the map's colours span
    drawing: Drawing


@dataclass(frozen=True)
class Feeder:
    drawing: Drawing
    normal_v: dict[str, dict[str, float]]  # by sensor, then by the channel of a voltage's magnitude


@dataclass(frozen=True)
class Subject:
    name: str
    zone: str
    layout: Layout
    lateness_s: float  # as far as the user has set it
    outlook: Outlook | None
    feeder: Feeder | None


@dataclass(frozen=True)
class Replayed:
    format_version: int
    subject: Subject
    tick_s: Fraction
    first_us: int  # the times of its snapshots
    last_us: int

    def save(self, folder: Path) -> None:
        (folder / REPLAY_FILE).write_bytes(msgspec.json.encode(self, enc_hook=str))

    @staticmethod
    def load(folder: Path) -> "Replayed":
        with blaming(folder / REPLAY_FILE, msgspec.DecodeError):
            fields = msgspec.json.decode((folder / REPLAY_FILE).read_bytes(), type=dict)
            if fields.get("format_version") != FORMAT_VERSION:
                raise InputError(f"{folder} was written by another release of Nodewake. Run the replay again.")
            return msgspec.convert(fields, Replayed, dec_hook=lambda _, text: Fraction(text))
