"""Replays a function as a CUDA graph. Launching its hundreds of small kernels takes longer than running them."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

Function = TypeVar("Function", bound=Callable[..., Any])
Replay = Callable[[], Any]  # runs again on the same tensors, and returns the same tensors
WARM_UP_CALLS = 3
MAX_RECORDINGS = 8  # Calls of any further kind are rare, and run as they are.


def captured(function: Function, device: torch.device) -> Function:
    """The function may not wait for the device, nor change any tensor but those that it makes."""
    return cast(Function, Captured(function, CudaRecorder(device))) if device.type == "cuda" else function


@dataclass
class Captured:
    """Keeps a recording for each kind of call: its tensors' shapes, and its other arguments' values."""

    function: Callable[..., Any]
    record: Callable[[Callable[[], Any]], Replay]
    recordings: dict[tuple[object, ...], tuple[list[Tensor], Replay]] = field(default_factory=dict)

    def __call__(self, *arguments: Any) -> Any:
        kind = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in tree_leaves(arguments))
        if kind not in self.recordings:
            if len(self.recordings) == MAX_RECORDINGS:
                return self.function(*arguments)
            own = tree_map_only(Tensor, lambda tensor: tensor.clone(memory_format=torch.contiguous_format), arguments)
            self.recordings[kind] = _tensors(own), self.record(lambda: self.function(*own))
        buffers, replay = self.recordings[kind]
        for buffer, tensor in zip(buffers, _tensors(arguments), strict=True):
            buffer.copy_(tensor)
        return tree_map_only(Tensor, Tensor.clone, replay())  # The next replay will write over them.


class CudaRecorder:
    def __init__(self, device: torch.device) -> None:
        # Recordings never run at the same time, and their results are copied at once, so they can share memory.
        self.device, self.pool = device, torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]

    def __call__(self, call: Callable[[], Any]) -> Replay:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.device(self.device):
            # Libraries set themselves up on first use, which cannot be recorded.
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                for _ in range(WARM_UP_CALLS):
                    call()
            with _garbage_kept(), torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                result = call()

        def replay() -> Any:
            graph.replay()
            return result

        return replay


@contextmanager
def _garbage_kept() -> Iterator[None]:
    """CUDA abandons a recording during which another is freed, such as that of a model that is no longer in use."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
