"""Runs tasks in forks of the driver, for studies that take less time than Ray's startup.

A fork inherits the driver's imports and datasets, so it starts in milliseconds. As on Ray, a worker
that is killed or crashes loses only its current task.
"""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any

from skewtune.data.dataset import Dataset
from skewtune.platform.executors.base import Capacity, Executor, TaskSource, make_timeout_result
from skewtune.platform.executors.fork import ForkedWorker
from skewtune.platform.pipeline.process import prepare_process
from skewtune.platform.pipeline.task import Task
from skewtune.trainables.base import Trainable

POLL_SECONDS = 0.5


class ForkedExecutor(Executor):
    def __init__(self, n_workers: int, trial_timeout: float | None) -> None:
        self._n_workers, self._timeout = n_workers, trial_timeout or math.inf
        self._idle: list[ForkedWorker] = []
        self._busy: dict[ForkedWorker, tuple[Task[Any], float]] = {}  # (task, deadline)

    @contextmanager
    def acquire_resources(self, families: Sequence[Trainable]) -> Iterator[Capacity]:
        # The forks inherit these process settings.
        with prepare_process(n_threads=1, gpus=0, families=families):
            try:
                yield Capacity({"nodes": 1, "cpus": self._n_workers, "gpus": 0})
            finally:
                for worker in [*self._idle, *self._busy]:
                    worker.terminate()

    def run(self, source: TaskSource, datasets: Mapping[str, Dataset]) -> dict[str, Any]:
        source.set_worker_count(self._n_workers)
        source.set_waiting_reason(None)
        self._dispatch_tasks(source, datasets)
        while self._busy:
            workers_by_pipe = {worker.pipe: worker for worker in self._busy}
            ready_pipes = wait(list(workers_by_pipe), POLL_SECONDS)
            for pipe, worker in workers_by_pipe.items():
                if pipe in ready_pipes:
                    self._handle_result(worker, source)
                elif time.monotonic() > self._busy[worker][1]:
                    worker.terminate()
                    source.finish(self._busy.pop(worker)[0], make_timeout_result(self._timeout))
            self._dispatch_tasks(source, datasets)
        return {}

    def _dispatch_tasks(self, source: TaskSource, datasets: Mapping[str, Dataset]) -> None:
        while len(self._busy) < self._n_workers and (task := source.take(gpu=False)):
            is_new = not self._idle
            worker = ForkedWorker(datasets) if is_new else self._idle.pop()
            self._busy[worker] = (
                task,
                time.monotonic() + task.compute_timeout_seconds(self._timeout),
            )
            try:
                worker.assign(task)
            except ConnectionError:
                del self._busy[worker]
                cause = worker.terminate()
                if is_new:
                    source.lose(task, cause)
                else:  # It died while idle, so this is not a failed attempt of the task.
                    source.requeue_task(task)

    def _handle_result(self, worker: ForkedWorker, source: TaskSource) -> None:
        try:
            result = worker.receive_result()
        except (EOFError, OSError):
            cause = worker.terminate()
            source.lose(self._busy.pop(worker)[0], cause)
        else:
            self._idle.append(worker)
            source.finish(self._busy.pop(worker)[0], result)
