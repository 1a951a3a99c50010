"""Gradient descent on windows of the history, with the hidden state carried from each window to the next."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodewake.models.arrays import Ints
from nodewake.models.forecast.capture import captured
from nodewake.models.forecast.forecasts import COVERAGE
from nodewake.models.forecast.head import Prediction
from nodewake.models.forecast.network import GcdeGru, Memory, fastest_precision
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
        device = network.embedding.device
        network.precision = fastest_precision(device)
        self.average = deepcopy(network).eval().requires_grad_(False)
        self.steps = 0
        self._random = np.random.default_rng(seed)
        self._cursors = self._random.integers(len(windows.history), size=CURSORS_PER_LANE * lanes)
        self._memory = network.blank(len(self._cursors))
        self._weights, self._means = list[Tensor](network.parameters()), list[Tensor](self.average.parameters())
        self._optimisers = _optimisers(network)
        # An error counts in its channel's own unit, so far as sensors are of one size, and channels count alike.
        size = np.exp(windows.encoder.scaling.standing[1]) / windows.encoder.pace.mean(1)
        importance = torch.as_tensor(size.T / size.mean()).to(windows.level)[:, None]
        # Not a method: in a cycle, the recordings would keep their memory while the next member trains.
        self._differentiate = partial(_differentiate, network, importance)
        self._gradients = captured(self._differentiate, device)

    def step(self, done: float, rate: float = 1.0) -> None:
        """`done` is the share of the training that is over. Learning rates fall with it, from `rate` of the peak."""
        chosen = self._random.choice(len(self._cursors), self.lanes, replace=False)
        skipped = self._skip(done)
        self._cursors[chosen] += skipped
        rows = (self._cursors[chosen] + np.arange(self.length)[:, None]) % len(self.windows.history)
        window = self.windows.at(rows, skipped, self._astray())
        lanes = torch.as_tensor(chosen, device=self._memory.hidden.device)
        memory, gradients = self._gradients(self._memory.of_lanes(lanes), window)
        for kept, part in zip(self._memory, memory, strict=True):
            kept.index_copy_(-2, lanes, part)
        self._cursors[chosen] += self.length
        self.steps += 1

        for weights, gradient in zip(self._weights, gradients, strict=True):
            weights.grad = gradient
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * rate * min(1, self.steps / WARMUP_STEPS) * (1 - done)
            optimiser.step()
        with torch.no_grad():
            torch.foreach.lerp_(self._means, self._weights, 1 / (1 + AVERAGED_SHARE * self.steps))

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


def _differentiate(
    network: GcdeGru, importance: Tensor, memory: Memory, window: Window
) -> tuple[Memory, Sequence[Tensor | None]]:
    """The memory after the window, and the gradient of each weight that had a part in it."""
    memory, prediction = network(memory, window.inputs, network.wiring(lanes=memory.hidden.shape[-2]))
    gradients = torch.autograd.grad(loss(prediction, window, importance), [*network.parameters()], allow_unused=True)
    contiguous = [None if each is None else each.contiguous() for each in gradients]  # as a fused optimiser needs
    return Memory(*(part.detach() for part in memory)), contiguous


def loss(prediction: Prediction, window: Window, importance: Tensor) -> Tensor:
    """The absolute error of the median, plus the pinball loss of the interval's two ends."""
    miss = window.change - prediction.change
    beyond = miss.detach()  # The interval follows the median, and does not pull it.
    outside = (beyond - prediction.above).relu() + (-beyond - prediction.below).relu()
    total = miss.abs() + TAIL * (prediction.below + prediction.above) + outside
    return (total * (window.came * importance)).sum() / window.came.sum().clamp(min=1)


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
