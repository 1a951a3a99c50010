"""How the hidden state moves between snapshots."""

import numpy as np
import torch
from torch import Tensor, nn

from nodewake.models.arrays import Ints
from nodewake.models.forecast.convolution import Operator

MAX_RATE = 0.25  # per tick
STEP_TICKS = 2.0
MAX_GAP_TICKS = 128  # Bounds the work for one snapshot.


class Flow(nn.Module):
    """dH/dt = rate ⊙ (tanh(GC(H)) − H), in ticks. It points inwards, so H stays in [−1, 1] over any gap."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pull = nn.Linear(2 * width, width)
        self.rate = nn.Parameter(torch.linspace(-3, 0, width))

    def forward(
        self, hidden: Tensor, gap: Tensor, steps: int, near: Operator, step_ticks: float = STEP_TICKS
    ) -> Tensor:
        """The state [member, sensor, lane, width] after each lane's `gap` in ticks. Steps beyond it change nothing.

        An exponential Euler step holds the goal still and solves the rest exactly, for a quarter of rk4's work.
        """
        for step in range(steps):
            span = (gap[:, None] - step * step_ticks).clamp(0, step_ticks)
            hidden = hidden.lerp(self.goal(hidden, near), -torch.expm1(-span * self.rates()))
        return hidden

    def rates(self) -> Tensor:
        return MAX_RATE * self.rate.sigmoid()[..., None, None, :]

    def goal(self, hidden: Tensor, near: Operator) -> Tensor:
        return tanh(self.pull(near.beside(hidden)).to(hidden))


def steps_over(gap: Ints) -> tuple[int, ...]:
    """How many steps the flow takes at each time of [time, lane]."""
    return tuple(np.ceil(np.minimum(gap.max(1), MAX_GAP_TICKS) / STEP_TICKS).astype(int).tolist())


def tanh(values: Tensor) -> Tensor:
    """On a CPU, several times faster than PyTorch's own."""
    return 2 * torch.sigmoid(2 * values) - 1
