"""The operators Lₖ of a graph convolution X W₀ + Σₖ Lₖ X Wₖ, one for each relation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nodewake.models.forecast.graph import Graph


class Operator(NamedTuple):
    """A sparse matrix in compressed rows, which averages over each sensor's neighbours."""

    starts: Tensor  # [sensor + 1]
    source: Tensor  # [edge]
    weight: Tensor  # [edge]
    relation: EdgeRelation | None = None  # which gradients need

    def __call__(self, features: Tensor) -> Tensor:
        """The same shape as [member, sensor, ...], in the precision of the weights."""
        flat = features.to(self.weight.dtype).reshape(self.starts.numel() - 1, -1)
        if self.relation and torch.is_grad_enabled():
            product: Tensor = _Product.apply(self.relation, self.weight, flat)
        else:
            product = _multiply(self.starts, self.source, self.weight, flat)
        return product.view(features.shape)

    def beside(self, features: Tensor) -> Tensor:
        """Each sensor's own features, followed by its neighbours'."""
        features = features.to(self.weight.dtype)
        return torch.cat([features, self(features)], dim=-1)

    def to(self, device: torch.device, precision: torch.dtype) -> Operator:
        return Operator(self.starts.to(device), self.source.to(device), self.weight.to(device, precision))

    @staticmethod
    def joined(parts: Sequence[Operator]) -> Operator:
        """The operators of several members, which have the same edges, as the blocks of one."""
        starts, source, *_ = parts[0]
        part = torch.arange(len(parts), device=starts.device)[:, None]
        rows = torch.cat([starts[:1], (starts[1:] + part * len(source)).flatten()])
        return Operator(rows, (source + part * (len(starts) - 1)).flatten(), torch.cat([each.weight for each in parts]))


class EdgeRelation(nn.Module):
    """The edges of a graph. Training adjusts their weights."""

    def __init__(self, graph: Graph, sensors: int) -> None:
        super().__init__()
        keys, edge = np.unique(graph.target.astype(np.int64) * sensors + graph.source, return_inverse=True)
        weight = np.zeros(len(keys))
        np.maximum.at(weight, edge, graph.weight)
        edges = np.stack(np.divmod(keys, sensors))
        starts = np.stack([np.bincount(ends + 1, minlength=sensors + 1).cumsum() for ends in edges])
        self.sensors = sensors
        self.edges = nn.Buffer(torch.as_tensor(edges), persistent=False)  # [2, edge], target above source, sorted
        # Where each row begins in the matrix and in its transpose, and the order of the edges in the transpose.
        self.starts = nn.Buffer(torch.as_tensor(starts), persistent=False)
        self.by_source = nn.Buffer(self.edges[1].argsort(stable=True), persistent=False)
        self.affinity = nn.Parameter(torch.as_tensor(weight).log().float())

    def operator(self) -> Operator:
        """It holds for as long as the weights do."""
        target, zeros = self.edges[0], self.affinity.new_zeros(self.sensors)
        highest = zeros.scatter_reduce(0, target, self.affinity.detach(), "amax", include_self=False)
        weight = (self.affinity - highest[target]).exp()
        weight = weight / zeros.index_add(0, target, weight).index_select(0, target)
        return Operator(self.starts[0], self.edges[1], weight, self)


def _multiply(starts: Tensor, columns: Tensor, weight: Tensor, dense: Tensor) -> Tensor:
    # A bag of embeddings is a row of a sparse product. Unlike torch.sparse, it has half precision on every device.
    return nn.functional.embedding_bag(
        columns, dense, starts, mode="sum", per_sample_weights=weight, include_last_offset=True
    )


class _Product(torch.autograd.Function):
    """Left to itself, autograd would sort the edges anew at every call."""

    @staticmethod
    def forward(ctx: Any, relation: EdgeRelation, weight: Tensor, features: Tensor) -> Tensor:
        ctx.relation = relation
        ctx.save_for_backward(weight, features)
        return _multiply(relation.starts[0], relation.edges[1], weight.detach(), features.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        (weight, features), relation, gradient = ctx.saved_tensors, ctx.relation, gradient.contiguous()
        (target, source), order = relation.edges, relation.by_source
        by_edge = (gradient.index_select(0, target) * features.index_select(0, source)).sum(1)
        return None, by_edge, _multiply(relation.starts[1], target[order], weight.detach()[order], gradient)
