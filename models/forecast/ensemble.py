"""A forecaster's members as one network, so that each operation is called once for all of them."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from nodewake.models.arrays import Floats
from nodewake.models.forecast.capture import captured
from nodewake.models.forecast.convolution import Operator
from nodewake.models.forecast.inputs import Inputs
from nodewake.models.forecast.network import GcdeGru, Memory, Wiring, fastest_precision
from nodewake.models.forecast.state import Hidden

HALVED_SENSORS = 64  # With fewer, half precision saves too little time to be worth its rounding.


class Ensemble:
    """It always runs all its `lanes`, one snapshot at a time: a product may round differently in another shape."""

    def __init__(self, members: Sequence[GcdeGru], lanes: int = 1, precision: torch.dtype | None = None) -> None:
        self.members, self.lanes, self.device = len(members), lanes, members[0].embedding.device
        if precision is None:
            precision = torch.float32 if len(members[0].embedding) < HALVED_SENSORS else fastest_precision(self.device)
        self.network = _stacked(members, precision)
        # A GPU adds up the edges' weights in any order, and a restart would show in the last bit.
        operators, places = zip(*(deepcopy(member).cpu().wiring() for member in members), strict=True)
        self.wiring = Wiring(
            [Operator.joined(each).to(self.device, precision) for each in zip(*operators, strict=True)],
            torch.cat(places).to(self.device, precision),
        )
        self.step = captured(self._step, self.device)

    def blank(self) -> Hidden:
        return Resident(self.network.blank(1, self.members))

    def run(self, hidden: Sequence[Hidden], inputs: Inputs, lengths: Sequence[int]) -> tuple[list[Hidden], Floats]:
        """Takes each lane of `inputs` through as many snapshots as its length.

        Also returns the parts of the predictions as [time, lane, 3, channel, horizon, sensor].
        """
        parts = zip(*(self._resident(each).memory for each in hidden), strict=True)
        memory, used = Memory(*(torch.cat(part, dim=-2) for part in parts)), len(hidden)
        if used < self.lanes:
            repeated = torch.arange(self.lanes, device=self.device) % used
            memory, inputs = memory.of_lanes(repeated), inputs.of_lanes(repeated)
        after, predictions = list(hidden), []
        for time in range(max(lengths)):
            memory, prediction = self.step(memory, inputs.at(time))
            predictions.append(prediction[0, :used])
            for lane, length in enumerate(lengths):
                if length == time + 1:
                    after[lane] = Resident(Memory(*(part[..., lane : lane + 1, :].clone() for part in memory)))
        return after, torch.stack(predictions).cpu().numpy()

    def _step(self, memory: Memory, inputs: Inputs) -> tuple[Memory, Tensor]:
        memory, prediction = self.network(memory, inputs, self.wiring)
        return memory, torch.stack(prediction, dim=2)

    def _resident(self, hidden: Hidden) -> Resident:
        if isinstance(hidden, Resident):
            return hidden
        saved, width = torch.tensor(np.asarray(hidden), device=self.device), self.network.architecture.hidden
        return Resident(Memory(saved[:, :, None, :width], saved[0, :, width:].T[:, None].contiguous()))


class Resident:
    """One lane's memory, on the device."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    def __array__(self) -> Floats:
        hidden, averages = (part.squeeze(-2) for part in self.memory)
        return torch.cat([hidden, averages.T.expand(len(hidden), -1, -1)], dim=-1).cpu().numpy()


def _stacked(members: Sequence[GcdeGru], precision: torch.dtype) -> GcdeGru:
    network = deepcopy(members[0])
    network.precision = precision
    network.flow.rate.data = torch.stack([member.flow.rate for member in members])
    for name, module in members[0].named_modules():
        if isinstance(module, nn.Linear):
            network.set_submodule(name, _Linears([member.get_submodule(name) for member in members]).to(precision))
    return network


class _Linears(nn.Module):
    """Each member's own linear layer, on features [member, ..., width] or on [1, ..., width] that they share."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        weights, _ = torch.func.stack_module_state(list(layers))
        self.weight = nn.Buffer(weights["weight"].mT.contiguous())
        self.bias = nn.Buffer(weights["bias"][:, None]) if "bias" in weights else None

    def forward(self, features: Tensor) -> Tensor:
        weight, bias, shape = self.weight, self.bias, features.shape
        rows = features.to(weight.dtype).flatten(1, -2).expand(weight.shape[0], -1, -1)
        product = torch.bmm(rows, weight) if bias is None else torch.baddbmm(bias, rows, weight)
        return product.view(-1, *shape[1:-1], weight.shape[-1])
