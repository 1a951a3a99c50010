"""How a device is named, which can be checked without waiting for PyTorch."""

import re

from nodewake.models.errors import InputError, suggestion

NAMES = ("auto", "cpu", "cuda")


def check_device(name: str) -> str:
    if not (name in NAMES or re.fullmatch(r"cuda:[0-9]+", name)):
        raise InputError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.{suggestion(name, NAMES)}")
    return name
