"""All that `train forecast` learns about a network."""

from dataclasses import dataclass

from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.health.norms import HealthNorms
from nodewake.models.incidents.norms import IncidentNorms


@dataclass(frozen=True)
class Watch:
    forecaster: Forecaster
    health: HealthNorms
    incidents: IncidentNorms
    no_better: tuple[str, ...]  # the channels on which the forecaster did not beat the last value
