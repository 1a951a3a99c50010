"""Windows of the history, each with the readings that it should forecast."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.encoding import Encoder
from nodewake.models.forecast.horizons import interpolation, knots_of
from nodewake.models.forecast.inputs import Inputs
from nodewake.models.forecast.profile import Days, Profile, take
from nodewake.models.forecast.recent import Diary
from nodewake.models.stream.snapshots import Snapshots

MIN_PACE = 1e-3
PACE_CELLS = 200_000


class Window(NamedTuple):
    inputs: Inputs
    change: Tensor  # [time, lane, channel, horizon, sensor], from the latest level to the one that came; 0 if none
    came: Tensor  # [time, lane, channel, horizon, sensor], 1 where a fresh reading came on that very tick, else 0


@dataclass(frozen=True)
class Windows:
    history: Snapshots
    level: Tensor  # [time, sensor, channel], NaN where a reading is not fresh
    encoder: Encoder[Profile | Days, Diary]

    @cached_property
    def _restarts(self) -> Ints:  # [time], how many so far
        return np.cumsum(self.history.restart)

    def at(self, rows: Ints, skipped: int = 0, astray: Ints | None = None) -> Window:
        """`rows` numbers snapshots as [time, lane], and `skipped` snapshots before the first went unseen.

        No target comes from beyond the end of `history`.
        """
        tick = self.history.tick
        previous = np.vstack([(rows[0] - 1 - skipped) % len(tick), rows[:-1]])
        carried = (previous < rows) & (self._restarts[previous] == self._restarts[rows])
        inputs = self.encoder.encode(self.history, rows, np.where(carried, tick[rows] - tick[previous], 0), astray)
        target = _levels_at(self.level, tick, tick[rows][..., None] + np.arange(1, self.encoder.horizon + 1))
        change = target.movedim(-1, 2) - inputs.level[..., None, :]
        return Window(inputs, change.nan_to_num(), (~change.isnan()).float())


def typical_changes(level: Tensor, held: Floats, tick: Ints, horizon: int) -> Floats:
    """The last value's mean error in levels, [channel, horizon]. `held` is `level` with stale readings kept."""
    rows = np.arange(0, len(tick), max(1, level.numel() // PACE_CELLS))
    came = _levels_at(level, tick, tick[rows, None] + knots_of(horizon)).cpu()
    pace = (came - torch.as_tensor(held[rows, None])).abs().nanmean((0, 2)).T
    # Where sensors report more rarely than the tick, some horizons are never checked.
    pace = torch.where(pace.isnan(), pace.nanmean(1, keepdim=True), pace).nan_to_num(1)
    typical: Floats = pace.clamp(min=MIN_PACE).cummax(1).values.numpy() @ interpolation(horizon)
    return typical


def _levels_at(level: Tensor, tick: Ints, due: Ints) -> Tensor:
    found = np.minimum(np.searchsorted(tick, due), len(tick) - 1)
    levels = take(level, found)
    levels[torch.as_tensor(tick[found] != due, device=level.device)] = torch.nan
    return levels
