"""The operators Lₖ of a graph convolution X W₀ + Σₖ Lₖ X Wₖ, one for each relation."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.utils import coalesce, degree, softmax

from nodewake.models.forecast.graph import Graph

Operator = Callable[[Tensor], Tensor]  # averages [sensor, ...] over each sensor's neighbours

warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks are implicitly disabled)")


class EdgeRelation(nn.Module):
    """Averages along the edges of a graph. Training adjusts their weights."""

    edges: Tensor  # [2, edge], target above source, sorted
    by_source: Tensor  # [edge], the order of the transposed matrix
    starts: Tensor  # [2, sensor + 1], where each row begins in the matrix and in its transpose

    def __init__(self, graph: Graph, sensors: int) -> None:
        super().__init__()
        pairs = torch.stack([torch.tensor(graph.target), torch.tensor(graph.source)]).long()
        edges, weight = coalesce(pairs, torch.tensor(graph.weight).double(), sensors, reduce="max")
        degrees = torch.stack([degree(ends + 1, sensors + 1, torch.long) for ends in edges])
        self.sensors = sensors
        self.register_buffer("edges", edges, persistent=False)
        self.register_buffer("by_source", edges[1].argsort(stable=True), persistent=False)
        self.register_buffer("starts", degrees.cumsum(1), persistent=False)
        self.affinity = nn.Parameter(weight.log().float())

    def operator(self) -> Operator:
        """It holds for as long as the weights do."""
        target, source = self.edges
        weight = softmax(self.affinity, target, num_nodes=self.sensors)
        matrix = partial(torch.sparse_csr_tensor, size=(self.sensors, self.sensors))
        forward = matrix(self.starts[0], source, weight.detach())
        backward = matrix(self.starts[1], target[self.by_source], weight.detach()[self.by_source])

        def average(features: Tensor) -> Tensor:
            flat = features.to(weight.dtype).flatten(1)
            with torch.autocast(features.device.type, enabled=False):  # Sparse products have no half precision.
                product: Tensor = _SparseProduct.apply(forward, backward, weight, flat)
            return product.view(features.shape).to(features.dtype)

        return average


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
