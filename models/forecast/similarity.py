"""A graph learned from the history: each sensor listens to those that move with it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nodewake.models.forecast.graph import FAINTEST, Graph

NEIGHBOURS = 8
LAG = 3  # snapshots; over a single one, changes are mostly noise
MAX_CELLS = 4_000_000
BLOCK = 512


def similar_sensors(level: Tensor, in_time: Callable[[], bool]) -> Graph:
    """Edges into each sensor from those whose changes correlate best with its own.

    `level` is [time, sensor, channel]. The search is quadratic in the sensors, so it goes a block at a time, and
    the sensors that it has no time for get no edges.
    """
    sensors = level.shape[1]
    stride = max(1, level.numel() // MAX_CELLS)
    change = (level[LAG::stride] - level[:-LAG:stride]).nan_to_num().clamp(-1, 1)
    series = torch.nn.functional.normalize(change.transpose(0, 1).flatten(1))  # [sensor, time × channel]
    correlations, neighbours = [], []
    for start in range(0, sensors, BLOCK):
        block = series[start : start + BLOCK] @ series.T
        block.diagonal(start).fill_(-1)
        best = block.topk(min(NEIGHBOURS, sensors))
        correlations.append(best.values.cpu().numpy())
        neighbours.append(best.indices.cpu().numpy())
        if not in_time():
            break
    correlation, source = np.concatenate(correlations), np.concatenate(neighbours)  # [target, neighbour]
    alike = correlation > FAINTEST
    return Graph(source[alike], alike.nonzero()[0], np.square(correlation[alike]))
