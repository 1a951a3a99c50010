"""Training that starts from an earlier model, or from an interrupted run."""

from dataclasses import replace

import numpy as np
import pytest

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.models.errors import InputError
from nodewake.models.forecast import training
from nodewake.models.forecast.course import Course
from nodewake.models.forecast.graph import Graph
from nodewake.models.forecast.roads import TICKS_PER_DAY
from nodewake.models.forecast.worker import Worker
from nodewake.models.stream.snapshots import Layout


def error(forecaster, snapshots):
    value = Worker.of(forecaster).advance(None, snapshots)[1].value[:-6, :, :, 5]
    return np.abs(value - snapshots.value[6:]).mean(where=snapshots.fresh[6:])


def test_with_its_sensors_in_another_order_an_inherited_model_forecasts_the_same(forecaster, hold, live, train_briefly):
    snapshots = hold(*live)
    backwards = snapshots.select(Layout(snapshots.layout.sensors[::-1], ("c0",)))
    heir, _ = train_briefly(backwards[:60], earlier=forecaster, spent=lambda: 2)
    rows = slice(TICKS_PER_DAY + 80, TICKS_PER_DAY + 110)
    found, expected = (
        Worker.of(heir).advance(None, backwards[rows])[1],
        Worker.of(forecaster).advance(None, snapshots[rows])[1],
    )
    np.testing.assert_allclose(found.value[:, ::-1], expected.value, atol=1e-3)


def test_a_day_of_a_changed_network_is_enough_with_an_earlier_model(forecaster, hold, live, train_briefly, roads):
    snapshots = hold(live[0], live[1][:, 2:])
    names = [f"s{number}" if number % 10 else f"new{number}" for number in range(2, 36)]
    snapshots = replace(snapshots, layout=Layout(tuple(names), ("c0",)))
    kept = (roads.graph.source >= 2) & (roads.graph.target >= 2)
    graph = Graph(roads.graph.source[kept] - 2, roads.graph.target[kept] - 2, roads.graph.weight[kept])
    day, later = snapshots[:TICKS_PER_DAY], snapshots[TICKS_PER_DAY : 2 * TICKS_PER_DAY]
    heir, afresh = (train_briefly(day, graph, earlier=earlier, looks=40)[0] for earlier in (forecaster, None))
    assert heir.layout.sensors == tuple(names)
    assert heir.graphs.given is graph
    assert error(heir, later) < 0.8 * error(afresh, later)


def test_a_model_of_another_horizon_is_refused(forecaster, hold, live, train_briefly):
    with pytest.raises(InputError, match="other horizon: it has 12, and this 6"):
        train_briefly(hold(*live), earlier=forecaster, horizon=6)


@pytest.mark.parametrize("stop", [15, 45])
def test_an_interrupted_run_takes_only_the_steps_that_were_left(hold, train_briefly, monkeypatch, stop):
    monkeypatch.setattr(training, "MIN_STEPS", 30)
    tick = 6_000_000 + np.arange(100)
    history, whole, saved, rest = hold(tick, np.sin(tick[:, None] / [2, 3, 4])), [], [], []

    def interrupt(progress):
        saved.append(encode_state(progress.course()))
        if len(saved) == stop:
            raise KeyboardInterrupt

    settings = {"members": 2, "spent": lambda: 0}
    _, uninterrupted = train_briefly(history, report=whole.append, **settings)
    with pytest.raises(KeyboardInterrupt):
        train_briefly(history, report=interrupt, **settings)
    forecaster, resumed = train_briefly(history, report=rest.append, resume=decode_state(saved[-1], Course), **settings)
    assert (stop + len(rest), len(forecaster.members)) == (len(whole), 2)
    assert resumed.mae.mean() == pytest.approx(uninterrupted.mae.mean(), rel=0.3)


def test_a_run_resumed_with_no_time_left_keeps_what_it_had_learned(hold, train_briefly, monkeypatch):
    monkeypatch.setattr(training, "MIN_STEPS", 60)
    monkeypatch.setattr(training, "MAX_CHECKS", 1)
    tick, saved = 6_000_000 + np.arange(200), []
    history = hold(tick, np.sin(tick[:, None] / [2, 3, 4]))
    _, whole = train_briefly(history, spent=lambda: 0, report=lambda now: saved.append(encode_state(now.course())))
    _, resumed = train_briefly(history, spent=lambda: 2, resume=decode_state(saved[-2], Course))
    assert resumed.snapshots == whole.snapshots
    assert resumed.mae.mean() == pytest.approx(whole.mae.mean(), rel=0.05)


def test_with_no_time_the_earlier_members_and_calibration_are_kept(forecaster, hold, live, train_briefly):
    earlier = replace(forecaster, members=[*forecaster.members] * 3)
    heir, _ = train_briefly(hold(*live)[:100], earlier=earlier, members=4, spent=lambda: 2)
    assert len(heir.members) == 3
    np.testing.assert_array_equal(heir.stretch, earlier.stretch)
