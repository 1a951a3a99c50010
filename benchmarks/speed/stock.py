"""The forecaster's network as one would write it with `GCNConv` and `odeint`, on the same weights.

It is given every help that leaves it stock: edge weights that are normalised once, and Nodewake's own code for all that
comes before and after the network.
"""

from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv
from torch_geometric.utils import softmax
from torchdiffeq import odeint

from nodewake.models.forecast.descent import Descent
from nodewake.models.forecast.ensemble import Ensemble
from nodewake.models.forecast.flow import MAX_RATE
from nodewake.models.forecast.forecaster import Forecaster
from nodewake.models.forecast.forecasts import Forecasts
from nodewake.models.forecast.head import Prediction
from nodewake.models.forecast.inputs import Inputs
from nodewake.models.forecast.layers import MESSAGE_DROPOUT, RELATIONS, Exchange
from nodewake.models.forecast.network import EMBEDDING_NOISE, GcdeGru, Memory
from nodewake.models.forecast.state import ForecastState
from nodewake.models.forecast.worker import Worker
from nodewake.models.stream.snapshots import Snapshots

Edges = tuple[Tensor, Tensor]  # source above target, and weights


def linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    layer = nn.Linear(*weight.T.shape, bias=bias is not None, device=weight.device)
    layer.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}))
    return layer


def convolution(weight: Tensor) -> GCNConv:
    layer = GCNConv(*weight.T.shape, normalize=False, bias=False).to(weight.device)
    layer.load_state_dict({"lin.weight": weight})
    return layer


class StateConvolution(nn.Module):
    """X W₀ + L X W₁"""

    def __init__(self, both: nn.Linear) -> None:
        super().__init__()
        own, others = both.weight.chunk(2, dim=1)
        self.own, self.others = linear(own, both.bias), convolution(others)

    def forward(self, hidden: Tensor, edges: Edges) -> Tensor:
        return self.own(hidden) + self.others(hidden, *edges)


class StockExchange(nn.Module):
    def __init__(self, exchange: Exchange) -> None:
        super().__init__()
        *along, to_all = torch.cat([exchange.say.weight, exchange.say.bias[:, None]], dim=1).chunk(RELATIONS + 1)
        self.along, self.to_all = nn.ModuleList(map(convolution, along)), linear(to_all, None)
        self.digest = exchange.digest

    def forward(self, features: Tensor, relations: Sequence[Edges], voice: Tensor) -> Tensor:
        said = nn.functional.pad(features, (0, 1), value=1.0)
        said = said * nn.functional.dropout(voice, MESSAGE_DROPOUT, self.training)
        heard = [layer(said, *edges) for layer, edges in zip(self.along, relations, strict=True)]
        heard.append(self.to_all(said).mean(-2, keepdim=True).expand_as(heard[0]))
        return features + self.digest(torch.cat([features, *heard], dim=-1))


class StockNetwork(nn.Module):
    """Features are [time, lane, sensor, width], which `GCNConv` takes as a batch on one graph."""

    def __init__(self, network: GcdeGru) -> None:
        super().__init__()
        network = deepcopy(network)
        for name in (
            "relations",
            "features",
            "head",
            "embedding",
            "place",
            "clock",
            "sense",
            "recall",
            "emit",
            "blank",
        ):
            setattr(self, name, getattr(network, name))
        self.gather, self.confer = StockExchange(network.gather), StockExchange(network.confer)
        self.pull, self.rate = StateConvolution(network.flow.pull), network.flow.rate
        self.from_input, self.from_state = network.jump.from_input, StateConvolution(network.jump.from_state)
        self.train(network.training)

    def wiring(self, lanes: int = 1) -> tuple[list[Edges], Tensor]:
        edges = [(it.edges.flip(0), softmax(it.affinity, it.edges[0], num_nodes=it.sensors)) for it in self.relations]
        identity = nn.functional.normalize(self.embedding)
        if self.training:
            identity = identity + EMBEDDING_NOISE * torch.randn_like(identity.expand(lanes, -1, -1))
        return edges, self.place(identity)

    def forward(self, memory: Memory, inputs: Inputs, wiring: tuple[list[Edges], Tensor]) -> tuple[Memory, Prediction]:
        averages, features = self.features(memory.averages, inputs)
        hidden, emitted = self.emit_from(memory.hidden, features, inputs, *wiring)
        return Memory(hidden, averages), self.head(emitted, inputs)

    def emit_from(
        self, hidden: Tensor, features: Tensor, inputs: Inputs, edges: list[Edges], places: Tensor
    ) -> tuple[Tensor, Tensor]:
        hidden, voice, path = hidden[0].transpose(0, 1), inputs.familiarity.amin(2)[..., None], []
        sensed = self.sense(features.movedim(0, 2)) + places + self.clock(inputs.clock)[:, :, None]
        sensed = self.gather(sensed, edges[:RELATIONS], voice)
        for gap, steps, now in zip(inputs.gap[..., None, None], inputs.flow_steps, sensed, strict=True):
            hidden = self.flow(hidden, gap, steps, edges[RELATIONS]) * (gap > 0)
            (*seen, new), (*held, old) = (
                gates.chunk(3, dim=-1) for gates in (self.from_input(now), self.from_state(hidden, edges[RELATIONS]))
            )
            reset, update = (torch.sigmoid(one + other) for one, other in zip(seen, held, strict=True))
            hidden = (1 - update) * hidden + update * torch.tanh(new + reset * old)
            path.append(hidden)
        emitted = self.emit(self.confer(sensed + self.recall(torch.stack(path)), edges[-RELATIONS:], voice))
        return hidden.transpose(0, 1)[None], emitted.movedim(2, 0)[None]

    def flow(self, hidden: Tensor, gap: Tensor, steps: int, edges: Edges) -> Tensor:
        """Time is scaled to each lane's gap, so that one call serves them all. It takes as many steps as Nodewake."""
        pace, times = gap * MAX_RATE * self.rate.sigmoid(), torch.linspace(0, 1, steps + 1, device=hidden.device)
        return odeint(lambda _, now: pace * (self.pull(now, edges).tanh() - now), hidden, times, method="rk4")[-1]


class StockEnsemble(Ensemble):
    def __init__(self, members: Sequence[GcdeGru], lanes: int = 1) -> None:
        super().__init__(members, lanes)
        self.stock = [
            (network, network.wiring()) for network in (StockNetwork(it).requires_grad_(False) for it in members)
        ]
        self.step = self.step_each

    def step_each(self, memory: Memory, inputs: Inputs) -> tuple[Memory, Tensor]:
        averages, features = self.network.features(memory.averages, inputs)
        found = [
            network.emit_from(hidden, features, inputs, *wiring)
            for hidden, (network, wiring) in zip(memory.hidden.split(1), self.stock, strict=True)
        ]
        hidden, emitted = map(torch.cat, zip(*found, strict=True))
        return Memory(hidden, averages), torch.stack(self.network.head(emitted, inputs), dim=2)


class StockDescent(Descent):
    def __init__(self, network: GcdeGru, *arguments) -> None:
        super().__init__(StockNetwork(network), *arguments)
        self._gradients = self._differentiate


class StockForecaster:
    """Follows one network."""

    def __init__(self, forecaster: Forecaster) -> None:
        self.worker = Worker(forecaster, StockEnsemble(forecaster.members))
        self.state: ForecastState | None = None

    def forecast(self, snapshots: Snapshots) -> Forecasts:
        self.state, forecasts = self.worker.advance(self.state, snapshots)
        return forecasts
