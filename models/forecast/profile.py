"""What each sensor usually reads at each time of day: the mean and the standard deviation of its level."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Ints
from nodewake.models.forecast.calendar import MAX_SLOTS, Calendar

OTHER_KIND_DAYS = 0.2  # What days of any kind count for, so that an unseen kind of day still has a profile.
SMOOTHING_SLOTS = 2  # on each side, of five minutes


@dataclass(frozen=True)
class Profile:
    table: Tensor  # [kind of day, slot, sensor, channel, 2]

    def at(self, day: Ints, kind: Ints, slot: Ints) -> Tensor:
        """From [time, lane, ahead] to [time, lane, ahead, sensor, channel, 2]."""
        return take(self.table.flatten(0, 1), kind * self.table.shape[1] + slot)


@dataclass(frozen=True)
class Days:
    """The history, day by day. In training it stands in for the profile."""

    calendar: Calendar
    day: Ints  # [day]
    moments: Tensor  # [day, slot, 3, sensor, channel]: the count, the sum and the sum of squares of the levels
    random: np.random.Generator

    @staticmethod
    def of(level: Tensor, tick: Ints, calendar: Calendar, seed: int) -> Days:
        """`level` is [time, sensor, channel], and NaN where a reading is not fresh."""
        day, slot = calendar.locate(tick)
        days = np.unique(day)
        moments = level.new_zeros(len(days), calendar.slots, 3, *level.shape[1:])
        if calendar.slots > 1:
            for index, each in enumerate(days):
                rows = np.flatnonzero(day == each)
                moments[index] = _moments(take(level, rows), slot[rows], calendar.slots)
        return Days(calendar, days, moments, np.random.default_rng(seed))

    def profile(self) -> Profile:
        of_kind = self.calendar.kind_of(self.day) == np.arange(self.calendar.kinds)[:, None]
        totals = torch.tensordot(torch.as_tensor(of_kind).to(self.moments), self.moments, dims=1)
        return Profile(_statistics(totals, totals.sum(0)))

    def at(self, day: Ints, kind: Ints, slot: Ints) -> Tensor:
        """Like `Profile.at`, from the other days alone, weighted at random in each lane (a Bayesian bootstrap).

        With its own day, a profile would hold the readings to be forecast. With fixed weights it would still tell
        the network which day it is, and the network would learn that day by heart.
        """
        slots, lanes = self.calendar.slots, day.shape[1]
        # Successive snapshots look ahead to mostly the same slots, and each is worked out once.
        key = (day * slots + slot) * lanes + np.arange(lanes)[:, None]
        keys, first, key_of = np.unique(key, return_index=True, return_inverse=True)
        day, kind, slot = (part.ravel()[first, None] for part in (day, kind, slot))
        weight = self.random.exponential(size=(lanes, len(self.day)))[keys % lanes] * (self.day != day)  # [key, day]
        rows = torch.as_tensor(np.arange(len(self.day)) * slots + slot, device=self.moments.device)
        table = self.moments.flatten(2).flatten(0, 1)
        same_kind, any_kind = (
            torch.nn.functional.embedding_bag(
                rows, table, mode="sum", per_sample_weights=torch.as_tensor(weights).to(table)
            ).view(-1, *self.moments.shape[2:])
            for weights in (weight * (self.calendar.kind_of(self.day) == kind), weight)
        )
        return take(_statistics(same_kind, any_kind), key_of)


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


def _statistics(same_kind: Tensor, any_kind: Tensor) -> Tensor:
    """From moments [..., 3, sensor, channel] to [..., sensor, channel, 2]."""
    prior = any_kind[..., 1:, :, :] / any_kind[..., :1, :, :].clamp(min=1)
    blended = (same_kind[..., 1:, :, :] + OTHER_KIND_DAYS * prior) / (same_kind[..., :1, :, :] + OTHER_KIND_DAYS)
    mean, square = blended.unbind(-3)
    return torch.stack([mean, (square - mean.square()).clamp(min=0).sqrt()], dim=-1)
