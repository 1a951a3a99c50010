"""Inner loops, compiled on first use and kept on disk.

Each may call only compiled functions of its own file: numba does not notice a change in any other.
"""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    return cast(Function, njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})(function))


def compiled_exactly(function: Function) -> Function:
    """Rounds each step as it is written, so that a tie falls the same way on every processor."""
    return cast(Function, njit(cache=True, error_model="numpy")(function))
