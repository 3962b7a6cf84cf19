"""The CPU time of a default study, and what remains of it when training steps cost nothing.

    python -m benchmarks.host [--profile] [--only cpu|free] [DATASET...]

The remainder bounds what any GPU can gain. It runs the real driver on simulated GPU workers, whose
networks keep their initial weights. The default data is `suite:dfsvm`.
"""

import argparse
import cProfile
import pstats
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks.launches import FREE_BYTES
from benchmarks.simulated_cluster import SimulatedCluster
from skewtune import Study
from skewtune.models.engine.accelerators import StepFunction, override_accelerator
from skewtune.models.engine.loops import ReplayedLoop

GPU_WORKER_COUNT, CPU_WORKER_COUNT = 4, 12
PROFILED_FUNCTION_COUNT = 70


class IdleAccelerator:
    """Gives stacks a GPU's size and padding."""

    def get_memory_budget(self) -> int:
        return FREE_BYTES

    def activate(self) -> AbstractContextManager[object]:
        return nullcontext()

    def capture(self, step: StepFunction) -> StepFunction:
        return step


def run_on_cpu(datasets: list[str], directory: str) -> dict[str, Any]:
    return Study(datasets, deliver=False, workers=0).run(directory, record=False)


def run_with_free_steps(datasets: list[str], directory: str) -> dict[str, Any]:
    def skip_call(loop: ReplayedLoop, count: int) -> None:
        pass

    cluster = SimulatedCluster(GPU_WORKER_COUNT, CPU_WORKER_COUNT)
    with patch.multiple(ReplayedLoop, step=skip_call, rewind=skip_call), ExitStack() as stack:
        for device in cluster.devices:
            stack.enter_context(override_accelerator(IdleAccelerator(), device))
        return cluster.run_study(Study(datasets, deliver=False), directory)


RUNNERS: dict[str, Callable[[list[str], str], dict[str, Any]]] = {
    "cpu": run_on_cpu,
    "free": run_with_free_steps,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["suite:dfsvm"])
    parser.add_argument("--only", choices=RUNNERS)
    parser.add_argument("--profile", action="store_true", help="also list the costliest functions")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else RUNNERS:
        profiler = cProfile.Profile()
        with TemporaryDirectory() as directory, profiler if arguments.profile else nullcontext():
            start = time.process_time()
            summary = RUNNERS[name](arguments.datasets, directory)
            seconds = time.process_time() - start
        assert summary["ok"] and not summary["failures"], summary["failures"]
        print(f"{name}: {seconds:.1f} CPU seconds", flush=True)
        if arguments.profile:
            pstats.Stats(profiler).sort_stats("cumulative").print_stats(PROFILED_FUNCTION_COUNT)


if __name__ == "__main__":
    main()
