"""From snapshots to the network's inputs, by the same code in training and in the stream.

Tensors are [time, sensor, lane, ...]. A lane is one stretch of time: training runs several side by side.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Ints
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.stream.snapshots import Snapshots

READING_FEATURES = 4
HARMONICS = np.array([1, 2, 3])
CLOCK_FEATURES = 2 * len(HARMONICS) + 1
OLDEST_TICKS = 64


@dataclass(frozen=True)
class Inputs:
    gap: Ints  # [time, lane], ticks since the previous snapshot; 0 where the hidden state starts afresh
    level: Tensor  # [time, sensor, lane, channel], the latest reading, or the usual one when there is none
    readings: Tensor  # [time, sensor, lane, channel × READING_FEATURES]
    clock: Tensor  # [time, 1, lane, CLOCK_FEATURES]
    usual_change: Tensor  # [time, sensor, lane, channel, horizon], from `level` to the profile
    usual_spread: Tensor  # [time, sensor, lane, channel, horizon]


@dataclass(frozen=True)
class Encoder:
    scaling: Scaling
    calendar: Calendar
    profile: Profile
    horizon: int

    def encode(self, snapshots: Snapshots, rows: Ints, gap: Ints) -> Inputs:
        """The inputs for the snapshots numbered `rows`, which is [time, lane] like `gap`."""
        day, slot = self.calendar.locate(snapshots.tick[rows][..., None] + np.arange(self.horizon + 1))
        kind = self.calendar.kind_of(day)
        usual, spread = self.profile.at(day, kind, slot).permute(5, 0, 3, 1, 4, 2).contiguous()

        age_ticks = np.minimum(snapshots.age_s[rows] / float(self.calendar.tick_s), OLDEST_TICKS)
        cells = np.stack([self.scaling.level(snapshots.value[rows]), ~snapshots.fresh[rows], age_ticks])
        level, stale, age = torch.as_tensor(cells, dtype=torch.float32, device=usual.device).transpose(2, 3)
        level = torch.where(level.isnan(), usual[..., 0], level)

        angle = 2 * np.pi * slot[..., :1] / self.calendar.slots * HARMONICS
        clock = np.concatenate([np.sin(angle), np.cos(angle), kind[..., :1]], axis=-1)
        return Inputs(
            gap=gap,
            level=level,
            readings=torch.cat([level, level - usual[..., 0], stale, age.log1p() / 2], dim=-1),
            clock=torch.as_tensor(clock, dtype=torch.float32, device=usual.device)[:, None],
            usual_change=usual[..., 1:] - level[..., None],
            usual_spread=spread[..., 1:],
        )
