import numpy as np
import pytest
import torch
from torchdiffeq import odeint

from nodewake.models.forecast.convolution import EdgeRelation
from nodewake.models.forecast.flow import Flow, steps_over
from nodewake.models.forecast.graph import Graph
from nodewake.models.forecast.layers import RELATIONS

SENSORS, WIDTH = 7, 8


@pytest.fixture
def system():
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    graph = Graph(*random.integers(SENSORS, size=(2, 20)), random.uniform(0.1, 1, 20))
    near = EdgeRelation(graph, SENSORS).double().requires_grad_(False).operator()
    return Flow(WIDTH).double().requires_grad_(False), near, torch.rand(1, SENSORS, 1, WIDTH).double() * 2 - 1


def flowed_over(gaps, flow, near, hidden):
    return flow(hidden, torch.tensor(gaps).to(hidden), *steps_over(np.array([gaps])), near)


def dopri5(flow, near, hidden, gap):
    span = torch.tensor([0, gap]).to(hidden)
    return odeint(
        lambda _, state: flow.rates() * (flow.goal(state, near) - state), hidden, span, rtol=1e-10, atol=1e-12
    )[-1]


def test_its_steps_converge_to_dopri5_at_first_order(system):
    flow, near, hidden = system
    exact = dopri5(flow, near, hidden, 16)
    errors = [
        (flow(hidden, torch.tensor([16.0]), round(16 / step), near, step) - exact).norm() for step in (0.5, 0.25, 0.125)
    ]
    assert -np.diff(np.log2(errors)) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("gap", [1, 3, 60, 128])
def test_the_trained_flow_follows_dopri5(forecaster, gap):
    flow, near = forecaster.members[0].flow, forecaster.members[0].wiring().operators[RELATIONS]
    torch.manual_seed(0)
    hidden = torch.rand(1, len(forecaster.layout.sensors), 1, len(flow.rate)) * 2 - 1
    flowed = flowed_over([gap], flow, near, hidden)
    assert (flowed - hidden).abs().max() > 0.05
    span = torch.tensor([0.0, gap])
    exact = odeint(
        lambda _, state: flow.rates() * (flow.goal(state, near) - state), hidden, span, rtol=1e-6, atol=1e-7
    )[-1]
    assert (flowed - exact).norm() < 0.1 * (exact - hidden).norm()


def test_each_lane_flows_over_its_own_gap(system):
    flow, near, hidden = system
    flowed = flowed_over([0, 1, 9], flow, near, hidden.repeat(1, 1, 3, 1))
    alone = torch.cat([hidden, *(flowed_over([gap], flow, near, hidden) for gap in (1, 9))], dim=2)
    torch.testing.assert_close(flowed, alone)


@pytest.mark.parametrize("gap", [1, 60, 10**9])
def test_the_state_stays_bounded_whatever_the_weights(system, gap):
    flow, near, hidden = system
    flow.rate.fill_(100)
    flow.pull.weight.mul_(100)
    assert flowed_over([gap], flow, near, hidden).abs().max() <= 1 + 1e-9
