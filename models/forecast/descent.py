"""Gradient descent on windows of the history, with the hidden state carried from each window to the next."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Ints
from nodewake.models.forecast.forecasts import COVERAGE
from nodewake.models.forecast.network import GcdeGru, Prediction
from nodewake.models.forecast.windows import Window, Windows

PEAK_RATE = 3e-3
MATRIX_RATE = 6e-3
GRAPH_RATE = 5e-3
WEIGHT_DECAY = 0.15
WARMUP_STEPS = 20
CURSORS_PER_LANE = 32
AVERAGED_SHARE = 0.05  # The weights that are kept are a running mean over about this share of the steps.
SKIP_SHARE = 0.03  # of the steps
LONGEST_SKIP = 60
FIRST_SKIP_STEP = 50
LAST_SKIP_DONE = 0.9
STRANGE_SHARE = 0.03  # of the windows
TAIL = (1 - COVERAGE) / 2


class Descent:
    """Cursors walk through the history, each with its own hidden state, and every step advances a few of them.

    So the network trains on states as old as those it will meet in the stream, yet successive steps see unrelated
    times of day.
    """

    def __init__(self, network: GcdeGru, windows: Windows, length: int, lanes: int, seed: int) -> None:
        self.network, self.windows, self.length, self.lanes = network.train().requires_grad_(), windows, length, lanes
        self.average = deepcopy(network).eval().requires_grad_(False)
        self.steps = 0
        self._random = np.random.default_rng(seed)
        self._cursors = self._random.integers(len(windows.history), size=CURSORS_PER_LANE * lanes)
        self._hidden = network.blank(len(self._cursors))
        self._optimisers = _optimisers(network)
        # An error counts in its channel's own unit, so far as sensors are of one size, and channels count alike.
        size = np.exp(windows.encoder.scaling.standing[1]) / windows.encoder.pace.mean(1)
        self._weight = torch.as_tensor(size / size.mean()).to(self._hidden)[:, None, None, :, None]

    def step(self, done: float, rate: float = 1.0) -> None:
        """`done` is the share of the training that is over. Learning rates fall with it, from `rate` of the peak."""
        chosen = self._random.choice(len(self._cursors), self.lanes, replace=False)
        skipped = self._skip(done)
        self._cursors[chosen] += skipped
        rows = (self._cursors[chosen] + np.arange(self.length)[:, None]) % len(self.windows.history)
        window = self.windows.at(rows, skipped, self._astray())
        hidden, prediction = self.network(self._hidden[:, chosen], window.inputs, self.network.operators())
        self._hidden[:, chosen] = hidden.detach()
        self._cursors[chosen] += self.length
        self.steps += 1

        self.network.zero_grad()
        torch.autograd.backward(loss(prediction, window, self._weight))
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * rate * min(1, self.steps / WARMUP_STEPS) * (1 - done)
            optimiser.step()
        for mean, weights in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weights.detach(), 1 / (1 + AVERAGED_SHARE * self.steps))

    def _astray(self) -> Ints:
        """By how many slots each lane's profile is wrong, so that the network learns what to do on a strange day."""
        slots = self._random.integers(self.windows.encoder.calendar.slots, size=self.lanes)
        return slots * (self._random.random(self.lanes) < STRANGE_SHARE)

    def _skip(self, done: float) -> int:
        """Snapshots to pass over, so that the flow learns long gaps from a history that has none."""
        # Such a step takes several times as long, which the end of a budget cannot spare.
        if self.steps < FIRST_SKIP_STEP or done > LAST_SKIP_DONE or self._random.random() > SKIP_SHARE:
            return 0
        return int(LONGEST_SKIP ** self._random.random())


def loss(prediction: Prediction, window: Window, weight: Tensor) -> Tensor:
    """The absolute error of the median, plus the pinball loss of the interval's two ends."""
    miss = window.change - prediction.change
    beyond = miss.detach()  # The interval follows the median, and does not pull it.
    outside = (beyond - prediction.above).relu() + (-beyond - prediction.below).relu()
    total = miss.abs() + TAIL * (prediction.below + prediction.above) + outside
    return (total * (window.came * weight)).sum() / window.came.sum().clamp(min=1)


def _optimisers(network: GcdeGru) -> list[torch.optim.Optimizer]:
    """Muon, which orthogonalises each step, for the inner matrices: they learn faster than under AdamW."""
    matrices: list[Tensor] = []
    graph: list[Tensor] = []
    rest: list[Tensor] = []
    for name, weights in network.named_parameters():
        inner = weights.ndim == 2 and name.startswith(("sense", "gather", "confer"))
        (matrices if inner else graph if name.startswith("relations") else rest).append(weights)
    groups: list[dict[str, Any]] = [
        {"params": rest, "peak": PEAK_RATE},
        {"params": graph, "peak": GRAPH_RATE, "weight_decay": 0.0},
    ]
    return [
        torch.optim.Muon([{"params": matrices, "peak": MATRIX_RATE}], weight_decay=WEIGHT_DECAY),
        torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True),
    ]
