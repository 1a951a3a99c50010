"""Graph convolution with one operator for each relation: X W₀ + Σₖ Lₖ X Wₖ. Features are [sensor, ..., width]."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.utils import coalesce, softmax, to_torch_csr_tensor

from nodewake.models.forecast.graph import Graph

Operator = Callable[[Tensor], Tensor]  # averages [sensor, width] over each sensor's neighbours

warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks are implicitly disabled)")


class EdgeRelation(nn.Module):
    """Averages along the edges of a graph. Training adjusts their weights."""

    edges: Tensor  # [2, edge], target above source, sorted
    by_source: Tensor  # [edge], the order of the transposed matrix

    def __init__(self, graph: Graph, sensors: int) -> None:
        super().__init__()
        pairs = torch.stack([torch.tensor(graph.target), torch.tensor(graph.source)]).long()
        edges, weight = coalesce(pairs, torch.tensor(graph.weight).double(), sensors, reduce="max")
        self.sensors = sensors
        self.register_buffer("edges", edges, persistent=False)
        self.register_buffer("by_source", edges[1].argsort(stable=True), persistent=False)
        self.affinity = nn.Parameter(weight.log().float())

    def operator(self) -> Operator:
        weight = softmax(self.affinity, self.edges[0], num_nodes=self.sensors)
        matrix = partial(to_torch_csr_tensor, size=(self.sensors, self.sensors), is_coalesced=True)
        forward = matrix(self.edges, weight.detach())
        backward = matrix(self.edges.flip(0)[:, self.by_source], weight.detach()[self.by_source])
        return partial(_SparseProduct.apply, forward, backward, weight)


class _SparseProduct(torch.autograd.Function):
    """`matrix @ features`. Left to itself, autograd would transpose the matrix anew at every call."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, transposed: Tensor, weight: Tensor, features: Tensor) -> Tensor:
        ctx.save_for_backward(matrix, transposed, features)
        return matrix @ features

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor, Tensor]:
        matrix, transposed, features = ctx.saved_tensors
        gradient = gradient.contiguous()
        by_edge = torch.sparse.sampled_addmm(matrix, gradient, features.T, beta=0).values()
        return None, None, by_edge, transposed @ gradient


class HubRelation(nn.Module):
    """A learned dense adjacency of low rank: sensors report to a few hubs, and each listens to its own mix of them."""

    def __init__(self, sensors: int, hubs: int) -> None:
        super().__init__()
        self.report = nn.Parameter(torch.randn(hubs, sensors))
        self.listen = nn.Parameter(self.report.detach().T.contiguous().clone())

    def operator(self) -> Operator:
        report, listen = self.report.softmax(1), self.listen.softmax(1)
        return lambda features: listen @ (report @ features)


class GraphConvolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, relations: int) -> None:
        super().__init__()
        self.mix = nn.Linear((1 + relations) * inputs, outputs)

    def forward(self, features: Tensor, operators: Sequence[Operator]) -> Tensor:
        flat = features.flatten(1)
        neighbours = [operator(flat).view(features.shape) for operator in operators]
        mixed: Tensor = self.mix(torch.cat([features, *neighbours], dim=-1))
        return mixed
