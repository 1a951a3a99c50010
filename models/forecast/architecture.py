"""The sizes of a forecaster, and the parts that it can be trained without."""

from dataclasses import dataclass
from enum import StrEnum

MEMBERS = 4


class Part(StrEnum):
    """Leaving one out shows what it is worth. Without the flow, the model is a GCGRU that is told the gap."""

    FLOW = "flow"
    STATE = "state"
    NEIGHBOURS = "neighbours"
    EMBEDDING = "embedding"
    PROFILE = "profile"
    RECENT = "recent"


@dataclass(frozen=True)
class Architecture:
    width: int = 96
    hidden: int = 32
    embedding: int = 16
    message: int = 24
    without: tuple[Part, ...] = ()
