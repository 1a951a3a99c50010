"""Gradient descent on windows of the history, with the hidden state carried from each window to the next."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodewake.models.forecast.forecasts import COVERAGE
from nodewake.models.forecast.network import GcdeGru, Prediction
from nodewake.models.forecast.windows import Window, Windows

PEAK_RATE = 8e-3
GRAPH_RATE_FACTOR = 5.0  # Edge weights are logits, which have much further to go than other weights.
WEIGHT_DECAY = 0.05
WARMUP_STEPS = 10
CURSORS_PER_LANE = 8
AVERAGED_SHARE = 0.05  # The weights that are kept are a running mean over about this share of the steps.
SKIP_SHARE = 0.08  # of the steps
LONGEST_SKIP = 60
FIRST_SKIP_STEP = 50
LAST_SKIP_DONE = 0.9
TAIL = (1 - COVERAGE) / 2


class Descent:
    """Cursors walk through the history, each with its own hidden state, and every step advances a few of them.

    So the network trains on states as old as those it will meet in the stream, yet successive steps see unrelated
    times of day.
    """

    def __init__(self, network: GcdeGru, windows: Windows, length: int, lanes: int, seed: int) -> None:
        self.network, self.windows, self.length, self.lanes = network, windows, length, lanes
        self.average = deepcopy(network).eval().requires_grad_(False)
        self.steps = 0
        self._random = np.random.default_rng(seed)
        self._cursors = self._random.integers(len(windows.history), size=CURSORS_PER_LANE * lanes)
        self._hidden = network.blank(len(self._cursors))
        graph = [weights for name, weights in network.named_parameters() if "relation" in name]
        rest = [weights for name, weights in network.named_parameters() if "relation" not in name]
        groups: list[dict[str, Any]] = [{"params": rest}, {"params": graph, "weight_decay": 0.0}]
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)

    @property
    def epochs(self) -> float:
        return self.steps * self.length * self.lanes / len(self.windows.history)

    def step(self, done: float) -> None:
        """`done` is the share of the training that is over, and sets the learning rate."""
        chosen = self._random.choice(len(self._cursors), self.lanes, replace=False)
        skipped = self._skip(done)
        self._cursors[chosen] += skipped
        rows = (self._cursors[chosen] + np.arange(self.length)[:, None]) % len(self.windows.history)
        window = self.windows.at(rows, skipped)
        hidden, prediction = self.network(self._hidden[:, chosen], window.inputs, self.network.operators())
        self._hidden[:, chosen] = hidden.detach()
        self._cursors[chosen] += self.length
        self.steps += 1

        rate = PEAK_RATE * min(1, self.steps / WARMUP_STEPS) * (1 - done)
        for group, factor in zip(self._optimiser.param_groups, (1, GRAPH_RATE_FACTOR), strict=True):
            group["lr"] = rate * factor
        self._optimiser.zero_grad()
        torch.autograd.backward(loss(prediction, window))
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self._optimiser.step()
        for mean, weights in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weights.detach(), 1 / (1 + AVERAGED_SHARE * self.steps))

    def _skip(self, done: float) -> int:
        """Snapshots to pass over, so that the flow learns long gaps from a history that has none."""
        # Such a step takes several times as long, which the end of a budget cannot spare.
        if self.steps < FIRST_SKIP_STEP or done > LAST_SKIP_DONE or self._random.random() > SKIP_SHARE:
            return 0
        return int(LONGEST_SKIP ** self._random.random())


def loss(prediction: Prediction, window: Window) -> Tensor:
    """The absolute error of the median, plus the pinball loss of the interval's two ends."""
    miss = window.change - prediction.change
    beyond = miss.detach()  # The interval follows the median, and does not pull it.
    outside = (beyond - prediction.above).relu() + (-beyond - prediction.below).relu()
    total = miss.abs() + TAIL * (prediction.below + prediction.above) + outside
    return (total * window.came).sum() / window.came.sum().clamp(min=1)
