"""The interface between the scheduler and an executor."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from skewtune.data.dataset import Dataset
from skewtune.platform.pipeline.task import Task, TaskResult
from skewtune.trainables.base import Trainable


class TaskSource(Protocol):
    """The scheduler. Each task taken from it must be reported as finished or lost, or requeued."""

    @property
    def finished(self) -> bool: ...

    def count_ready_tasks(self, gpu: bool) -> int:
        """The number of GPU or CPU tasks that could start now."""

    def take(self, gpu: bool) -> Task[Any] | None: ...

    def finish(self, task: Task[Any], result: TaskResult) -> None: ...

    def lose(self, task: Task[Any], cause: str) -> None:
        """Report that the task's worker died. The task may not be the cause."""

    def requeue_task(self, task: Task[Any]) -> None:
        """Return a task that was never delivered to its worker."""

    def set_worker_count(self, n_workers: int, gpu: bool = False) -> None:
        """Set the number of GPU or CPU workers that the executor can run."""

    def set_waiting_reason(self, reason: str | None) -> None:
        """Tell the user why no task is running. None clears the reason."""


@dataclass(frozen=True)
class Capacity:
    hardware: dict[str, Any]  # nodes, cpus and gpus
    uses_gpus: bool = False
    notices: Sequence[str] = ()


class Executor(ABC):
    @abstractmethod
    def acquire_resources(self, families: Sequence[Trainable]) -> AbstractContextManager[Capacity]:
        """Acquire the resources to train `families`, and release them when the block ends."""

    @abstractmethod
    def run(self, source: TaskSource, datasets: Mapping[str, Dataset]) -> dict[str, Any]:
        """Run tasks until `source` is finished. Returns extra fields for the run's metadata."""


def make_timeout_result(trial_timeout: float) -> TaskResult:
    return TaskResult(None, error=f"timed out after {trial_timeout:g} s; see --trial-timeout")
