"""The engine's CUDA calls, behind an interface that tests and benchmarks can also implement."""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Protocol

import torch

StepFunction = Callable[[], object]


class Accelerator(Protocol):
    """A device that is fastest with few kernel launches and large stacks."""

    def get_memory_budget(self) -> int:
        """Return the number of bytes that one stack may use."""

    def activate(self) -> AbstractContextManager[object]:
        """Return the context manager in which all work on the device must run."""

    def capture(self, step: StepFunction) -> StepFunction:
        """Return a function that replays the operations of `step` in one launch.

        `step` must have run before. It is called once more, and that call's side effects are
        unspecified.
        """


class Cuda:
    def __init__(self, index: int) -> None:
        self._index = index
        # The default stream cannot be captured. With all work on one stream, the step before a
        # capture initializes its cuBLAS workspace, and no streams need synchronizing.
        self._stream = torch.cuda.Stream(index)

    def get_memory_budget(self) -> int:
        """Return half of the process's quota. Cached graphs and the allocator use the rest."""
        total = torch.cuda.get_device_properties(self._index).total_memory
        return int(total * torch.cuda.get_per_process_memory_fraction(self._index) / 2)

    def activate(self) -> AbstractContextManager[object]:
        return torch.cuda.stream(self._stream)

    def capture(self, step: StepFunction) -> StepFunction:
        graph = torch.cuda.CUDAGraph()
        # In the default mode, a CUDA call from another thread would invalidate the capture.
        capturing = torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local")
        with _disable_garbage_collection(), capturing:
            step()
        return graph.replay


_overrides: dict[str, Accelerator] = {}
_get_cuda = cache(Cuda)


def get_accelerator(device: str) -> Accelerator | None:
    if device in _overrides:
        return _overrides[device]
    parsed = torch.device(device)
    if parsed.type != "cuda":
        return None
    return _get_cuda(torch.cuda.current_device() if parsed.index is None else parsed.index)


@contextmanager
def override_accelerator(accelerator: Accelerator, device: str = "cpu") -> Iterator[None]:
    """Treat `device` as a GPU, so that tests and benchmarks can run the GPU code path on a CPU."""
    _overrides[device] = accelerator
    try:
        yield
    finally:
        del _overrides[device]


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """Destroying an old graph during a capture would invalidate the capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
