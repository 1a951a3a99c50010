"""One vector for each sensor and snapshot. The order of its parts belongs to the format of a model's weights."""

import torch
from torch import Tensor, nn

from nodewake.models.forecast.horizons import knots_of
from nodewake.models.forecast.inputs import CURVES, READING_FEATURES, SERIES, Inputs
from nodewake.models.forecast.trends import RATES, follow_trends

MAX_FEATURE = 15.0  # On a smooth channel a glitch is hundreds of paces, and the neighbours would hear it.
CURVE_GAIN = 0.5  # Changes are measured in their channel's pace, and this brings them near the other features' size.


class Features(nn.Module):
    def __init__(self, channels: int, horizon: int) -> None:
        super().__init__()
        self.knots = nn.Buffer(torch.as_tensor(knots_of(horizon) - 1), persistent=False)
        self.rates = nn.Buffer(torch.tensor(RATES), persistent=False)
        self.width = channels * (READING_FEATURES + (SERIES + 1) * len(RATES) + (CURVES + 1) * len(self.knots))

    def forward(self, averages: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The next `averages`, and the features [sensor, time, lane, width]."""
        averages, trends = follow_trends(averages, inputs.series.flatten(2, 3), inputs.gap, self.rates)
        trends = torch.unflatten(trends, 2, (-1, SERIES))
        curves, spread, pace = inputs.curves, inputs.spread, inputs.pace
        if self.knots.numel() < spread.shape[-2]:
            curves, spread, pace = (each.index_select(-2, self.knots) for each in (curves, spread, pace))
        moving, reporting = trends[:, :, :, :-1] / pace[:, :, :, None, :1], trends[:, :, :, -1]
        fresh_moves = moving[:, :, :, 0] * (1 - inputs.series[:, :, :, -1:])
        to_usual, courses = curves[:, :, :, 0], curves[:, :, :, 1:] * (CURVE_GAIN / pace[:, :, :, None])
        parts = [inputs.readings, moving.flatten(3, 4), fresh_moves, reporting, to_usual, courses.flatten(3, 4), spread]
        return averages, torch.cat(parts, dim=3).clamp_(-MAX_FEATURE, MAX_FEATURE).flatten(2, 3).movedim(-1, 0)
