"""A trained model, as the stream uses it."""

import hashlib
import json
from fractions import Fraction
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Floats
from nodewake.models.forecast.encoding import Encoder
from nodewake.models.forecast.forecasts import Forecasts, ForecastState
from nodewake.models.forecast.network import GcdeGru
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.scaling import bounded
from nodewake.models.stream.snapshots import Layout, Snapshots


class Forecaster:
    """Keeps no state of its own, so networks can share one."""

    def __init__(self, layout: Layout, encoder: Encoder[Profile], network: GcdeGru, stretch: Floats) -> None:
        self.layout = layout
        self.encoder = encoder
        self.network = network.eval().requires_grad_(False)
        self.stretch = stretch  # [channel, horizon], the calibration of the intervals' widths
        self._operators = network.operators()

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
    def device(self) -> torch.device:
        return self.network.embedding.device

    @cached_property
    def id(self) -> str:
        """The same for the same model, on any device and after saving and loading."""
        names = [self.layout.sensors, self.layout.channels, str(self.tick_s), self.timezone]
        digest = hashlib.sha256(json.dumps(names).encode())
        for _, tensor in sorted(self.tensors().items()):
            digest.update(tensor.numpy().data)
        return digest.hexdigest()[:12]

    def tensors(self) -> dict[str, Tensor]:
        """All that was learned, on the CPU."""
        tensors = {
            "centre": torch.tensor(self.encoder.scaling.centre),
            "scale": torch.tensor(self.encoder.scaling.scale),
            "extremes": torch.tensor(self.encoder.scaling.extremes),
            "profile": self.encoder.profile.table,
            "stretch": torch.tensor(self.stretch),
            **self.network.state_dict(prefix="network."),
        }
        return {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}

    @torch.inference_mode()
    def advance(self, state: ForecastState | None, snapshots: Snapshots) -> tuple[ForecastState, Forecasts]:
        """Forecasts at each of the snapshots that follow `state`. A state left by another model starts afresh."""
        if state is None or state.model != self.id:
            hidden, tick = self.network.blank(lanes=1), None
        else:
            hidden, tick = torch.tensor(state.hidden, device=self.device)[:, None], state.tick
        bands = np.empty((3, len(snapshots), *self.layout.shape, self.horizon), np.float32)
        # One snapshot at a time: a matrix product may round differently for another shape.
        for row, now in enumerate(snapshots.tick.tolist()):
            gap = 0 if tick is None or snapshots.restart[row] else now - tick
            hidden, bands[:, row] = self._step(hidden, snapshots, row, gap)
            tick = now
        after = ForecastState("" if tick is None else self.id, tick or 0, hidden[:, 0].cpu().numpy())
        return after, Forecasts(self.layout, self.tick_s, snapshots.tick, *bands)

    def _step(self, hidden: Tensor, snapshots: Snapshots, row: int, gap: int) -> tuple[Tensor, Floats]:
        """The next hidden state, and value, low and high as [3, sensor, channel, horizon]."""
        inputs = self.encoder.encode(snapshots, np.array([[row]]), np.array([[gap]]))
        hidden, prediction = self.network(hidden, inputs, self._operators)
        parts = torch.stack([prediction.change, prediction.below, prediction.above])
        scaling = self.encoder.scaling
        change, below, above = parts[:, 0, :, 0].cpu().numpy() * scaling.scale[..., None]
        level, held = inputs.level[0, :, 0].cpu().numpy(), snapshots.value[row]
        latest = np.where(np.isnan(held), scaling.centre + scaling.scale * level, held)
        value = latest[..., None] + change
        return hidden, bounded(np.stack([value, value - self.stretch * below, value + self.stretch * above]))
