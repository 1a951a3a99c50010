import pytest
import torch

from nodewake.connectors.forecast.device import choose_device, describe_device
from nodewake.models.errors import InputError


@pytest.fixture
def gpus(monkeypatch):
    def pretend(count):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)

    return pretend


@pytest.mark.parametrize(
    ("count", "name", "chosen"),
    [(0, "auto", "cpu"), (1, "auto", "cuda:0"), (1, "cpu", "cpu"), (1, "cuda", "cuda:0"), (2, "cuda:1", "cuda:1")],
)
def test_the_choice(gpus, count, name, chosen):
    gpus(count)
    assert choose_device(name) == torch.device(chosen)


@pytest.mark.parametrize(
    ("count", "name", "message"), [(0, "cuda", "finds none"), (1, "cuda:1", "only 1"), (1, "cude", "Did you mean cuda")]
)
def test_a_device_that_is_not_there(gpus, count, name, message):
    gpus(count)
    with pytest.raises(InputError, match=message):
        choose_device(name)


def test_the_cpu_is_described_with_its_threads():
    assert describe_device(torch.device("cpu")).startswith(f"CPU ({torch.get_num_threads()} thread")
