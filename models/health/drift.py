"""Which channels drift: for most of half a day, they lie further to one side of their peers than they ever did.

It works on hourly means, since what must not be taken for drift, such as a jam, lasts for hours at any tick.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nodewake.models.arrays import Bools, Floats, Ints
from nodewake.models.health.peers import Peers, quantile

HOUR_S = 3600
WINDOW_HOURS, EXCUSED_HOURS = 14, 2
RECOVERY_HOURS = 3
MIN_HOURS = 40
MARGIN = 2.0  # over the most that the history showed
LEAST_SCALES = 0.5  # A smaller shift hardly moves a forecast, however sure it is.
SHORT_HISTORY_HOURS = 168  # It has not shown all that is normal, so the tolerance is doubled for a history this long.
FOLLOW_HOURS = 14 * 24  # Seasons change how sensors follow each other, so a slower change than this is normal.
ACCEPT_HOURS = 3 * 24  # A shift that holds steady for this long is the new normal.


def ticks_per_hour(tick_s: Fraction) -> int:
    """A tick that is longer than an hour takes its place."""
    return max(1, round(HOUR_S / tick_s))


def lasting(excess: Floats) -> Floats:
    """From [hour, ...], the excess that all but a few hours reach on the same side. An unknown hour has none."""
    ranked = np.sort(np.nan_to_num(excess), axis=0)
    held: Floats = ranked[EXCUSED_HOURS].clip(min=0) + ranked[-1 - EXCUSED_HOURS].clip(max=0)
    return held


@dataclass(frozen=True)
class DriftNorms:
    peers: Peers
    tolerance: Floats  # [sensor, channel], infinite where drift cannot be judged

    @staticmethod
    def fit(hourly: Floats, scale: Floats) -> DriftNorms:
        """From the means [hour, sensor, channel], with NaN for missing, and how much each sensor varies."""
        peers = Peers.fit(hourly)
        if len(hourly) < MIN_HOURS:
            return DriftNorms(peers, np.full(hourly.shape[1:], np.inf))
        excess = np.stack([peers.excess(hour, hour) for hour in hourly])
        windows = np.moveaxis(sliding_window_view(excess, WINDOW_HOURS, axis=0), -1, 1)
        worst = np.max([np.abs(lasting(window)) for window in windows], axis=0)
        hours = np.count_nonzero(~np.isnan(excess), axis=0)
        usual = np.maximum(MARGIN * worst, quantile(np.abs(excess), 0.8))
        tolerance = np.maximum(usual * (1 + SHORT_HISTORY_HOURS / hours.clip(min=1)), LEAST_SCALES * scale)
        return DriftNorms(peers, np.where(hours >= MIN_HOURS, tolerance, np.inf))


@dataclass
class Drift:
    tick: Ints  # [hour], the first of each of the last hours with readings, and then of the present one
    excess: Floats  # [hour, sensor, channel]
    total: Floats  # [sensor, channel], of the present hour's readings
    count: Ints  # [sensor, channel]
    bias: Floats  # [sensor, channel], the shift from its peers that has become normal
    shift: Floats  # [sensor, channel], as it was when the drift was found, or last reviewed
    hours_adrift: Ints  # [sensor, channel]
    since_tick: Ints  # [sensor, channel]
    accepted: Bools  # [sensor, channel], whether a drift has just ended by becoming normal

    @staticmethod
    def of(shape: tuple[int, ...], first_tick: int) -> Drift:
        tick, excess = np.full(WINDOW_HOURS + 1, first_tick), np.full((WINDOW_HOURS, *shape), np.nan, np.float32)
        count, hours, since = np.zeros((3, *shape), np.int64)
        total, bias, shift = np.zeros((3, *shape))
        return Drift(tick, excess, total, count, bias, shift, hours, since, np.zeros(shape, bool))

    @property
    def drifting(self) -> Bools:  # [sensor, channel]
        return self.hours_adrift > 0

    def hear(self, tick: int, value: Floats, stuck: Bools, norms: DriftNorms, hour_ticks: int) -> None:
        """`value` is [sensor, channel], NaN where there is no fresh reading."""
        self.accepted[:] = False
        if tick // hour_ticks > self.tick[-1] // hour_ticks:
            self._close_hour(stuck, norms)
            self.tick = np.append(self.tick[1:], tick)
        fresh = ~np.isnan(value)
        np.add(self.total, value, out=self.total, where=fresh)
        self.count += fresh

    def _close_hour(self, stuck: Bools, norms: DriftNorms) -> None:
        mean = self.total / np.where(self.count > 0, self.count, np.nan) - self.bias
        self.total[:], self.count[:] = 0, 0
        excess = norms.peers.excess(mean, np.where(stuck | self.drifting, np.nan, mean))
        self.excess = np.concatenate([self.excess[1:], excess[None]], dtype=np.float32)
        self.excess[:, stuck], self.hours_adrift[stuck] = np.nan, 0

        beyond = np.abs(self.excess) > norms.tolerance
        begins = ~self.drifting & (np.abs(lasting(self.excess)) > norms.tolerance) & beyond[-1]
        self.since_tick[begins] = self.tick[1:][beyond.argmax(axis=0)][begins]
        self.hours_adrift += begins | self.drifting

        recovered = (np.abs(self.excess[-RECOVERY_HOURS:]) < norms.tolerance / 2).all(axis=0)
        shift, reviewed = quantile(self.excess, 0.5), self.hours_adrift % ACCEPT_HOURS == 1
        self.accepted = reviewed & ~begins & ~recovered & (np.abs(shift - self.shift) < norms.tolerance)
        self.shift[reviewed] = np.nan_to_num(shift[reviewed])
        self.bias += self.shift * self.accepted
        self.bias += np.nan_to_num(excess).clip(-norms.tolerance, norms.tolerance) * ~self.drifting / FOLLOW_HOURS
        unjudged = np.isnan(self.excess).all(axis=0)  # Without its peers, it could never be cleared.
        over = self.drifting & (recovered | self.accepted | unjudged)
        self.excess[:, over], self.hours_adrift[over] = np.nan, 0
