"""Windows of the history, each with the readings that it should forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Ints
from nodewake.models.forecast.encoding import Encoder, Inputs
from nodewake.models.forecast.profile import Days, Profile, take
from nodewake.models.stream.snapshots import Snapshots


@dataclass(frozen=True)
class Window:
    inputs: Inputs
    change: Tensor  # [time, sensor, lane, channel, horizon], from the latest level to the one that came; 0 if none
    came: Tensor  # [time, sensor, lane, channel, horizon], 1 where a fresh reading came on that very tick, else 0


@dataclass(frozen=True)
class Windows:
    history: Snapshots
    level: Tensor  # [time, sensor, channel], NaN where a reading is not fresh
    encoder: Encoder[Profile | Days]

    @cached_property
    def _restarts(self) -> Ints:  # [time], how many so far
        return np.cumsum(self.history.restart)

    def at(self, rows: Ints, skipped: int = 0) -> Window:
        """`rows` numbers snapshots as [time, lane], and `skipped` snapshots before the first went unseen.

        No target comes from beyond the end of `history`.
        """
        tick = self.history.tick
        previous = np.vstack([(rows[0] - 1 - skipped) % len(tick), rows[:-1]])
        carried = (previous < rows) & (self._restarts[previous] == self._restarts[rows])
        gap = np.where(carried, tick[rows] - tick[previous], 0)
        inputs = self.encoder.encode(self.history, rows, gap)

        due = tick[rows][..., None] + np.arange(1, self.encoder.horizon + 1)  # [time, lane, horizon]
        found = np.minimum(np.searchsorted(tick, due), len(tick) - 1)
        target = take(self.level, found)
        target[torch.as_tensor(tick[found] != due, device=target.device)] = torch.nan
        change = target.permute(0, 3, 1, 4, 2).contiguous() - inputs.level[..., None]
        return Window(inputs, change.nan_to_num(), (~change.isnan()).float())
