"""A trained model."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
import torch

from nodewake.models.arrays import Floats
from nodewake.models.forecast.architecture import Architecture
from nodewake.models.forecast.course import weights_of
from nodewake.models.forecast.encoding import Encoder
from nodewake.models.forecast.graph import Graphs
from nodewake.models.forecast.limits import Limits
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.recent import RecentDays
from nodewake.models.stream.snapshots import Layout


@dataclass(frozen=True)
class Forecaster:
    """The mean of a few networks, and all that turns readings into their inputs and their outputs into forecasts."""

    layout: Layout
    encoder: Encoder[Profile, RecentDays]
    members: Sequence[GcdeGru]
    stretch: Floats  # [situation, channel, knot], the calibration of the intervals' widths
    limits: Limits
    trained_until: int  # the last tick of its history

    @property
    def tick_s(self) -> Fraction:
        return self.encoder.calendar.tick_s

    @property
    def timezone(self) -> str:
        return self.encoder.calendar.timezone

    @property
    def horizon(self) -> int:
        return self.encoder.horizon

    @property
    def architecture(self) -> Architecture:
        return self.members[0].architecture

    @property
    def graphs(self) -> Graphs:
        return self.members[0].graphs

    @property
    def device(self) -> torch.device:
        return self.members[0].embedding.device

    @cached_property
    def id(self) -> str:
        """The same for the same model, on any device and after saving and loading."""
        names = [self.layout.sensors, self.layout.channels, str(self.tick_s), self.timezone]
        digest = hashlib.sha256(json.dumps(names).encode())
        for _, array in sorted(self.arrays().items()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:12]

    def arrays(self) -> dict[str, Floats]:
        """All that was learned."""
        encoder = self.encoder
        parts = {"scaling": asdict(encoder.scaling), "recent": asdict(encoder.recent), "limits": asdict(self.limits)}
        parts |= {f"members.{index}": weights_of(member) for index, member in enumerate(self.members)}
        return {
            "profile": encoder.profile.table.cpu().numpy(),
            "pace": encoder.pace,
            "stretch": self.stretch,
            **{f"{prefix}.{name}": array for prefix, part in parts.items() for name, array in part.items()},
        }
