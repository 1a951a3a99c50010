"""The graph convolutions that the network is built from. Features are [member, sensor, time, lane, width]."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from nodewake.models.forecast.convolution import Operator
from nodewake.models.forecast.flow import tanh

RELATIONS = 2  # along the edges and against them
MESSAGE_DROPOUT = 0.2


class Exchange(nn.Module):
    """A residual graph convolution. Each sensor hears its neighbours in each relation, and the whole network."""

    def __init__(self, width: int, message: int) -> None:
        super().__init__()
        self.say = nn.Linear(width, (RELATIONS + 1) * message)
        heard = width + (RELATIONS + 1) * message
        self.digest = nn.Sequential(nn.Linear(heard, 2 * width), nn.ReLU(inplace=True), nn.Linear(2 * width, width))

    def forward(self, features: Tensor, operators: Sequence[Operator], voice: Tensor) -> Tensor:
        """`voice` is [sensor, time, lane, 1], from 0 for a sensor that is not to be heard up to 1."""
        said = self.say(features)
        # Without dropout, a neighbourhood would give away which day it is.
        said = said * nn.functional.dropout(voice.to(said), MESSAGE_DROPOUT, self.training)
        *messages, to_all = said.chunk(RELATIONS + 1, dim=-1)
        heard = [operator(message) for operator, message in zip(operators, messages, strict=True)]
        heard.append(to_all.mean(1, keepdim=True).expand_as(to_all))
        change: Tensor = self.digest(torch.cat([features, *heard], dim=-1))
        return features + change


class Jump(nn.Module):
    """A GRU whose gates are graph convolutions: its input has been through an exchange."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(inputs, 3 * width, bias=False)
        self.from_state = nn.Linear(2 * width, 3 * width)
        # Some units start out quick to forget and others slow, which short training windows would not bring about.
        self.from_state.bias.data[width : 2 * width] = torch.linspace(-3, 3, width)

    def forward(self, hidden: Tensor, sensed: Tensor, near: Operator) -> Tensor:
        sizes = [2 * hidden.shape[-1], hidden.shape[-1]]
        input_gates, seen = self.from_input(sensed).split(sizes, dim=-1)
        state_gates, recalled = self.from_state(near.beside(hidden)).split(sizes, dim=-1)
        reset, update = torch.sigmoid(input_gates + state_gates).chunk(2, dim=-1)
        return hidden.lerp(tanh(torch.addcmul(seen, reset, recalled).to(hidden)), update.to(hidden))
