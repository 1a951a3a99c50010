"""A trained model, as the stream uses it."""

import hashlib
import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Floats
from nodewake.models.forecast.architecture import Architecture, Part
from nodewake.models.forecast.calibration import Calibration
from nodewake.models.forecast.convolution import Operator
from nodewake.models.forecast.course import weights_of
from nodewake.models.forecast.encoding import Encoder, Inputs
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.graph import Graphs
from nodewake.models.forecast.limits import within
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.recent import RecentDays
from nodewake.models.forecast.scaling import bounded
from nodewake.models.forecast.state import ForecastState
from nodewake.models.stream.snapshots import Layout, Snapshots


@dataclass(frozen=True)
class Forecaster:
    """The mean of a few networks. It keeps no state of its own, so many sensor networks can share one."""

    layout: Layout
    encoder: Encoder[Profile, RecentDays]
    members: Sequence[GcdeGru]
    stretch: Floats  # [situation, channel, knot], the calibration of the intervals' widths
    limits: Floats  # [2, channel]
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
        parts = {"scaling": asdict(encoder.scaling), "recent": asdict(encoder.recent)}
        parts |= {f"members.{index}": weights_of(member) for index, member in enumerate(self.members)}
        return {
            "profile": encoder.profile.table.cpu().numpy(),
            "pace": encoder.pace,
            "stretch": self.stretch,
            "limits": self.limits,
            **{f"{prefix}.{name}": array for prefix, part in parts.items() for name, array in part.items()},
        }

    @torch.inference_mode()
    def advance(self, state: ForecastState | None, snapshots: Snapshots) -> tuple[ForecastState, Forecasts]:
        """Forecasts at each of the snapshots that follow `state`. A state left by another model starts afresh."""
        if state is None or state.model != self.id:
            state = ForecastState("", 0, torch.stack([each.blank(1)[:, 0] for each in self.members]).cpu().numpy())
        recent = deepcopy(state.recent or self.encoder.recent)
        calibration = deepcopy(state.calibration) or Calibration.blank(
            len(self.stretch), self.layout.shape, self.horizon
        )
        encoder, hidden = (
            replace(self.encoder, recent=recent),
            torch.tensor(state.hidden, device=self.device)[:, :, None],
        )
        gaps = np.diff(snapshots.tick, prepend=state.tick) * ~snapshots.restart
        gaps[:1] *= state.model == self.id
        bands = np.empty((3, len(snapshots), *self.layout.shape, self.horizon), np.float32)

        # One snapshot at a time: a matrix product may round differently for another shape.
        days, slots = encoder.calendar.locate(snapshots.tick)
        for row, (tick, held) in enumerate(zip(snapshots.tick.tolist(), snapshots.value, strict=True)):
            if Part.RECENT not in self.architecture.without:
                recent.note(days[row], slots[row], encoder.scaling.level(held))
            inputs = encoder.encode(snapshots, np.array([[row]]), gaps[row, None, None])
            hidden, (change, below, above) = self._step(hidden, inputs)
            level, situation = (part[:, 0, 0].cpu().numpy() for part in (inputs.level, inputs.situation))
            latest = np.where(np.isnan(held), encoder.scaling.centre + encoder.scaling.scale * level, held)

            calibration.learn(tick, np.where(snapshots.fresh[row], held, np.nan), self.horizon)
            value, stretch = latest[..., None] + change, calibration.stretch(self.stretch, situation, self.horizon)
            bands[:, row] = bounded(
                within(self.limits, held, np.stack([value, value - stretch * below, value + stretch * above]))
            )
            calibration.expect(tick, bands[1:, row], situation)
            state = replace(state, model=self.id, tick=tick)
        after = replace(state, hidden=hidden[:, :, 0].cpu().numpy(), recent=recent, calibration=calibration)
        return after, Forecasts(self.layout, self.tick_s, snapshots.tick, *bands)

    @cached_property
    def _operators(self) -> list[list[Operator]]:
        return [member.operators() for member in self.members]

    def _step(self, hidden: Tensor, inputs: Inputs) -> tuple[Tensor, Floats]:
        """The next hidden states, and the members' mean prediction as [3, sensor, channel, horizon] in units."""
        steps = zip(self.members, hidden, self._operators, strict=True)
        states, predictions = zip(
            *(member(state, inputs, operators) for member, state, operators in steps), strict=True
        )
        mean = torch.stack([torch.stack(prediction) for prediction in predictions]).mean(0)
        return torch.stack(states), mean[:, :, 0, 0].cpu().numpy() * self.encoder.scaling.scale[..., None]
