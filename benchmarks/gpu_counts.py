"""Counts the GPU operations of a study, run by the real driver. It needs no GPU.

    python -m benchmarks.gpu_counts [GPU_WORKERS] [STUDY...]

The CPU takes a GPU's path, and skips the arithmetic of replayed steps. Halving stops the same
number of trials whatever their scores, so the counts do not depend on what they would have learned.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.launches import LaunchCounter
from benchmarks.simulated_cluster import SimulatedCluster
from skewtune import Study
from skewtune.models.engine import loops, losses
from skewtune.models.engine.accelerators import StepFunction, override_accelerator
from skewtune.platform.pipeline.context import WorkerContext
from skewtune.platform.pipeline.task import Task, TaskResult, run_task

STUDIES: dict[str, dict[str, Any]] = {
    "default": {"datasets": "glass0"},
    "paper": {"datasets": "glass0", "preset": "paper", "protocol": "paper-scl"},
    "suite": {"datasets": "suite:dfsvm", "seeds": 3, "deliver": False},
}
N_CPU_WORKERS = 12


class GpuCounter(LaunchCounter):
    """One worker's GPU."""

    def __init__(self) -> None:
        super().__init__()
        self.n_steps = self.n_member_steps = self.n_copies_in_blocks = 0
        self._is_in_block = False

    def capture(self, work: StepFunction) -> StepFunction:
        """As on CUDA, it has no effect. Its operations are counted in the first, checked replay."""
        self.n_captures += 1
        pending = [work]

        def replay() -> None:
            self.n_replays += 1
            if pending:
                pending.pop()()

        return replay

    @contextmanager
    def count_operations(self) -> Iterator[None]:
        """A block runs from its first step to its rewind, and `write` and `read` are the copies."""
        loop_type = loops.ReplayedLoop
        step, rewind, write, read = (
            loop_type.step,
            loop_type.rewind,
            loop_type.write,
            loop_type.read,
        )

        def counted_step(loop: Any, n_rows: int) -> None:
            is_recorded = n_rows in loop._replays
            self._is_in_block = is_recorded  # the check of a new recording has to copy
            step(loop, n_rows)
            self._is_in_block = True
            self.n_steps += 1
            self.n_member_steps += len(loop._tensors["positions"]) - 1
            if is_recorded:
                loop.n_skipped = getattr(loop, "n_skipped", 0) + 1

        def counted_rewind(loop: Any, n_steps: int) -> None:
            self._is_in_block = False
            rewind(loop, n_steps - vars(loop).pop("n_skipped", 0))

        def wrap_copy(copy: Any) -> Any:
            def method(*arguments: Any) -> Any:
                self.n_copies_in_blocks += self._is_in_block
                return copy(*arguments)

            return method

        methods = {"step": counted_step, "rewind": counted_rewind}
        with (
            patch.multiple(loop_type, **methods, write=wrap_copy(write), read=wrap_copy(read)),
            patch.object(torch, "get_num_threads", lambda: 2),  # or the products would be NumPy's
            patch.object(losses, "CPU_BAND_ROWS", 10**9),  # a GPU computes the loss in one band
            self,
        ):
            yield


def count_launches(fields: dict[str, Any], n_gpu_workers: int) -> dict[str, float]:
    def run_counted_task(task: Task[Any], context: WorkerContext) -> TaskResult:
        with gpus[context.device].count_operations():
            return run_task(task, context)

    cluster = SimulatedCluster(n_gpu_workers, N_CPU_WORKERS, run_counted_task)
    gpus = {device: GpuCounter() for device in cluster.devices}
    with TemporaryDirectory() as directory, ExitStack() as stack:
        for device, gpu in gpus.items():
            stack.enter_context(override_accelerator(gpu, device))
        summary = cluster.run_study(Study(**fields, baseline=False), directory)
    assert summary["ok"] and not summary["failures"], summary["failures"]
    n_steps = sum(gpu.n_steps for gpu in gpus.values())
    return {
        "launches": sum(gpu.total for gpu in gpus.values()),
        "copies inside blocks": sum(gpu.n_copies_in_blocks for gpu in gpus.values()),
        "mean stack": sum(gpu.n_member_steps for gpu in gpus.values()) / n_steps,
        "workers that had work": sum(gpu.n_steps > 0 for gpu in gpus.values()),
    }


def main(n_gpu_workers: str = "4", *names: str) -> None:
    for name in names or STUDIES:
        counts = count_launches(STUDIES[name], int(n_gpu_workers))
        print(f"{name}:", ", ".join(f"{label} {value:,.0f}" for label, value in counts.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
