"""All that one network carries from a snapshot to the next."""

from dataclasses import dataclass

from nodewake.models.arrays import Floats
from nodewake.models.forecast.calibration import Calibration
from nodewake.models.forecast.recent import RecentDays


@dataclass(frozen=True)
class ForecastState:
    model: str  # the ID of the forecaster that made it
    tick: int
    hidden: Floats  # [member, sensor, width], as GcdeGru.blank lays it out
    # These outlast a restart. Without them, the model's own are taken.
    recent: RecentDays | None = None
    calibration: Calibration | None = None
