"""The autoregressive GCDE-GRU: the hidden state flows between snapshots, jumps at each, and a head reads it."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from nodewake.models.forecast.architecture import Architecture, Part
from nodewake.models.forecast.convolution import EdgeRelation, Operator
from nodewake.models.forecast.encoding import CLOCK_FEATURES, CURVES, READING_FEATURES, SERIES, Inputs
from nodewake.models.forecast.flow import Flow
from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.horizons import interpolation, knots_of
from nodewake.models.forecast.layers import RELATIONS, Exchange, Jump
from nodewake.models.forecast.trends import RATES, averages_width, follow_trends

MIN_WIDTH = 1e-3
MAX_FEATURE = 15.0  # On a smooth channel a glitch is hundreds of paces, and the neighbours would hear it.
EMBEDDING_NOISE = 0.35
# Changes are measured in their channel's pace, and these bring them near the size of the other features.
CURVE_GAIN, SHIFT_GAIN = 0.5, 3.0


class Prediction(NamedTuple):
    """In levels, each [sensor, time, lane, channel, horizon]."""

    change: Tensor  # the median, from the latest reading
    below: Tensor  # from the median down to the interval's lower end, positive
    above: Tensor  # from the median up to its upper end, positive


class GcdeGru(nn.Module):
    def __init__(self, architecture: Architecture, graphs: Graphs, sensors: int, channels: int, horizon: int) -> None:
        super().__init__()
        self.architecture, self.graphs = architecture, graphs
        width, hidden, knots = architecture.width, architecture.hidden, knots_of(horizon)
        self._state_widths = [hidden, averages_width(SERIES * channels)]
        self._knots = torch.as_tensor(knots - 1)
        self.interpolation = nn.Buffer(torch.as_tensor(interpolation(horizon)), persistent=False)
        # Each exchange weighs the edges in its own way, and so do the flow and the jump, which take them as one.
        directed = graphs.relations()
        relations = [*directed, Graph.union(directed), *directed]
        self.edge_relations = [EdgeRelation(graph, sensors) for graph in relations]
        self.relations = nn.ModuleList(self.edge_relations)
        self.embedding = nn.Parameter(0.1 * torch.randn(sensors, architecture.embedding))
        self.place = nn.Linear(architecture.embedding, width, bias=False)
        self.clock = nn.Linear(CLOCK_FEATURES, width, bias=False)
        self.sense = nn.Linear(
            channels * (READING_FEATURES + (SERIES + 1) * len(RATES) + (CURVES + 1) * len(knots)), width
        )
        self.gather = Exchange(width, architecture.message)
        self.flow = Flow(hidden)
        self.jump = Jump(width, hidden)
        self.recall = nn.Linear(hidden, width, bias=False)
        self.confer = Exchange(width, architecture.message)
        self.emit = nn.Linear(width, channels * (CURVES + 3) * len(knots))
        # Untrained, the network repeats the last value.
        nn.init.zeros_(self.emit.weight)
        nn.init.zeros_(self.emit.bias)

    def operators(self) -> list[Operator]:
        if Part.NEIGHBOURS in self.architecture.without:
            return [torch.zeros_like] * len(self.relations)
        return [relation.operator() for relation in self.edge_relations]

    def blank(self, lanes: int) -> Tensor:
        """The state at a restart, [sensor, lane, width]: H, followed by the recent averages of the readings."""
        return self.embedding.new_zeros(len(self.embedding), lanes, sum(self._state_widths))

    def forward(self, state: Tensor, inputs: Inputs, operators: Sequence[Operator]) -> tuple[Tensor, Prediction]:
        """Runs through the snapshots of `inputs`, and returns the state after the last."""
        hidden, averages = torch.split(state, self._state_widths, dim=-1)
        averages, trends = follow_trends(averages, inputs.series.flatten(3), inputs.gap)
        near, without = operators[RELATIONS], self.architecture.without
        voice = inputs.familiarity.amin(-1, keepdim=True)  # An absurd reading misleads no neighbour.
        half = self.training and _is_fast_in_bfloat16(state.device)
        with torch.autocast(state.device.type, torch.bfloat16, enabled=half):
            context = self.place(self._identities(lanes=state.shape[1])) + self.clock(inputs.clock)
            sensed = self.gather(self.sense(self._features(inputs, trends)) + context, operators[:RELATIONS], voice)
            path = []
            for gap, now in zip(inputs.gap, sensed.unbind(1), strict=True):
                if Part.FLOW not in without:
                    hidden = self.flow(hidden, gap, near)
                if not gap.all():
                    hidden = hidden * torch.as_tensor(gap[:, None] > 0).to(hidden)
                if Part.STATE not in without:
                    hidden = self.jump(hidden, now, near)
                path.append(hidden)
            recalled = sensed + self.recall(torch.stack(path, 1))
            emitted = self.emit(self.confer(recalled, operators[-RELATIONS:], voice))
        return torch.cat([hidden, averages], dim=-1), self._read(emitted.to(state), inputs)

    def _features(self, inputs: Inputs, trends: Tensor) -> Tensor:
        trends = torch.unflatten(trends, 3, (-1, SERIES))
        moving, reporting = trends[..., :-1, :] / inputs.pace[:, None, :1], trends[..., -1, :]
        curves, spread = inputs.curves, inputs.spread
        if len(self._knots) < spread.shape[-1]:
            curves, spread = curves[..., self._knots], spread[..., self._knots]
        to_usual, courses = curves[..., 0, :], CURVE_GAIN * curves[..., 1:, :] / inputs.pace[:, None, self._knots]
        fresh_moves = moving[..., 0, :] * (1 - inputs.series[..., -1:])
        parts = [inputs.readings, moving.flatten(-2), fresh_moves, reporting, to_usual, courses.flatten(-2), spread]
        return torch.cat(parts, dim=-1).flatten(3).clamp_(-MAX_FEATURE, MAX_FEATURE)

    def _read(self, emitted: Tensor, inputs: Inputs) -> Prediction:
        emitted = torch.unflatten(emitted, -1, (inputs.level.shape[-1], CURVES + 3, -1))
        if len(self._knots) < inputs.pace.shape[1]:
            emitted = emitted @ self.interpolation
        trust, rest = torch.split(emitted, [CURVES, 3], dim=-2)
        shift, below, above = rest.unbind(-2)
        # Far from all that it was trained on, the network knows no better than the last value.
        change = inputs.familiarity[..., None] * (SHIFT_GAIN * inputs.pace * shift + (trust * inputs.curves).sum(-2))
        return Prediction(change, *(inputs.pace * (softplus(2 * raw + 1) + MIN_WIDTH) for raw in (below, above)))

    def _identities(self, lanes: int) -> Tensor:
        """[sensor, 1, lane, embedding]. Noise on a vector of fixed length limits what it can hold by heart."""
        unit = normalize(self.embedding)[:, None, None] * (Part.EMBEDDING not in self.architecture.without)
        if self.training:
            return unit + EMBEDDING_NOISE * torch.randn_like(unit.expand(-1, -1, lanes, -1))
        return unit


@cache
def _is_fast_in_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
