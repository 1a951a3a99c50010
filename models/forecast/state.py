"""All that one network carries from a snapshot to the next."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from nodewake.models.arrays import Floats
from nodewake.models.forecast.bias import Bias
from nodewake.models.forecast.calibration import Calibration
from nodewake.models.forecast.recent import RecentDays


@runtime_checkable
class Hidden(Protocol):
    """The networks' memory. It stays on their device, and becomes an array only to be saved."""

    def __array__(self) -> Floats:
        """[member, sensor, width]: H, followed by the recent averages of the readings."""


@dataclass
class ForecastState:
    model: str  # the ID of the forecaster that made it
    tick: int
    hidden: Hidden
    # These outlast a restart. Only the checkpoint of a format 1 model lacks them.
    recent: RecentDays | None = None
    calibration: Calibration | None = None
    bias: Bias | None = None
