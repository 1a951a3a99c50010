"""How the hidden state moves between snapshots."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torchdiffeq import odeint

from nodewake.models.arrays import Ints
from nodewake.models.forecast.convolution import GraphConvolution, Operator

MAX_RATE = 0.25  # per tick
STEP_TICKS = 2.0  # With MAX_RATE, well inside rk4's region of stability.
MAX_GAP_TICKS = 128  # Bounds the work for one snapshot.


class Flow(nn.Module):
    """dH/dt = rate ⊙ (tanh(GC(H)) − H), in ticks. It points inwards, so H stays in [−1, 1] over any gap."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pull = GraphConvolution(width, width, relations=1)
        self.rate = nn.Parameter(torch.linspace(-3, 0, width))

    def velocity(self, hidden: Tensor, near: Operator) -> Tensor:
        return MAX_RATE * self.rate.sigmoid() * (torch.tanh(self.pull(hidden, [near])) - hidden)

    def forward(self, hidden: Tensor, gap: Ints, near: Operator, step_ticks: float = STEP_TICKS) -> Tensor:
        """The state [sensor, lane, width] after each lane's `gap` in ticks."""
        gap = np.minimum(gap, MAX_GAP_TICKS)
        # Time runs from 0 to 1 in units of each lane's own gap, so that one solve serves all lanes.
        span = torch.as_tensor(gap[:, None]).to(hidden)
        steps = max(1, math.ceil(gap.max() / step_ticks))
        path: Tensor = odeint(
            lambda _, state: span * self.velocity(state, near),
            hidden,
            torch.linspace(0, 1, steps + 1).to(hidden),
            method="rk4",
        )
        return path[-1]
