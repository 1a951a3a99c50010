"""All that one network carries from a snapshot to the next."""

from dataclasses import dataclass

from nodewake.models.arrays import Floats
from nodewake.models.forecast.bias import Bias
from nodewake.models.forecast.calibration import Calibration
from nodewake.models.forecast.recent import RecentDays


@dataclass
class ForecastState:
    model: str  # the ID of the forecaster that made it
    tick: int
    hidden: Floats  # [member, sensor, width], as GcdeGru.blank lays it out
    # These outlast a restart. Only the checkpoint of a format 1 model lacks them.
    recent: RecentDays | None = None
    calibration: Calibration | None = None
    bias: Bias | None = None
