"""What training makes of a history before any descent: scales, daily patterns, and windows to learn and check on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Floats, Ints
from nodewake.models.errors import InputError
from nodewake.models.forecast.architecture import Part
from nodewake.models.forecast.calendar import Calendar
from nodewake.models.forecast.encoding import Encoder
from nodewake.models.forecast.inheritance import Inheritance
from nodewake.models.forecast.outages import with_outages
from nodewake.models.forecast.profile import Days, Profile
from nodewake.models.forecast.recent import Diary, RecentDays, remembers_days
from nodewake.models.forecast.scaling import Scaling
from nodewake.models.forecast.settings import Settings
from nodewake.models.forecast.windows import Windows, typical_changes
from nodewake.models.stream.snapshots import Snapshots

HELD_OUT = 0.1
LEAST_HELD_OUT = 6  # snapshots, beside those of the horizon
TAUGHT_OUTAGES, CHECKED_OUTAGES = 0.02, 0.15  # shares of the readings
MAX_BRIDGED_TICKS = 16


@dataclass(frozen=True)
class Lessons:
    split: int  # the first snapshot that is held out
    whole: Windows  # all of the history
    past: Windows  # that before the split
    held_out: Windows  # all of it, but with the profile of the past
    bridged: Tensor  # [time, sensor, channel], the past's levels with short gaps filled
    encoder: Encoder[Profile, RecentDays]  # for the stream

    @staticmethod
    def of(history: Snapshots, settings: Settings, earlier: Inheritance | None) -> Lessons:
        split, seed, device = _first_held_out(history, settings.horizon), settings.seed, settings.device
        past, without = history[:split], settings.architecture.without
        scaling, calendar = Scaling.fit(history, split), Calendar.fit(past.tick, history.tick_s, settings.timezone)
        if earlier:
            scaling, calendar = earlier.scaling(scaling), earlier.calendar(calendar)
        held = scaling.level(history.value)
        fresh = np.where(history.fresh, held, np.nan)
        level = torch.as_tensor(fresh, device=device)
        bridged = torch.cat(
            [torch.as_tensor(bridge(fresh[part], history.tick[part])) for part in np.s_[:split, split:]]
        )
        bridged = bridged.to(device)

        profiled = torch.full_like(level, torch.nan) if Part.PROFILE in without else bridged
        prior = earlier.profile() if earlier else None
        past_days, days = (Days.of(profiled[:end], history.tick[:end], calendar, seed, prior) for end in (split, None))
        start = (earlier and earlier.recent(calendar, history.tick[0])) or RecentDays.blank(
            calendar.slots, held.shape[1:]
        )
        diary = Diary.of(
            scaling.credible(held) if remembers_days(settings.architecture, calendar) else held * np.nan,
            history.tick,
            calendar,
            start,
        )
        pace = earlier.pace if earlier else typical_changes(level[:split], held[:split], past.tick, settings.horizon)

        def encoder(profile: Profile | Days) -> Encoder[Profile | Days, Diary]:
            return Encoder(scaling, calendar, profile, diary, pace)

        interrupted = with_outages(history, TAUGHT_OUTAGES, seed)
        return Lessons(
            split,
            whole=Windows(interrupted, level, encoder(days)),
            past=Windows(interrupted[:split], level[:split], encoder(past_days)),
            held_out=Windows(history, level, encoder(past_days.profile())),
            bridged=bridged[:split],
            encoder=Encoder(scaling, calendar, days.profile(), diary.latest, pace),
        )

    def darkened(self, seed: int) -> Windows:
        """`held_out` with long silences. A dark sensor's intervals can be checked in no other way."""
        history = self.held_out.history
        dark = with_outages(history[self.split :], CHECKED_OUTAGES, seed)
        return replace(self.held_out, history=Snapshots.join([history[: self.split], dark]))


def bridge(level: Floats, tick: Ints) -> Floats:
    """[time, sensor, channel] with each short gap filled by a straight line. It looks ahead, so it is no input."""
    series = level.reshape(len(level), -1).T.copy()
    for each in series:
        heard, gaps = tick[~np.isnan(each)], np.flatnonzero(np.isnan(each))
        if len(heard) > 1 and len(gaps):
            after = np.searchsorted(heard, tick[gaps])
            span = np.diff(heard, prepend=-np.inf, append=np.inf)[after]
            gaps = gaps[span <= MAX_BRIDGED_TICKS]
            each[gaps] = np.interp(tick[gaps], heard, each[~np.isnan(each)])
    return np.ascontiguousarray(series.T).reshape(level.shape)


def _first_held_out(history: Snapshots, horizon: int) -> int:
    if horizon < 1:
        raise InputError(f"The horizon must be at least 1 tick, not {horizon}.")
    least_held_out = horizon + LEAST_HELD_OUT
    if len(history) < 3 * least_held_out:
        raise InputError(
            f"Training to forecast {horizon} ticks ahead needs readings on at least {3 * least_held_out} ticks "
            f"of {history.tick_s} s, and the history has {len(history)}."
        )
    if not (np.diff(history.tick) <= horizon).any():
        raise InputError(
            f"No two snapshots of the history are within {horizon} ticks of {history.tick_s} s, so there is "
            "nothing to learn from. Set a longer tick."
        )
    # The furthest forecasts need as many snapshots again to be checked on.
    return len(history) - max(least_held_out, min(2 * horizon, len(history) // 3), int(HELD_OUT * len(history)))
