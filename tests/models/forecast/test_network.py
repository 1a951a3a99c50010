import numpy as np
import pytest
import torch

from nodewake.models.forecast.convolution import EdgeRelation
from nodewake.models.forecast.graph import Graph, Graphs
from nodewake.models.forecast.horizons import interpolation, knots_of
from nodewake.models.forecast.network import GcdeGru


def test_a_relation_and_its_gradients_equal_the_dense_ones():
    source, target, weight = np.array([0, 2, 1, 0]), np.array([1, 1, 2, 2]), np.array([1.0, 3.0, 2.0, 2.0])
    relation = EdgeRelation(Graph(source, target, weight), sensors=4).double()
    torch.manual_seed(0)
    features, probe = torch.randn(4, 5).double().requires_grad_(), torch.randn(4, 5).double()
    sparse = relation.operator()(features)

    logits = torch.tensor(weight).log().requires_grad_()
    matrix = torch.zeros(4, 4).double().index_put((torch.tensor(target), torch.tensor(source)), logits.exp())
    dense = matrix / matrix.sum(1, keepdim=True).clamp(min=1e-30) @ features
    torch.testing.assert_close(sparse, dense)
    by_logit, by_feature = torch.autograd.grad(dense, [logits, features], probe)
    found = torch.autograd.grad(sparse, [relation.affinity, features], probe)
    torch.testing.assert_close(found, (by_logit[np.lexsort((source, target))], by_feature))


def test_renumbering_the_sensors_changes_nothing(forecaster, hold, live):
    network, sensors = forecaster.members[0], len(forecaster.layout.sensors)
    old = np.random.default_rng(0).permutation(sensors)  # the old number of each new one
    new = old.argsort()
    graphs = Graphs(*(Graph(new[each.source], new[each.target], each.weight) for each in vars(network.graphs).values()))
    renumbered = GcdeGru(network.architecture, graphs, sensors, 1, forecaster.horizon).eval()
    weights = network.state_dict()
    weights["embedding"] = weights["embedding"][old]
    for index, relation in enumerate(network.relations):
        target, source = new[relation.edges.numpy()]
        weights[f"relations.{index}.affinity"] = relation.affinity[np.lexsort((source, target))]
    renumbered.load_state_dict(weights)

    rows = np.array([[90], [91], [95], [96]])
    inputs = forecaster.encoder.encode(hold(*live), rows, gap=np.array([[0], [1], [4], [1]]))
    by_sensor = ("level", "series", "familiarity", "readings", "curves", "spread")
    shuffled = inputs._replace(**{name: getattr(inputs, name)[..., old] for name in by_sensor})
    memory, expected = network(network.blank(1), inputs, network.wiring())
    found_memory, found = renumbered(renumbered.blank(1), shuffled, renumbered.wiring())
    torch.testing.assert_close(found_memory, (memory.hidden[:, old], memory.averages[..., old]))
    torch.testing.assert_close(torch.stack(found), torch.stack(expected)[..., old])


@pytest.mark.parametrize("horizon", [1, 5, 12, 13, 100, 288, 5000])
def test_knots_span_any_horizon_and_interpolate_it_exactly(horizon):
    knots = knots_of(horizon)
    assert (knots[0], knots[-1], len(set(knots))) == (1, horizon, min(horizon, 12))
    np.testing.assert_allclose(knots @ interpolation(horizon), np.arange(1, horizon + 1), rtol=1e-6)
