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

from nodewake.models.arrays import Floats
from nodewake.models.forecast.architecture import Architecture
from nodewake.models.forecast.bias import Bias
from nodewake.models.forecast.calibration import Calibration
from nodewake.models.forecast.convolution import Operator
from nodewake.models.forecast.course import weights_of
from nodewake.models.forecast.encoding import Encoder, Inputs
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.graph import Graphs
from nodewake.models.forecast.limits import Limits
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.recent import RecentDays, remembers_days
from nodewake.models.forecast.scaling import bounded
from nodewake.models.forecast.state import ForecastState
from nodewake.models.stream.snapshots import Layout, Snapshots
from nodewake.models.stream.ticks import NEVER


@dataclass(frozen=True)
class Forecaster:
    """The mean of a few networks. It keeps no state of its own, so many sensor networks can share one."""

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

    @torch.inference_mode()
    def advance(self, state: ForecastState | None, snapshots: Snapshots) -> tuple[ForecastState, Forecasts]:
        """Forecasts at each of the snapshots that follow `state`. A state left by another model starts afresh."""
        state = deepcopy(state if state and state.model == self.id else self._blank)
        bands = np.empty((3, len(snapshots), *self.layout.shape, self.horizon), np.float32)
        # One snapshot at a time: a matrix product may round differently for another shape.
        for row in range(len(snapshots)):
            bands[:, row] = self._step(state, snapshots, row)
        return state, Forecasts(self.layout, self.tick_s, snapshots.tick, *bands)

    @cached_property
    def _blank(self) -> ForecastState:
        hidden = torch.stack([member.blank(lanes=1)[:, 0] for member in self.members]).cpu().numpy()
        calibration = Calibration.blank(len(self.stretch), self.layout.shape, self.horizon)
        bias = Bias.blank(self.encoder.calendar, self.layout.shape, self.horizon)
        return ForecastState(self.id, NEVER, hidden, self.encoder.recent, calibration, bias)

    @cached_property
    def _operators(self) -> list[list[Operator]]:
        return [member.operators() for member in self.members]

    def _step(self, state: ForecastState, snapshots: Snapshots, row: int) -> Floats:
        """Moves `state` on, and returns value, low and high as [3, sensor, channel, horizon]."""
        assert state.recent
        assert state.calibration
        assert state.bias
        tick, held, scaling = int(snapshots.tick[row]), snapshots.value[row], self.encoder.scaling
        gap = 0 if snapshots.restart[row] or state.tick == NEVER else tick - state.tick
        if remembers_days(self.architecture, self.encoder.calendar):
            (day,), (slot,) = self.encoder.calendar.locate(np.array([tick]))
            state.recent.note(day, slot, scaling.credible(scaling.level(held)))
        inputs = replace(self.encoder, recent=state.recent).encode(snapshots, np.array([[row]]), np.array([[gap]]))
        state.tick, (change, below, above) = tick, self._predict(state.hidden, inputs) * scaling.scale[..., None]

        level, situation = (part[:, 0, 0].cpu().numpy() for part in (inputs.level, inputs.situation))
        value = np.where(np.isnan(held), scaling.centre + scaling.scale * level, held)[..., None] + change
        reading, pace = np.where(snapshots.fresh[row], held, np.nan), scaling.scale[..., None] * self.encoder.pace
        value = state.bias.correct(tick, reading, bounded(value), pace, self.encoder.calendar)
        state.calibration.learn(tick, reading, self.horizon)
        stretch = state.calibration.stretch(self.stretch, situation, self.horizon)
        bands = bounded(self.limits.hold(np.stack([value, value - stretch * below, value + stretch * above]), held))
        state.calibration.expect(tick, bands[1:], situation)
        return bands

    def _predict(self, hidden: Floats, inputs: Inputs) -> Floats:
        """Moves each member's `hidden` on, and returns their mean prediction as [3, sensor, channel, horizon]."""
        predictions = []
        for member, operators, own in zip(self.members, self._operators, hidden, strict=True):
            after, prediction = member(torch.tensor(own[:, None], device=self.device), inputs, operators)
            own[:] = after[:, 0].cpu().numpy()
            predictions.append(torch.stack(prediction)[:, :, 0, 0])
        return torch.stack(predictions).mean(0).cpu().numpy()
