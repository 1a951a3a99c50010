"""What each sensor usually reads at each time of day."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Ints
from nodewake.models.forecast.calendar import MAX_SLOTS, Calendar

OTHER_KIND_DAYS = 0.2  # What days of any kind count for, so that an unseen kind of day still has a profile.
SMOOTHING_SLOTS = 2  # on each side, of five minutes


@dataclass(frozen=True)
class Profile:
    """The mean and the standard deviation of the level, on a page for each kind of day.

    For training, each day of the history has its own page after those, made without that day. Otherwise the profile
    would hold the very readings to be forecast, and the network would trust it too far.
    """

    pages: Tensor  # [page, slot, sensor, channel, 2]
    days: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # those with their own page, rising

    def at(self, day: Ints, kind: Ints, slot: Ints) -> Tensor:
        """[..., sensor, channel, 2]"""
        first = len(self.pages) - len(self.days)
        page = np.where(np.isin(day, self.days), first + np.searchsorted(self.days, day), kind)
        return take(self.pages.flatten(0, 1), page * self.pages.shape[1] + slot)


def take(table: Tensor, rows: Ints) -> Tensor:
    """`table[rows]`, several times faster."""
    index = torch.as_tensor(rows.ravel(), device=table.device)
    return table.index_select(0, index).view(*rows.shape, *table.shape[1:])


def fit_profile(level: Tensor, tick: Ints, calendar: Calendar, *, leave_days_out: bool) -> Profile:
    """`level` is [time, sensor, channel], and NaN where a reading is not fresh."""
    day, slot = calendar.locate(tick)
    days, starts = np.unique(np.maximum.accumulate(day), return_index=True)
    own_days = days if leave_days_out else days[:0]
    pages = level.new_zeros(calendar.kinds + len(own_days), calendar.slots, *level.shape[1:], 2)
    if calendar.slots == 1:
        return Profile(pages[: calendar.kinds])

    spans = [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(tick)], strict=True)]
    kinds = calendar.kind_of(days).tolist()
    totals = level.new_zeros(calendar.kinds, 3, calendar.slots, *level.shape[1:])
    for kind, span in zip(kinds, spans, strict=True):
        totals[kind] += _moments(level[span], slot[span], calendar.slots)
    total = totals.sum(0)
    for kind in range(calendar.kinds):
        pages[kind] = _page(totals[kind], total)
    for page, kind, span in zip(pages[calendar.kinds :], kinds, spans, strict=False):
        own = _moments(level[span], slot[span], calendar.slots)
        page[:] = _page(totals[kind] - own, total - own)
    return Profile(pages, own_days)


def _moments(level: Tensor, slot: Ints, slots: int) -> Tensor:
    """The count, the sum and the sum of squares of one day's levels: [3, slot, sensor, channel], smoothed."""
    known = level.nan_to_num()
    powers = torch.stack([~level.isnan(), known, known.square()])
    reach = SMOOTHING_SLOTS * slots // MAX_SLOTS
    padded = level.new_zeros(3, slots + 2 * reach, *level.shape[1:])
    padded.index_add_(1, torch.as_tensor(slot + reach, device=level.device), powers)
    moments = padded.unfold(1, 2 * reach + 1, 1).sum(-1)
    # A day counts once, however many readings it has in a slot.
    return moments / moments[0].clamp(min=1)


def _page(same_kind: Tensor, any_kind: Tensor) -> Tensor:
    prior = any_kind[1:] / any_kind[0].clamp(min=1)
    mean, square = (same_kind[1:] + OTHER_KIND_DAYS * prior) / (same_kind[0] + OTHER_KIND_DAYS)
    return torch.stack([mean, (square - mean.square()).clamp(min=0).sqrt()], dim=-1)
