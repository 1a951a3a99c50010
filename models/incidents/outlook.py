"""The forecasts from before each possible onset. Newer ones have already followed the readings into an incident."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.incidents.recent import LARGEST, ONSETS, pushed


@dataclass(frozen=True)
class Outlook:
    issued: Ints  # [ONSETS], newest first
    bands: Floats  # [ONSETS, ahead, 3, sensor, channel]: value, low and high, for up to ONSETS ticks ahead

    @staticmethod
    def blank(shape: tuple[int, int]) -> Outlook:
        return Outlook(np.zeros(ONSETS, np.int64), np.full((ONSETS, ONSETS, 3, *shape), np.nan, np.float32))

    def after(self, forecasts: Forecasts, row: int) -> Outlook:
        """A short horizon's last forecast stands in for those beyond it."""
        ahead = np.minimum(np.arange(ONSETS), forecasts.value.shape[-1] - 1)
        bands = np.stack([band[row][..., ahead] for band in (forecasts.value, forecasts.low, forecasts.high)])
        newest = bands.transpose(3, 0, 1, 2).clip(-LARGEST, LARGEST)
        return Outlook(np.append(forecasts.issued[row], self.issued[:-1]), pushed(self.bands, newest))

    def of(self, tick: int) -> Floats:
        """Value, low and high at this tick, as [3, onset, sensor, channel]."""
        bands: Floats = self.bands[np.arange(ONSETS), (tick - self.issued).clip(1, ONSETS) - 1]
        return bands.swapaxes(0, 1)
