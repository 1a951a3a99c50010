"""What a GPU does differently, on the CPU: lanes side by side, recorded kernels, and tensors that live elsewhere."""

import gc
import weakref
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from unittest.mock import create_autospec

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from nodewake.connectors.checkpoints import decode_state, encode_state
from nodewake.models.forecast import capture, descent
from nodewake.models.forecast.capture import Captured, captured
from nodewake.models.forecast.descent import Descent
from nodewake.models.forecast.ensemble import Ensemble
from nodewake.models.forecast.lessons import Lessons
from nodewake.models.forecast.profile import Profile
from nodewake.models.forecast.settings import Settings
from nodewake.models.forecast.state import ForecastState
from nodewake.models.forecast.worker import Worker

aten = torch.ops.aten


class Recorder(TorchDispatchMode):
    """Like a CUDA graph, it runs the same kernels on the same memory again, and no Python between them."""

    def __init__(self):
        super().__init__()
        self.kernels = []

    def __torch_dispatch__(self, kernel, _types, arguments=(), options=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*kernel.tags}
        assert not waits or kernel == aten.index.Tensor, f"{kernel} waits for the device"
        assert kernel != aten.lift_fresh.default, "a tensor is copied from the host"
        result = kernel(*arguments, **options or {})
        self.kernels.append((kernel, arguments, options or {}, result))
        return result


def record(call):
    with torch.random.fork_rng([]), torch.inference_mode(False), Recorder() as recorder:
        result = call()

    @torch.no_grad()
    def replay():
        for kernel, arguments, options, old in recorder.kernels:
            for kept, new in zip(tree_leaves(old), tree_leaves(kernel(*arguments, **options)), strict=True):
                if kept is not None and kept.data_ptr() != new.data_ptr():
                    kept.copy_(new)
        return result

    return replay


class Elsewhere(TorchFunctionMode):
    """Tensors on the meta device stand for those on a GPU: they mix with no others, and only `cpu` fetches them."""

    def __torch_function__(self, function, _types, arguments=(), options=None):
        if function is torch.Tensor.cpu:
            return torch.zeros_like(arguments[0], device="cpu") if arguments[0].is_meta else arguments[0]
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.Tensor) and leaf.ndim]
        if function not in (torch.Tensor.to, torch._has_compatible_shallow_copy_type):
            assert len({tensor.device for tensor in tensors}) < 2, f"{function} mixes devices"
        return function(*arguments, **options or {})


@pytest.fixture(scope="module")
def pair(forecaster):
    """With a second member that differs in every weight."""
    torch.manual_seed(0)
    other = deepcopy(forecaster.members[0])
    for weights in other.parameters():
        weights.add_(0.02 * torch.randn_like(weights))
    return replace(forecaster, members=[forecaster.members[0], other])


@pytest.fixture(scope="module")
def networks(hold, live):
    """Their times, gaps, restarts and lengths all differ."""
    rows = [np.r_[80:86], np.r_[200, 203, 204, 230, 231, 300, 301, 308], np.r_[500, 540]]
    return [hold(live[0][each], live[1][each]) for each in rows]


def together(worker, networks, batch=100):
    """Each one's bands, with a checkpoint after every batch."""
    states, found = [worker.resume(None) for _ in networks], [[] for _ in networks]
    for start in range(0, max(map(len, networks)), batch):
        due = [(state, snapshots[start : start + batch]) for state, snapshots in zip(states, networks, strict=True)]
        for parts, forecasts in zip(found, worker.advance_together(due), strict=True):
            parts.append(np.stack([forecasts.low, forecasts.value, forecasts.high], axis=1))
        states = [decode_state(encode_state(state), ForecastState) for state in states]
    return [np.concatenate(parts) for parts in found]


def test_stacked_members_give_the_mean_of_their_own_predictions(pair, networks):
    inputs, ensemble = pair.encoder.encode(networks[1], np.array([[3]]), np.array([[26]])), Ensemble(pair.members)
    torch.manual_seed(0)
    memory = ensemble.network.blank(1, members=2)
    memory.hidden.uniform_(-1, 1)
    after, prediction = ensemble.step(memory, inputs)
    each = [
        member(memory._replace(hidden=hidden), inputs, member.wiring())
        for member, hidden in zip(pair.members, memory.hidden.split(1), strict=True)
    ]
    torch.testing.assert_close(after.hidden, torch.cat([own.hidden for own, _ in each]))
    torch.testing.assert_close(prediction, torch.stack([torch.stack(own, dim=2) for _, own in each]).mean(0))


def test_networks_side_by_side_get_the_forecasts_that_they_get_alone(pair, networks):
    alone = [together(Worker.of(pair), [snapshots])[0] for snapshots in networks]
    for found, expected in zip(
        together(Worker(pair, Ensemble(pair.members, lanes=4)), networks, 3), alone, strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("batch", [1, 3])
def test_in_half_precision_batches_and_checkpoints_change_no_bit(pair, networks, batch):
    worker = Worker(pair, Ensemble(pair.members, precision=torch.bfloat16))
    (whole,), (exact,) = together(worker, networks[1:2]), together(Worker.of(pair), networks[1:2])
    np.testing.assert_array_equal(together(worker, networks[1:2], batch)[0], whole)
    assert 0 < np.abs(whole - exact).mean() < 0.1


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_recorded_steps_give_the_same_bits(pair, networks, precision, monkeypatch):
    monkeypatch.setattr(capture, "MAX_RECORDINGS", 2)
    worker = Worker(pair, Ensemble(pair.members, 4, precision))
    expected = together(worker, networks)
    recorded = worker.ensemble.step = Captured(worker.ensemble.step, record)
    np.testing.assert_equal(together(worker, networks), expected)
    assert len(recorded.recordings) == 2


def test_recorded_training_gives_the_same_weights(forecaster, hold, live, monkeypatch):
    def trained():
        torch.manual_seed(0)
        windows = Lessons.of(hold(*live)[:100], Settings(), None).whole
        run = Descent(deepcopy(forecaster.members[0]), windows, length=2, lanes=2, seed=0)
        for _ in range(4):
            run.step(done=0)
        return run.average.state_dict()

    expected = trained()
    monkeypatch.setattr(descent, "captured", lambda function, _: Captured(function, record))
    torch.testing.assert_close(trained(), expected, rtol=0, atol=0)
    assert not torch.equal(expected["sense.weight"], forecaster.members[0].sense.weight)


def test_no_old_recording_can_be_freed_while_cuda_records(monkeypatch):
    for name in ("graph_pool_handle", "Stream", "CUDAGraph", "device", "synchronize", "stream", "graph"):
        monkeypatch.setattr(torch.cuda, name, create_autospec(getattr(torch.cuda, name)))
    collecting = captured(gc.isenabled, torch.device("cuda"))
    assert not collecting()
    assert gc.isenabled()


def test_a_finished_member_frees_its_recordings_at_once(forecaster, hold, live, monkeypatch):
    monkeypatch.setattr(descent, "captured", lambda function, _: Captured(function, record))
    windows = Lessons.of(hold(*live)[:100], Settings(), None).whole
    run = Descent(deepcopy(forecaster.members[0]), windows, length=2, lanes=2, seed=0)
    run.step(done=0)
    recordings = weakref.ref(run._gradients)
    del run
    assert recordings() is None


def test_hidden_states_stay_on_the_device_until_a_checkpoint(pair, networks, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, enabled: nullcontext())
    members = [deepcopy(member).to("meta") for member in pair.members]
    encoder = replace(pair.encoder, profile=Profile(pair.encoder.profile.table.to("meta")))
    with Elsewhere():
        worker = Worker(replace(pair, encoder=encoder, members=members), Ensemble(members, 4, torch.float32))
        state = worker.advance(None, networks[0])[0]
        assert all(part.is_meta for part in state.hidden.memory)
        assert decode_state(encode_state(state), ForecastState).hidden.shape == (2, 36, 16 + 20)
        assert [len(bands) for bands in together(worker, networks, batch=4)] == [6, 8, 2]
