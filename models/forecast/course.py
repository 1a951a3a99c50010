"""How far a training run has come, in plain values that can be saved, so that it can go on after an interruption."""

from dataclasses import dataclass, field

import torch

from nodewake.models.arrays import Floats
from nodewake.models.forecast.graph import Graphs
from nodewake.models.forecast.network import GcdeGru

Weights = dict[str, Floats]


@dataclass
class Course:
    graphs: Graphs
    length: int  # the steps that a member takes, if there is time
    members: list[Weights] = field(default_factory=list)  # While the first is training, this holds its best so far.
    finished: int = 0  # members, counting any that were thrown away
    best_steps: int = 0  # when the first was at its best
    check_windows: int = 0  # how much of the held-out end a check scores
    step_cost: float = 0.0  # in shares of the budget
    # The member in training.
    weights: Weights | None = None
    steps: int = 0
    done: float = 0.0


def weights_of(network: GcdeGru) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def with_weights(network: GcdeGru, weights: Weights) -> GcdeGru:
    """Ready to forecast."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network.eval().requires_grad_(False)
