"""The autoregressive GCDE-GRU: the hidden state flows between snapshots, jumps at each, and a head reads it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from nodewake.models.forecast.convolution import EdgeRelation, GraphConvolution, HubRelation, Operator
from nodewake.models.forecast.encoding import CLOCK_FEATURES, READING_FEATURES, Inputs
from nodewake.models.forecast.flow import Flow
from nodewake.models.forecast.graph import Graph

MIN_WIDTH = 1e-3


@dataclass(frozen=True)
class Architecture:
    hidden: int = 32
    embedding: int = 16
    head: int = 96
    hubs: int = 16


@dataclass(frozen=True)
class Prediction:
    """In levels, each [time, sensor, lane, channel, horizon]."""

    change: Tensor  # the median, from the latest reading
    below: Tensor  # from the median down to the interval's lower end, positive
    above: Tensor  # from the median up to its upper end, positive


class Jump(nn.Module):
    """A GRU whose gates are graph convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(width, 3 * width, bias=False)
        self.from_state = GraphConvolution(width, 3 * width, relations=1)
        # Some units start out quick to forget and others slow, which short training windows would not bring about.
        self.from_state.mix.bias.data[width : 2 * width] = torch.linspace(-3, 3, width)

    def forward(self, hidden: Tensor, sensed: Tensor, near: Operator) -> Tensor:
        sizes = [2 * hidden.shape[-1], hidden.shape[-1]]
        input_gates, seen = self.from_input(sensed).split(sizes, dim=-1)
        state_gates, recalled = self.from_state(hidden, [near]).split(sizes, dim=-1)
        reset, update = torch.sigmoid(input_gates + state_gates).chunk(2, dim=-1)
        return hidden.lerp(torch.addcmul(seen, reset, recalled).tanh(), update)


class GcdeGru(nn.Module):
    """Readings enter along every graph and through the hubs. The flow and the jump use the first graph alone."""

    def __init__(
        self, architecture: Architecture, graphs: Sequence[Graph], sensors: int, channels: int, horizon: int
    ) -> None:
        super().__init__()
        self.architecture, self.graphs = architecture, tuple(graphs)
        width, head = architecture.hidden, architecture.head
        self.edge_relations = nn.ModuleList(EdgeRelation(graph, sensors) for graph in graphs)
        self.hub_relation = HubRelation(sensors, architecture.hubs)
        self.embedding = nn.Parameter(0.1 * torch.randn(sensors, architecture.embedding))
        self.sense = GraphConvolution(channels * READING_FEATURES, width, len(graphs) + 1)
        self.place = nn.Linear(architecture.embedding, width + head, bias=False)
        self.clock = nn.Linear(CLOCK_FEATURES, width + head, bias=False)
        self.flow = Flow(width)
        self.jump = Jump(width)
        self.read = nn.Linear(2 * width + channels * (READING_FEATURES + 2 * horizon), head)
        self.refine = nn.Linear(head, head)
        self.emit = nn.Linear(head, 4 * channels * horizon)
        # Untrained, the network repeats the last value.
        nn.init.zeros_(self.emit.weight)
        nn.init.zeros_(self.emit.bias)

    def operators(self) -> list[Operator]:
        """One for each relation. They hold for as long as the weights do."""
        return [relation.operator() for relation in (*self.edge_relations, self.hub_relation)]

    def blank(self, lanes: int) -> Tensor:
        """The hidden state at a restart, [sensor, lane, width]."""
        return self.embedding.new_zeros(len(self.embedding), lanes, self.architecture.hidden)

    def forward(self, hidden: Tensor, inputs: Inputs, operators: Sequence[Operator]) -> tuple[Tensor, Prediction]:
        """Runs through the snapshots of `inputs`, and returns the hidden state after the last."""
        sizes = [self.architecture.hidden, self.architecture.head]
        place, place_head = self.place(self.embedding)[:, None].split(sizes, dim=-1)
        clock, clock_head = self.clock(inputs.clock).split(sizes, dim=-1)
        sensed = (self.sense(inputs.readings.transpose(0, 1), operators).transpose(0, 1) + place + clock).relu()

        states = []
        for gap, now in zip(inputs.gap, sensed, strict=True):
            hidden = self.flow(hidden, gap, operators[0])
            if not gap.all():
                hidden = hidden * torch.as_tensor(gap[:, None] > 0).to(hidden)
            hidden = self.jump(hidden, now, operators[0])
            states.append(hidden)

        usual = [inputs.usual_change.flatten(3), inputs.usual_spread.flatten(3)]
        features = self.read(torch.cat([torch.stack(states), sensed, inputs.readings, *usual], dim=-1))
        features = self.refine((features + place_head + clock_head).relu()).relu()
        shift, trust, below, above = self.emit(features).unflatten(-1, (4, *inputs.usual_change.shape[3:])).unbind(3)
        return hidden, Prediction(shift + trust * inputs.usual_change, _width(below), _width(above))


def _width(raw: Tensor) -> Tensor:
    return softplus(raw - 1) + MIN_WIDTH
