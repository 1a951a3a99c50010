"""The forecasts from before each possible onset. Newer ones have already followed the readings into an incident."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nodewake.models.arrays import Floats, Ints
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.incidents.recent import LARGEST, ONSETS, pushed

_ONSET = np.arange(ONSETS)


@dataclass
class Outlook:
    issued: Ints  # [ONSETS], newest first
    bands: Floats  # [ONSETS, ahead, 3, sensor, channel]: value, low and high, for up to ONSETS ticks ahead
    newest: int = 0  # `bands` is a ring, since it is large: older ones follow this one

    @staticmethod
    def blank(shape: tuple[int, int]) -> Outlook:
        return Outlook(np.zeros(ONSETS, np.int64), np.full((ONSETS, ONSETS, 3, *shape), np.nan, np.float32))

    def add(self, forecasts: Forecasts, row: int) -> None:
        """A short horizon's last forecast stands in for those beyond it."""
        self.issued, self.newest = pushed(self.issued, forecasts.issued[row]), (self.newest - 1) % ONSETS
        bands, ahead = self.bands[self.newest], min(ONSETS, forecasts.value.shape[-1])
        for band, given in enumerate((forecasts.value, forecasts.low, forecasts.high)):
            bands[:ahead, band] = given[row, ..., :ahead].transpose(2, 0, 1)
        bands[ahead:] = bands[ahead - 1]

    def of(self, tick: int) -> Floats:
        """Value, low and high at this tick, as [3, onset, sensor, channel]."""
        ahead = [min(max(tick - issued, 1), ONSETS) - 1 for issued in self.issued.tolist()]
        bands: Floats = self.bands[(self.newest + _ONSET) % ONSETS, ahead].swapaxes(0, 1)
        return bands.clip(-LARGEST, LARGEST, out=np.empty(bands.shape, np.float32))
