"""The two implementations of the training loop: eager calls, and replays of a captured graph."""

import threading
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from skewtune.models.engine.accelerators import Accelerator, StepFunction, get_accelerator
from skewtune.models.engine.step import MUTABLE_TENSORS, TABLE_TENSORS, Step, StepConfig

# Table lengths are rounded up to a power of two, at least this, so that stacks share graphs.
MIN_TABLE_LENGTH = 2**13
# The cache is cleared when it exceeds this many loops, or this share of a stack's memory.
MAX_CACHED_LOOPS, MAX_CACHED_SHARE = 256, 1 / 2
# The allowed difference between a replay and the eager step, relative to the step's update.
TOLERANCE = 1e-3


class ReplayError(RuntimeError):
    """A replayed step's result differs from the eager step's."""


class Loop:
    """Runs a step eagerly on its tensors."""

    def __init__(self, step_config: StepConfig, tensors: dict[str, Tensor]) -> None:
        self._tensors = tensors
        self._step = Step(step_config, tensors)

    def step(self, n_rows: int) -> None:
        self._step(n_rows)

    def rewind(self, n_steps: int) -> None:
        self._step.rewind(n_steps)

    def write(self, name: str, array: np.ndarray) -> None:
        self._tensors[name][: len(array)].copy_(torch.from_numpy(array))

    def read(self, name: str) -> np.ndarray:
        return self._tensors[name].to("cpu", copy=True).numpy()


class ReplayedLoop(Loop):
    """Captures the step on the first use of each batch size, and replays it afterwards."""

    def __init__(
        self,
        step_config: StepConfig,
        tensors: dict[str, Tensor],
        accelerator: Accelerator,
        step_bytes: int,
    ) -> None:
        super().__init__(step_config, tensors)
        self._accelerator = accelerator
        self._replays: dict[int, StepFunction] = {}
        self.byte_count = step_bytes + sum(tensor.nbytes for tensor in tensors.values())

    def destroy_graphs(self) -> None:
        self._replays.clear()

    def step(self, n_rows: int) -> None:
        if n_rows in self._replays:
            self._replays[n_rows]()
        else:
            self._replays[n_rows] = self._capture_and_verify(partial(self._step, n_rows))

    def _capture_and_verify(self, step: StepFunction) -> StepFunction:
        """Run `step` eagerly as a warm-up, capture it, and verify that a replay matches."""
        before = {name: self.read(name) for name in MUTABLE_TENSORS}
        step()
        expected = {name: self.read(name) for name in MUTABLE_TENSORS}
        replay = self._accelerator.capture(step)
        for name in MUTABLE_TENSORS:
            self.write(name, before[name])
        replay()
        for name in MUTABLE_TENSORS:
            if not _are_close(self.read(name), expected[name], before[name]):
                raise ReplayError(
                    f"the replayed CUDA graph and the eager training step disagree on {name!r}"
                )
        return replay


def _are_close(actual: np.ndarray, expected: np.ndarray, before: np.ndarray) -> bool:
    """Compare per row, as parameters and moments differ in scale. Non-finite values are ignored."""
    is_finite = np.isfinite(expected) & np.isfinite(before)
    expected = expected.astype(np.float64)
    error = np.linalg.norm(np.where(is_finite, actual - expected, 0), axis=-1)
    change = np.linalg.norm(np.where(is_finite, expected - before, 0), axis=-1)
    return bool((error <= TOLERANCE * change).all())


class _LoopCache:
    """Owns every captured loop of the process, and destroys their graphs only all at once.

    CUDA graphs that were captured on one stream share a cuBLAS workspace. Destroying any of them
    frees it, after which replaying another reads and writes freed memory.
    """

    def __init__(self) -> None:
        self.loops: dict[Hashable, ReplayedLoop] = {}

    def evict_if_full(self, byte_count: int, accelerator: Accelerator) -> None:
        total = byte_count + sum(loop.byte_count for loop in self.loops.values())
        is_full = len(self.loops) >= MAX_CACHED_LOOPS
        if is_full or total > MAX_CACHED_SHARE * accelerator.get_memory_budget():
            self.clear()

    def clear(self) -> None:
        for loop in self.loops.values():
            loop.destroy_graphs()  # A traceback may still refer to the loop.
        self.loops.clear()


_cache = _LoopCache()
_capture_lock = threading.Lock()  # a process can capture only one graph at a time


@contextmanager
def open_loop(
    step_config: StepConfig, arrays: Mapping[str, np.ndarray], device: str, n_bytes: int
) -> Iterator[Loop]:
    """Yield a loop whose tensors hold `arrays`. Its steps allocate about `n_bytes` more."""
    accelerator = get_accelerator(device)
    if accelerator is None:
        with torch.inference_mode(), _flush_denormals():
            yield Loop(
                step_config, {name: _to_tensor(name, arrays[name], device) for name in arrays}
            )
        return

    # Tensors that were made in inference mode could not be used outside it later.
    with _capture_lock, torch.inference_mode(False), accelerator.activate():
        shapes = {name: _compute_buffer_shape(name, array) for name, array in arrays.items()}
        key = accelerator, step_config, *shapes.items()
        try:
            if key not in _cache.loops:
                _cache.evict_if_full(n_bytes, accelerator)
                tensors = {
                    name: _allocate_tensor(arrays[name], shapes[name], device) for name in arrays
                }
                _cache.loops[key] = ReplayedLoop(step_config, tensors, accelerator, n_bytes)
            loop = _cache.loops[key]
            for name in arrays.keys() - {"block"}:  # Each block is written before its steps.
                loop.write(name, arrays[name])
            yield loop
        except Exception:
            # A failed capture has destroyed a graph, and a retry may need the memory.
            _cache.clear()
            raise


def _to_tensor(name: str, array: np.ndarray, device: str) -> Tensor:
    # Tables may be large, so a CPU does not copy them. Other tensors need torch's alignment,
    # because MKL's results depend on it.
    convert = torch.as_tensor if name in TABLE_TENSORS else torch.tensor
    return convert(array, device=device)


def _allocate_tensor(like: np.ndarray, shape: tuple[int, ...], device: str) -> Tensor:
    return torch.empty(shape, dtype=torch.from_numpy(like).dtype, device=device)


def _compute_buffer_shape(name: str, array: np.ndarray) -> tuple[int, ...]:
    if name not in TABLE_TENSORS:
        return array.shape
    return max(MIN_TABLE_LENGTH, 2 ** (len(array) - 1).bit_length()), *array.shape[1:]


@contextmanager
def _flush_denormals() -> Iterator[None]:
    """Flush denormal numbers to zero. Low temperatures produce them, and they are slow on CPUs."""
    was_flushing = (torch.tensor(1e-37) * 1e-3).item() == 0  # torch has no getter
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
