"""Where a model runs."""

import torch

from nodewake.connectors.forecast.device_name import check_device
from nodewake.models.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes a GPU when there is one. A GPU that is asked for by name must exist."""
    if name == "cpu":
        return torch.device("cpu")
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return torch.device("cuda:0" if gpus else "cpu")
    index = int(check_device(name).partition(":")[2] or 0)
    if index >= gpus:
        found = f"only {gpus}, numbered from 0" if gpus else "none"
        raise InputError(f"The device {name} needs a GPU, and PyTorch finds {found}. Use the device auto or cpu.")
    return torch.device("cuda", index)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)} ({device})"
    threads = torch.get_num_threads()
    return f"CPU ({threads} thread{'s' if threads > 1 else ''})"
