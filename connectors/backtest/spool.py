"""A recording's snapshots on disk, so that a backtest can look a day back and a day ahead without holding them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodewake.models.arrays import Ints
from nodewake.models.backtest.truth import Truth
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.stream.snapshots import Layout, Snapshots
from nodewake.models.stream.timing import Timing

PARTS = {"tick": np.int64, "value": np.float32, "fresh": np.bool_}


class Spool:
    """Keeps the cells of `layout`, at the ticks where any of them has a new reading."""

    def __init__(self, folder: Path, layout: Layout) -> None:
        self.folder, self.layout, self.rows = folder, layout, 0

    def add(self, snapshots: Snapshots) -> None:
        chosen = snapshots.select(self.layout)
        chosen = chosen[np.asarray(chosen.fresh.any(axis=(1, 2)))]
        for name, dtype in PARTS.items():
            with (self.folder / name).open("ab") as file:
                file.write(np.asarray(getattr(chosen, name), dtype).tobytes())
        self.rows += len(chosen)

    def truth(self, timing: Timing, calendar: Calendar) -> Truth:
        latest, fresh = (_Stored(self.folder / name, (self.rows, *self.layout.shape)) for name in ("value", "fresh"))
        return Truth(self.layout, timing, calendar, np.fromfile(self.folder / "tick", PARTS["tick"]), latest, fresh)


@dataclass(frozen=True)
class _Stored:
    path: Path
    shape: tuple[int, ...]

    def __getitem__(self, row: Ints) -> NDArray[Any]:
        # Mapped anew each time: every page that a lasting map had touched would count as the process's memory.
        return np.asarray(np.memmap(self.path, PARTS[self.path.name], "r", shape=self.shape)[row])
