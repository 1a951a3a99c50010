"""Readings as the neural peers take them: the last 12 ticks of each sensor, filled forward, with a mask and a clock."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

PAST_TICKS = 12
SILENCE_TICKS = 60  # as long as the one after which Nodewake starts afresh


class Batch(NamedTuple):
    level: Tensor  # [window, past, sensor], the latest reading as a standard score
    fresh: Tensor  # [window, past, sensor], 1 or 0
    time_of_day: Tensor  # [window, sensor or 1], from 0 to 1, in the middle of the last tick
    weekday: Tensor  # [window, sensor or 1], 0 for Monday
    outcome: Tensor  # [window, ahead, sensor], NaN where there is no reading


class Windows:
    def __init__(self, readings: pd.DataFrame, history: pd.DataFrame, horizon: int) -> None:
        """`history` sets the scale: one for all sensors, so that the loss is in proportion to the error."""
        self.centre, self.scale = (float(moment(history.to_numpy())) for moment in (np.nanmean, np.nanstd))
        heard = np.flatnonzero(readings.notna().any(axis=1))
        starts = heard[np.diff(heard, prepend=-SILENCE_TICKS) >= SILENCE_TICKS]
        stretch = np.searchsorted(starts, np.arange(len(readings)), side="right") - 1
        # The rows at which a window ends that spans no silence, such as a missing weekend.
        self.whole = torch.tensor(heard[heard - starts[stretch[heard]] >= PAST_TICKS - 1])

        filled = readings.groupby(stretch).ffill().fillna(history.mean()).fillna(self.centre)
        self.level, self.outcome = (self._standard(table) for table in (filled, readings))
        self.fresh = torch.tensor(readings.notna().to_numpy(np.float32))
        self.outcome = torch.cat([self.outcome, torch.full((horizon, readings.shape[1]), torch.nan)])
        clock, day = readings.index.tz_localize(None), pd.Timedelta(days=1)
        self.slots = day // readings.index.freq
        self.time_of_day = torch.tensor(((clock - clock.normalize()) / day).to_numpy(np.float32)) + 0.5 / self.slots
        self.weekday = torch.tensor(clock.dayofweek.to_numpy()).long()
        self.sensors, self.horizon = readings.shape[1], horizon

    def batch(self, rows: Tensor) -> Batch:
        """`rows` are where the windows end: [window, 1], or [window, sensor] to give each sensor its own."""
        offsets = torch.arange(1 - PAST_TICKS, self.horizon + 1)
        cells = (rows[:, None] + offsets[:, None]).clamp(min=0) * self.sensors + torch.arange(self.sensors)
        past, ahead = cells[:, :PAST_TICKS], cells[:, PAST_TICKS:]
        clock = self.time_of_day[rows], self.weekday[rows]
        return Batch(self.level.take(past), self.fresh.take(past), *clock, self.outcome.take(ahead))

    def _standard(self, table: pd.DataFrame) -> Tensor:
        return torch.tensor((table.to_numpy(np.float32) - self.centre) / self.scale).contiguous()
