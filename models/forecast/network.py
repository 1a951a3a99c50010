"""The autoregressive GCDE-GRU: the hidden state flows between snapshots, jumps at each, and a head reads it."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from nodewake.models.forecast.architecture import Architecture, Part
from nodewake.models.forecast.convolution import EdgeRelation, Operator
from nodewake.models.forecast.features import Features
from nodewake.models.forecast.flow import Flow
from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.head import Head, Prediction
from nodewake.models.forecast.inputs import CLOCK_FEATURES, SERIES, Inputs
from nodewake.models.forecast.layers import RELATIONS, Exchange, Jump
from nodewake.models.forecast.trends import averages_width

EMBEDDING_NOISE = 0.35
BFLOAT16_CAPABILITY = (8, 0)  # Ampere


class Memory(NamedTuple):
    """What the network carries from one snapshot to the next. Lanes are the last axis but one."""

    hidden: Tensor  # [member, sensor, lane, width]
    averages: Tensor  # [width, lane, sensor], of recent readings

    def of_lanes(self, lanes: Tensor) -> Memory:
        return Memory(*(part.index_select(-2, lanes) for part in self))


class Wiring(NamedTuple):
    """What follows from the weights alone, and so holds for as long as they do."""

    operators: list[Operator]  # the first exchange's, that of the flow and the jump, and the second exchange's
    places: Tensor  # [member, sensor, 1, lane, width], what tells each sensor from the others


class GcdeGru(nn.Module):
    """One member of a forecaster, or with stacked weights all of them."""

    def __init__(self, architecture: Architecture, graphs: Graphs, sensors: int, channels: int, horizon: int) -> None:
        super().__init__()
        self.architecture, self.graphs, self.channels = architecture, graphs, channels
        self.precision = torch.float32  # of its products; its memory and predictions are always in single precision
        width, hidden = architecture.width, architecture.hidden
        # Each exchange weighs the edges in its own way, and so do the flow and the jump, which take them as one.
        directed = graphs.relations()
        relations = [*directed, Graph.union(directed), *directed]
        self.edge_relations = [EdgeRelation(graph, sensors) for graph in relations]
        self.relations = nn.ModuleList(self.edge_relations)
        self.features, self.head = Features(channels, horizon), Head(channels, horizon)
        self.embedding = nn.Parameter(0.1 * torch.randn(sensors, architecture.embedding))
        self.place = nn.Linear(architecture.embedding, width, bias=False)
        self.clock = nn.Linear(CLOCK_FEATURES, width, bias=False)
        self.sense = nn.Linear(self.features.width, width)
        self.gather = Exchange(width, architecture.message)
        self.flow = Flow(hidden)
        self.jump = Jump(width, hidden)
        self.recall = nn.Linear(hidden, width, bias=False)
        self.confer = Exchange(width, architecture.message)
        self.emit = nn.Linear(width, math.prod(self.head.shape))
        # Untrained, the network repeats the last value.
        nn.init.zeros_(self.emit.weight)
        nn.init.zeros_(self.emit.bias)

    def wiring(self, lanes: int = 1) -> Wiring:
        heard, known = (part not in self.architecture.without for part in (Part.NEIGHBOURS, Part.EMBEDDING))
        operators = [relation.operator() for relation in self.edge_relations]
        identity = normalize(self.embedding)[None, :, None, None] * known
        if self.training:  # Noise on a vector of fixed length limits what it can hold by heart.
            identity = identity + EMBEDDING_NOISE * torch.randn_like(identity.expand(-1, -1, -1, lanes, -1))
        operators = [each._replace(weight=(each.weight * heard).to(self.precision)) for each in operators]
        return Wiring(operators, self.place(identity))

    def blank(self, lanes: int, members: int = 1) -> Memory:
        """As at a restart."""
        sensors, zeros = len(self.embedding), self.embedding.new_zeros
        hidden = zeros(members, sensors, lanes, self.architecture.hidden)
        return Memory(hidden, zeros(averages_width(SERIES * self.channels), lanes, sensors))

    def forward(self, memory: Memory, inputs: Inputs, wiring: Wiring) -> tuple[Memory, Prediction]:
        """Runs through the snapshots of `inputs`, and returns the memory after the last."""
        averages, features = self.features(memory.averages, inputs)
        hidden, operators, without = memory.hidden, wiring.operators, self.architecture.without
        # An absurd reading misleads no neighbour.
        voice = inputs.familiarity.amin(2, keepdim=True).movedim(-1, 0).to(self.precision)
        with torch.autocast(hidden.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
            sensed = (
                self.sense(features[None]) + wiring.places.to(self.precision) + self.clock(inputs.clock[None, None])
            )
            sensed, path = self.gather(sensed, operators[:RELATIONS], voice), []
            for gap, steps, now in zip(inputs.gap.unbind(), inputs.flow_steps, sensed.unbind(2), strict=True):
                if Part.FLOW not in without:
                    hidden = self.flow(hidden, gap, steps, operators[RELATIONS])
                hidden = hidden * gap.clamp(max=1)[:, None]
                if Part.STATE not in without:
                    hidden = self.jump(hidden, now, operators[RELATIONS])
                path.append(hidden)
            recalled = sensed + self.recall(torch.stack(path, 2))
            emitted = self.emit(self.confer(recalled, operators[-RELATIONS:], voice))
        return Memory(hidden, averages), self.head(emitted, inputs)


@cache
def fastest_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, which multiplies about four times as fast."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= BFLOAT16_CAPABILITY
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32
