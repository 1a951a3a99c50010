"""From snapshots to the network's inputs, by the same code in training and in the stream.

Tensors are [sensor, time, lane, ...]. A lane is one stretch of time: training runs several side by side.
"""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.forecast.calendar import Calendar, is_weekend
from nodewake.models.forecast.horizons import knots_of
from nodewake.models.forecast.profile import Days, Profile
from nodewake.models.forecast.recent import Diary, RecentDays
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.stream.snapshots import Snapshots

READING_FEATURES = 11
CURVES = 4
SERIES = 4
HARMONICS = np.array([1, 2, 3])
CLOCK_FEATURES = 2 * len(HARMONICS) + 3
OLDEST_TICKS = 64
LOOK_BACK_TICKS = np.array([8, 4, 2, 1])  # for what was usual when a stale reading was taken
CONFIDENCE_PER_TICK = 0.7
DARK_TICKS = 12
UNUSUAL_LEVELS = 1.5
ORDINARY, EXTREME, DARK, STRANGE_DAY = SITUATIONS = range(4)

Usual = TypeVar("Usual", bound=Profile | Days, covariant=True)
Recent = TypeVar("Recent", bound=RecentDays | Diary, covariant=True)


@dataclass(frozen=True)
class Inputs:
    gap: Ints  # [time, lane], ticks since the previous snapshot; 0 where the hidden state starts afresh
    clock: Tensor  # [time, lane, CLOCK_FEATURES]
    pace: Tensor  # [channel, horizon], the typical change of level
    # The rest are [sensor, time, lane, channel, ...].
    level: Tensor  # the latest reading, or the usual one when there is none
    familiarity: Tensor  # from 0 to 1
    situation: Tensor  # one of SITUATIONS, each of which has its own calibration
    readings: Tensor  # [..., READING_FEATURES]
    # [..., SERIES], whose trends are followed: the level, its distance from the profile and from recent days, and 1
    # where it is stale
    series: Tensor
    # [..., CURVES, horizon], changes that may come: to the profile, along it, as of late, and as of late on such days
    curves: Tensor
    spread: Tensor  # [..., horizon], the profile's


@dataclass(frozen=True)
class Encoder(Generic[Usual, Recent]):
    scaling: Scaling
    calendar: Calendar
    profile: Usual
    recent: Recent
    pace: Floats  # [channel, horizon]

    @property
    def horizon(self) -> int:
        return int(self.pace.shape[1])

    @property
    def knots(self) -> Ints:
        return knots_of(self.horizon)

    def encode(self, snapshots: Snapshots, rows: Ints, gap: Ints, astray: Ints | None = None) -> Inputs:
        """The inputs for the snapshots numbered `rows`, which is [time, lane] like `gap`.

        Training poses strange days with `astray` [lane]: by so many slots, all that is usual is out of place.
        """
        now = len(LOOK_BACK_TICKS)
        ahead = np.concatenate([-LOOK_BACK_TICKS, np.arange(self.horizon + 1)])
        day, slot = self.calendar.locate(snapshots.tick[rows][..., None] + ahead)
        strange = self.calendar.is_strange(day[..., now]) | self.calendar.is_strange(day[..., -1])
        if astray is not None:
            slot, strange = (slot + astray[:, None]) % self.calendar.slots, strange | (astray > 0)
        usual, spread = self.profile.at(day, slot).permute(5, 3, 0, 1, 4, 2).contiguous()

        def tensor(array: Floats | Bools) -> Tensor:
            return torch.as_tensor(array, dtype=torch.float32, device=usual.device)

        latest = self.scaling.level(snapshots.value[rows])
        age_ticks = np.minimum(snapshots.age_s[rows] / float(self.calendar.tick_s), OLDEST_TICKS)
        cells = [latest, self.scaling.familiarity(latest), ~snapshots.fresh[rows], age_ticks]
        level, familiarity, stale, age = tensor(np.stack(cells)).permute(0, 3, 1, 2, 4).contiguous()
        back = torch.bucketize(age, tensor(LOOK_BACK_TICKS[::-1] * 0.75))
        usual_then, usual = usual.gather(-1, now - back[..., None])[..., 0], usual[..., now:]
        unheard = level.isnan()
        level, usual_then = (torch.where(unheard, usual[..., 0], each) for each in (level, usual_then))

        day, slot = day[..., now:], slot[..., now:]
        recent = tensor(self.recent.at(day, slot)).permute(4, 0, 1, 5, 3, 2)  # [..., 3, ahead]
        usual_steps = usual.diff()[..., None, :]
        new_slot = (np.diff(slot) != 0) | (np.diff(day) != 0)
        steps = recent[..., 1:, 1:] * tensor(new_slot)[:, :, None, None]
        steps = torch.cat([usual_steps, torch.where(steps.isnan(), usual_steps, steps)], dim=-2)
        to_usual = usual[..., None, 1:] - level[..., None, None]

        confidence, surprise = CONFIDENCE_PER_TICK**age, level - usual_then
        unlike_of_late = (level - recent[..., 0, 0]).nan_to_num()
        standing, size = (tensor(part)[:, None, None] for part in self.scaling.standing)
        readings = [
            *(level, level * size.exp() + standing, size.expand_as(level), surprise, usual[..., 0] - usual_then),
            *(unlike_of_late, stale, age.log1p() / 2),
            *(confidence, confidence * level, confidence * surprise),
        ]
        situation = torch.where(age > DARK_TICKS, DARK, torch.where(level.abs() > UNUSUAL_LEVELS, EXTREME, ORDINARY))
        return Inputs(
            gap=gap,
            clock=tensor(self._clock(day[..., 0], slot[..., 0], strange, gap)),
            pace=tensor(self.pace),
            level=level,
            familiarity=familiarity.nan_to_num(1),
            situation=torch.where((tensor(strange)[..., None] > 0) & (situation != DARK), STRANGE_DAY, situation),
            readings=torch.stack(readings, dim=-1),
            series=torch.stack([level, level - usual[..., 0], unlike_of_late, stale], dim=-1),
            curves=torch.cat([to_usual, steps.cumsum(-1)], dim=-2),
            spread=spread[..., now + 1 :],
        )

    def _clock(self, day: Ints, slot: Ints, strange: Bools, gap: Ints) -> Floats:
        angle = 2 * np.pi * slot[..., None] / self.calendar.slots * HARMONICS
        # Where the history had only one kind of day, the weights for the other were never trained.
        weekend = is_weekend(day) & ~strange & bool(self.calendar.weekdays)
        return np.dstack([np.sin(angle), np.cos(angle), weekend, strange, np.log(gap.clip(1, OLDEST_TICKS))])
