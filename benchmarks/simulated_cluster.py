"""Simulates a cluster of GPU and CPU workers in this process, for the real scheduler."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from skewtune import Study, Trainable
from skewtune.data.dataset import Dataset
from skewtune.platform.executors.base import Capacity, Executor, TaskSource
from skewtune.platform.pipeline.context import WorkerContext
from skewtune.platform.pipeline.process import prepare_process
from skewtune.platform.pipeline.task import Task, TaskResult, run_task


class SimulatedCluster(Executor):
    """Tasks end in the order in which they began, and idle workers ask again after each one.

    The GPUs' workers train on the devices "cpu:0", "cpu:1" and so on.
    """

    def __init__(
        self,
        n_gpu_workers: int,
        n_cpu_workers: int,
        run_on_gpu: Callable[[Task[Any], WorkerContext], TaskResult] = run_task,
    ) -> None:
        self.devices = [f"cpu:{index}" for index in range(n_gpu_workers)]
        self._n_cpu_workers, self._run_on_gpu = n_cpu_workers, run_on_gpu
        self.history: list[tuple[Task[Any], str]] = []  # with each one's device
        self.n_overlaps = 0  # tasks that began while a worker of the other kind had one

    def run_study(self, study: Study, directory: Any) -> dict[str, Any]:
        assert hasattr(study, "_create_executor")
        study._create_executor = lambda database: self
        return study.run(directory, record=False)

    @contextmanager
    def acquire_resources(self, families: Sequence[Trainable]) -> Iterator[Capacity]:
        hardware = {"nodes": 1, "cpus": self._n_cpu_workers, "gpus": len(self.devices)}
        with prepare_process(1, 0, families):
            yield Capacity(hardware, uses_gpus=bool(self.devices))

    def run(self, source: TaskSource, datasets: Mapping[str, Dataset]) -> dict[str, Any]:
        cpu_context = WorkerContext(datasets.__getitem__)
        gpu_contexts = [
            WorkerContext(datasets.__getitem__, device, device) for device in self.devices
        ]
        idle = {True: deque(gpu_contexts), False: deque([cpu_context] * self._n_cpu_workers)}
        for gpu, contexts in idle.items():
            source.set_worker_count(max(1, len(contexts)), gpu)
        running: deque[tuple[Task[Any], WorkerContext]] = deque()
        while not source.finished:
            for gpu, contexts in idle.items():
                while contexts and (task := source.take(gpu)):
                    self.n_overlaps += any(other.gpu != gpu for other, _ in running)
                    running.append((task, contexts.popleft()))
            task, context = running.popleft()
            self.history.append((task, context.device))
            source.finish(task, (self._run_on_gpu if task.gpu else run_task)(task, context))
            idle[task.gpu].append(context)
        return {}
