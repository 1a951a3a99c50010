"""What each sensor usually reads at each time of day: the mean and the standard deviation of its level."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.calendar import MAX_SLOTS, WEEK, Calendar, is_weekend, weekday_of

# What a day counts for in the profile of another.
SAME_WEEKDAY, SAME_KIND, OTHER_KIND = 3.0, 1.0, 0.02
NEAREST_DAYS = 56  # Those further off are another season.
EARLIER_MODEL_DAYS = 5.0
SMOOTHING_SLOTS = 2  # on each side, of five minutes


@dataclass(frozen=True)
class Profile:
    table: Tensor  # [weekday, slot, sensor, channel, 2]

    def at(self, day: Ints, slot: Ints) -> Tensor:
        """From [time, lane, ahead] to [time, lane, ahead, sensor, channel, 2]."""
        return take(self.table.flatten(0, 1), weekday_of(day) * self.table.shape[1] + slot)

    def moments(self) -> Tensor:
        """[weekday, slot, 3, sensor, channel], as if of one day each. A sensor that is NaN counts for nothing."""
        mean, deviation = self.table.unbind(-1)
        return torch.stack([~mean.isnan(), mean, mean.square() + deviation.square()], dim=2).nan_to_num()


@dataclass(frozen=True)
class Days:
    """The history, day by day. In training it stands in for the profile."""

    day: Ints  # [day]
    moments: Tensor  # [day, slot, 3, sensor, channel]: the count, the sum and the sum of squares of the levels
    earlier: Tensor | None  # [weekday, slot, 3, sensor, channel], those of an earlier model
    random: np.random.Generator

    @staticmethod
    def of(level: Tensor, tick: Ints, calendar: Calendar, seed: int, earlier: Profile | None = None) -> Days:
        """`level` is [time, sensor, channel], and NaN where a reading is not fresh."""
        day, slot = calendar.locate(tick)
        days = np.unique(day)
        moments = level.new_zeros(len(days), calendar.slots, 3, *level.shape[1:])
        if calendar.weekdays:
            for index, each in enumerate(days):
                rows = np.flatnonzero(day == each)
                moments[index] = _moments(take(level, rows), slot[rows], calendar.slots)
        prior = EARLIER_MODEL_DAYS * earlier.moments().to(level) if earlier else None
        return Days(days, moments, prior, np.random.default_rng(seed))

    def profile(self) -> Profile:
        """From the latest days."""
        week = np.arange(WEEK) - weekday_of(np.array(0))
        weight = torch.as_tensor(_likeness(week[:, None], self.day[-NEAREST_DAYS:])).to(self.moments)
        totals = torch.tensordot(weight, self.moments[-NEAREST_DAYS:], dims=1)
        return Profile(_statistics(totals if self.earlier is None else totals + self.earlier))

    def at(self, day: Ints, slot: Ints) -> Tensor:
        """Like `Profile.at`, from the other days alone, weighted at random in each lane (a Bayesian bootstrap).

        With any day of the lane, a profile would hold the readings to be forecast. With fixed weights it would still
        tell the network which day it is, and the network would learn that day by heart.
        """
        slots, lanes, count = self.moments.shape[1], day.shape[1], min(NEAREST_DAYS, len(self.day))
        first_day, last_day = day.min((0, 2)), day.max((0, 2))
        # Successive snapshots look ahead to mostly the same slots, and each is worked out once.
        key = (day * slots + slot) * lanes + np.arange(lanes)[:, None]
        keys, first, key_of = np.unique(key, return_index=True, return_inverse=True)
        day, slot = day.ravel()[first, None], slot.ravel()[first, None]
        near = (np.searchsorted(self.day, day) - count // 2).clip(0, len(self.day) - count) + np.arange(count)
        other = (self.day < first_day[:, None]) | (self.day > last_day[:, None])  # [lane, day]
        luck = (other * self.random.exponential(size=other.shape))[keys[:, None] % lanes, near]
        weight = luck * _likeness(day, self.day[near])  # [key, day]
        totals = torch.nn.functional.embedding_bag(
            torch.as_tensor(near * slots + slot, device=self.moments.device),
            self.moments.flatten(2).flatten(0, 1),
            mode="sum",
            per_sample_weights=torch.as_tensor(weight).to(self.moments),
        ).view(-1, *self.moments.shape[2:])
        if self.earlier is not None:
            totals += take(self.earlier.flatten(0, 1), (weekday_of(day) * slots + slot)[:, 0])
        return take(_statistics(totals), key_of)


def take(table: Tensor, rows: Ints) -> Tensor:
    """`table[rows]`, several times faster."""
    index = torch.as_tensor(rows.ravel(), device=table.device)
    return table.index_select(0, index).view(*rows.shape, *table.shape[1:])


def _moments(level: Tensor, slot: Ints, slots: int) -> Tensor:
    """One day's, [slot, 3, sensor, channel], smoothed over the neighbouring slots."""
    known = level.nan_to_num()
    powers = torch.stack([~level.isnan(), known, known.square()], dim=1)
    reach = SMOOTHING_SLOTS * slots // MAX_SLOTS
    padded = level.new_zeros(slots + 2 * reach, *powers.shape[1:])
    padded.index_add_(0, torch.as_tensor(slot + reach, device=level.device), powers)
    moments = padded.unfold(0, 2 * reach + 1, 1).sum(-1)
    # A day counts once, however many readings it has in a slot.
    return moments / moments[:, :1].clamp(min=1)


def _likeness(day: Ints, other: Ints) -> Floats:
    same_kind = np.where(is_weekend(day) == is_weekend(other), SAME_KIND, OTHER_KIND)
    return np.where(weekday_of(day) == weekday_of(other), SAME_WEEKDAY, same_kind)


def _statistics(moments: Tensor) -> Tensor:
    """From [..., 3, sensor, channel] to [..., sensor, channel, 2]. Where nothing was heard, both are 0."""
    count, total, squares = moments.unbind(-3)
    count = count.clamp(min=1e-9)
    mean = total / count
    return torch.stack([mean, (squares / count - mean.square()).clamp(min=0).sqrt()], dim=-1)
