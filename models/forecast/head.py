"""From what the network emits at a few knots to a median and an interval at every horizon."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from nodewake.models.forecast.horizons import interpolation
from nodewake.models.forecast.inputs import CURVES, Inputs

MIN_WIDTH = 1e-3
SHIFT_GAIN = 3.0  # in paces


class Prediction(NamedTuple):
    """In levels, each [time, lane, channel, horizon, sensor]."""

    change: Tensor  # the median, from the latest reading
    below: Tensor  # from the median down to the interval's lower end, positive
    above: Tensor  # from the median up to its upper end, positive


class Head(nn.Module):
    def __init__(self, channels: int, horizon: int) -> None:
        super().__init__()
        self.interpolation = nn.Buffer(torch.as_tensor(interpolation(horizon).T), persistent=False)
        self.shape = (channels, CURVES + 3, self.interpolation.shape[1])

    def forward(self, emitted: Tensor, inputs: Inputs) -> Prediction:
        """The mean of the members' predictions. `emitted` is [member, sensor, time, lane, width]."""
        emitted = emitted.movedim(1, -1).to(inputs.level.dtype, copy=True, memory_format=torch.contiguous_format)
        emitted = torch.unflatten(emitted, -2, self.shape)
        if self.shape[-1] < inputs.pace.shape[-2]:
            emitted = self.interpolation @ emitted
        centre, widths = torch.split(emitted, [CURVES + 1, 2], dim=-3)
        trust, shift = torch.split(centre.mean(0), [CURVES, 1], dim=-3)
        change = torch.addcmul((trust * inputs.curves).sum(-3), inputs.pace, shift.squeeze(-3), value=SHIFT_GAIN)
        widths = inputs.pace[..., None, :, :] * (softplus(2 * widths + 1).mean(0) + MIN_WIDTH)
        # Far from all that it was trained on, the network knows no better than the last value.
        return Prediction(inputs.familiarity[..., None, :] * change, *widths.unbind(-3))
