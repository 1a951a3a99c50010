"""The autoregressive GCDE-GRU: the hidden state flows between snapshots, jumps at each, and a head reads it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from nodewake.models.forecast.convolution import EdgeRelation, GraphConvolution, HubRelation, Operator
from nodewake.models.forecast.encoding import CLOCK_FEATURES, READING_FEATURES, Inputs
from nodewake.models.forecast.flow import Flow
from nodewake.models.forecast.graph import Graph
from nodewake.models.forecast.trends import RATES, averages_width, follow_trends

MIN_WIDTH = 1e-3
EMBEDDING_NOISE = 0.2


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
        readings = channels * (READING_FEATURES + len(RATES))
        self._state_widths = [width, averages_width(channels)]
        self.edge_relations = nn.ModuleList(EdgeRelation(graph, sensors) for graph in graphs)
        self.hub_relation = HubRelation(sensors, architecture.hubs)
        self.embedding = nn.Parameter(0.1 * torch.randn(sensors, architecture.embedding))
        self.sense = GraphConvolution(readings, width, len(graphs) + 1)
        self.place = nn.Linear(architecture.embedding, width + head, bias=False)
        self.clock = nn.Linear(CLOCK_FEATURES, width + head, bias=False)
        self.flow = Flow(width)
        self.jump = Jump(width)
        self.read = nn.Linear(2 * width + readings + 2 * channels * horizon, head)
        self.refine = nn.Linear(head, head)
        self.emit = nn.Linear(head, 4 * channels * horizon)
        # Untrained, the network repeats the last value.
        nn.init.zeros_(self.emit.weight)
        nn.init.zeros_(self.emit.bias)

    def operators(self) -> list[Operator]:
        """One for each relation. They hold for as long as the weights do."""
        return [relation.operator() for relation in (*self.edge_relations, self.hub_relation)]

    def blank(self, lanes: int) -> Tensor:
        """The state at a restart, [sensor, lane, width]: H, followed by the recent averages of the readings."""
        return self.embedding.new_zeros(len(self.embedding), lanes, sum(self._state_widths))

    def forward(self, state: Tensor, inputs: Inputs, operators: Sequence[Operator]) -> tuple[Tensor, Prediction]:
        """Runs through the snapshots of `inputs`, and returns the state after the last."""
        hidden, averages = torch.split(state, self._state_widths, dim=-1)
        averages, trends = follow_trends(averages, inputs.level, inputs.gap)
        readings = torch.cat([inputs.readings, trends], dim=-1)
        context = self.place(self._identities(lanes=state.shape[1])) + self.clock(inputs.clock)
        sense_context, head_context = context.split([self.architecture.hidden, self.architecture.head], dim=-1)
        sensed = (self.sense(readings.transpose(0, 1), operators).transpose(0, 1) + sense_context).relu()

        path = []
        for gap, now in zip(inputs.gap, sensed, strict=True):
            hidden = self.flow(hidden, gap, operators[0])
            if not gap.all():
                hidden = hidden * torch.as_tensor(gap[:, None] > 0).to(hidden)
            hidden = self.jump(hidden, now, operators[0])
            path.append(hidden)

        features = [torch.stack(path), sensed, readings, inputs.usual_change.flatten(3), inputs.usual_spread.flatten(3)]
        emitted = self.emit(self.refine((self.read(torch.cat(features, dim=-1)) + head_context).relu()).relu())
        shift, trust, below, above = emitted.unflatten(-1, (4, *inputs.usual_change.shape[3:])).unbind(3)
        # Far from all that it was trained on, the network knows no better than the last value.
        change = inputs.familiarity[..., None] * (shift + trust * inputs.usual_change)
        return torch.cat([hidden, averages], dim=-1), Prediction(change, _width(below), _width(above))

    def _identities(self, lanes: int) -> Tensor:
        """[sensor, lane, embedding]. Noise on a vector of fixed length limits what it can hold by heart."""
        unit = normalize(self.embedding)[:, None]
        if self.training:
            return unit + EMBEDDING_NOISE * torch.randn_like(unit.expand(-1, lanes, -1))
        return unit


def _width(raw: Tensor) -> Tensor:
    return softplus(raw - 1) + MIN_WIDTH
