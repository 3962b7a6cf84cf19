"""Runs tasks one at a time in the driver's process, for debuggers, notebooks and small fits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from skewtune.data.dataset import Dataset
from skewtune.errors import InputError
from skewtune.platform.executors.base import Capacity, Executor, TaskSource, make_timeout_result
from skewtune.platform.executors.device_failure import detect_device_failure
from skewtune.platform.pipeline.context import WorkerContext
from skewtune.platform.pipeline.process import prepare_process
from skewtune.platform.pipeline.task import Task, TaskResult, run_task
from skewtune.storage.spec import Resources
from skewtune.trainables.base import Trainable


class InProcessExecutor(Executor):
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    @contextmanager
    def acquire_resources(self, families: Sequence[Trainable]) -> Iterator[Capacity]:
        n_threads, gpus = math.ceil(self._resources.cpus_per_trial), self._resources.gpus_per_trial
        self._families = families
        with prepare_process(n_threads, gpus or 0, families) as self._device:
            uses_gpus = self._device != "cpu"
            yield Capacity({"nodes": 1, "cpus": n_threads, "gpus": int(uses_gpus)}, uses_gpus)

    def run(self, source: TaskSource, datasets: Mapping[str, Dataset]) -> dict[str, Any]:
        cpu_context = WorkerContext(datasets.__getitem__)
        gpu_context = replace(
            cpu_context, device=self._device, gpus=self._resources.gpus_per_trial or 0
        )
        source.set_waiting_reason(None)
        while task := source.take(gpu=True) or source.take(gpu=False):
            try:
                result = self._run_with_timeout(task, gpu_context if task.gpu else cpu_context)
            except SystemExit as exit_:  # Treated like the death of a worker.
                source.lose(task, f"it exited with status {exit_.code}")
                continue
            if failure := detect_device_failure(task, result, gpu_context, self._families):
                raise InputError(
                    f"{failure.cause}. Finished trials are kept; resume the study in a new process"
                )
            source.finish(task, result)
        return {}

    def _run_with_timeout(self, task: Task[Any], context: WorkerContext) -> TaskResult:
        """No process can be killed here, so the timeout is checked between steps and fits."""
        timeout = self._resources.trial_timeout
        if timeout is None:
            return run_task(task, context)
        timeout_seconds = task.compute_timeout_seconds(timeout)
        result = run_task(replace(task, seconds=min(task.seconds, timeout_seconds)), context)
        assert result.job is not None
        return make_timeout_result(timeout) if result.job.seconds > timeout_seconds else result
