"""What the user chooses for a training run."""

from dataclasses import dataclass, field

from nodewake.models.forecast.architecture import MEMBERS, Architecture
from nodewake.models.forecast.limits import Ranges


@dataclass(frozen=True)
class Settings:
    timezone: str = "UTC"
    horizon: int = 12
    seed: int = 0
    members: int = MEMBERS  # at most
    ranges: Ranges = field(default_factory=dict)
    architecture: Architecture = field(default_factory=Architecture)
    device: str = "cpu"
