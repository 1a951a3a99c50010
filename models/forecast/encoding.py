"""From snapshots to the network's inputs, by the same code in training and in the stream."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.forecast.calendar import Calendar, is_weekend
from nodewake.models.forecast.flow import steps_over
from nodewake.models.forecast.horizons import knots_of
from nodewake.models.forecast.inputs import HARMONICS, Inputs
from nodewake.models.forecast.profile import Days, Profile
from nodewake.models.forecast.recent import Diary, Following, RecentDays
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.stream.snapshots import Snapshots

OLDEST_TICKS = 64
LOOK_BACK_TICKS = np.array([8, 4, 2, 1])  # for what was usual when a stale reading was taken
CONFIDENCE_PER_TICK = 0.7
DARK_TICKS = 12
UNUSUAL_LEVELS = 1.5
ORDINARY, EXTREME, DARK, STRANGE_DAY = SITUATIONS = range(4)

Usual = TypeVar("Usual", bound=Profile | Days, covariant=True)
Recent = TypeVar("Recent", bound=RecentDays | Following | Diary, covariant=True)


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
        usual, spread = self.profile.at(day, slot).permute(5, 0, 1, 4, 2, 3).contiguous()

        def tensor(array: Floats | Ints | Bools) -> Tensor:
            return torch.as_tensor(array, dtype=torch.float32, device=usual.device)

        latest = self.scaling.level(snapshots.value[rows])
        age_ticks = np.minimum(snapshots.age_s[rows] / float(self.calendar.tick_s), OLDEST_TICKS)
        # PyTorch may round a power or a logarithm differently at the end of an array, and batches would then show.
        by_age = [np.log1p(age_ticks) / 2, np.exp(age_ticks * np.float32(np.log(CONFIDENCE_PER_TICK)))]
        cells = [latest, self.scaling.familiarity(latest), ~snapshots.fresh[rows], age_ticks, *by_age]
        level, familiarity, stale, age, log_age, confidence = tensor(np.stack(cells, dtype=np.float32)).mT.contiguous()
        back = torch.bucketize(age, tensor(LOOK_BACK_TICKS[::-1] * 0.75))
        usual_then, usual_now = usual.gather(-2, now - back[..., None, :])[..., 0, :], usual[..., now, :]
        unheard = level.isnan()
        level, usual_then = (torch.where(unheard, usual_now, each) for each in (level, usual_then))

        day, slot = day[..., now:], slot[..., now:]
        recent = tensor(self.recent.at(day, slot)).permute(0, 1, 5, 3, 2, 4)  # [..., 3, ahead, sensor]
        new_slot = tensor((np.diff(slot) != 0) | (np.diff(day) != 0))[:, :, None, None, :, None]
        curves = _curves(level, usual[..., now:, :], recent[..., 1:, 1:, :] * new_slot)

        surprise, unlike_of_late = level - usual_then, (level - recent[..., 0, 0, :]).nan_to_num()
        standing, size = (tensor(part.T) for part in self.scaling.standing)
        readings = [
            *(level, level * size.exp() + standing, size.expand_as(level), surprise, usual_now - usual_then),
            *(unlike_of_late, stale, log_age),
            *(confidence, confidence * level, confidence * surprise),
        ]
        situation = torch.where(level.abs() > UNUSUAL_LEVELS, EXTREME, ORDINARY)
        situation = torch.where(tensor(strange)[..., None, None] > 0, STRANGE_DAY, situation)
        return Inputs(
            flow_steps=steps_over(gap),
            gap=tensor(gap),
            clock=tensor(self._clock(day[..., 0], slot[..., 0], strange, gap)),
            pace=tensor(self.pace)[..., None].expand(*gap.shape, -1, -1, -1),
            level=level,
            familiarity=familiarity.nan_to_num(1),
            situation=torch.where(age > DARK_TICKS, DARK, situation),
            readings=torch.stack(readings, dim=-2),
            series=torch.stack([level, level - usual_now, unlike_of_late, stale], dim=-2),
            curves=curves,
            spread=spread[..., now + 1 :, :],
        )

    def _clock(self, day: Ints, slot: Ints, strange: Bools, gap: Ints) -> Floats:
        angle = 2 * np.pi * slot[..., None] / self.calendar.slots * HARMONICS
        # Where the history had only one kind of day, the weights for the other were never trained.
        weekend = is_weekend(day) & ~strange & bool(self.calendar.weekdays)
        return np.dstack([np.sin(angle), np.cos(angle), weekend, strange, np.log(gap.clip(1, OLDEST_TICKS))])


def _curves(level: Tensor, usual: Tensor, recent_steps: Tensor) -> Tensor:
    """`Inputs.curves`, from the profile [..., now and ahead, sensor] and recent days' [..., 2, ahead, sensor]."""
    usual_steps = usual.diff(dim=-2)[..., None, :, :]
    steps = torch.cat([usual_steps, torch.where(recent_steps.isnan(), usual_steps, recent_steps)], dim=-3)
    return torch.cat([usual[..., None, 1:, :] - level[..., None, None, :], steps.cumsum(-2)], dim=-3)
