"""From snapshots to the network's inputs, by the same code in training and in the stream.

Tensors are [time, sensor, lane, ...]. A lane is one stretch of time: training runs several side by side.
"""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Ints
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.profile import Days, Profile
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.stream.snapshots import Snapshots

READING_FEATURES = 4
HARMONICS = np.array([1, 2, 3])
CLOCK_FEATURES = 2 * len(HARMONICS) + 1
OLDEST_TICKS = 64

Usual = TypeVar("Usual", bound=Profile | Days, covariant=True)


@dataclass(frozen=True)
class Inputs:
    gap: Ints  # [time, lane], ticks since the previous snapshot; 0 where the hidden state starts afresh
    level: Tensor  # [time, sensor, lane, channel], the latest reading, or the usual one when there is none
    familiarity: Tensor  # [time, sensor, lane, channel], from 0 to 1
    readings: Tensor  # [time, sensor, lane, channel × READING_FEATURES]
    clock: Tensor  # [time, 1, lane, CLOCK_FEATURES]
    usual_change: Tensor  # [time, sensor, lane, channel, horizon], from `level` to the profile
    usual_spread: Tensor  # [time, sensor, lane, channel, horizon]


@dataclass(frozen=True)
class Encoder(Generic[Usual]):
    scaling: Scaling
    calendar: Calendar
    profile: Usual
    horizon: int

    def encode(self, snapshots: Snapshots, rows: Ints, gap: Ints) -> Inputs:
        """The inputs for the snapshots numbered `rows`, which is [time, lane] like `gap`."""
        day, slot = self.calendar.locate(snapshots.tick[rows][..., None] + np.arange(self.horizon + 1))
        kind = self.calendar.kind_of(day)
        usual, spread = self.profile.at(day, kind, slot).permute(5, 0, 3, 1, 4, 2).contiguous()

        age_ticks = np.minimum(snapshots.age_s[rows] / float(self.calendar.tick_s), OLDEST_TICKS)
        latest = self.scaling.level(snapshots.value[rows])
        cells = np.stack([latest, self.scaling.familiarity(latest), ~snapshots.fresh[rows], age_ticks])
        level, familiarity, stale, age = torch.as_tensor(cells, dtype=torch.float32, device=usual.device).transpose(
            2, 3
        )
        level = torch.where(level.isnan(), usual[..., 0], level)

        angle = 2 * np.pi * slot[..., :1] / self.calendar.slots * HARMONICS
        clock = np.concatenate([np.sin(angle), np.cos(angle), kind[..., :1]], axis=-1)
        return Inputs(
            gap=gap,
            level=level,
            familiarity=familiarity.nan_to_num(1),
            readings=torch.cat([level, level - usual[..., 0], stale, age.log1p() / 2], dim=-1),
            clock=torch.as_tensor(clock, dtype=torch.float32, device=usual.device)[:, None],
            usual_change=usual[..., 1:] - level[..., None],
            usual_spread=spread[..., 1:],
        )
