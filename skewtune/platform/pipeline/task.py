"""The `Task` that a worker receives, and the `TaskResult` that it returns."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from skewtune.errors import format_exception
from skewtune.models.deadline import DeadlineExceeded, set_deadline
from skewtune.models.inference.goal import Goal
from skewtune.platform.pipeline.context import WorkerContext
from skewtune.platform.pipeline.protocols import Splitter
from skewtune.storage.records import TaskExecution


@dataclass(frozen=True)
class TaskItem:
    """A task's work for one search or selection."""

    id: int  # the database id of the search or the selection
    dataset: str
    splitter: Splitter


class BatchKey(NamedTuple):
    """Tasks with equal keys can be joined into one."""

    is_search: bool  # it scores trials, so its searches may suggest more afterwards
    model: str
    family: str | None = None
    stacks: bool = False  # the joined trials train as one stack
    goal: Goal | None = None  # which may differ between a study's datasets


@dataclass(frozen=True, kw_only=True, eq=False)
class Task[ItemT: TaskItem](ABC):
    """Items give the same results together as apart, so tasks may be joined and split."""

    items: tuple[ItemT, ...]
    gpu: bool = False
    batch_key: BatchKey | None = None  # None if it must not be joined
    seconds: float = math.inf  # the timeout that keeps a time budget
    attempts: int = 0  # earlier attempts whose worker died

    @abstractmethod
    def run(self, context: WorkerContext) -> Sequence[Any]:
        """Return one value for each item."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The worker's process title while it runs the task."""

    @property
    def n_trials(self) -> int:
        return 0

    @property
    def fit_count(self) -> int:
        """The number of models that it trains."""
        return len(self.items)

    @property
    def datasets(self) -> set[str]:
        return {item.dataset for item in self.items}

    @property
    def dataset_label(self) -> str:
        first, *others = sorted(self.datasets)
        return f"{first} and {len(others)} more" if others else first

    def compute_timeout_seconds(self, trial_timeout: float) -> float:
        """Return the duration after which the task is considered hung."""
        return trial_timeout * max(1, self.n_trials)

    def split(self) -> list[Self]:
        """Return smaller tasks with the same work, to isolate the item that fails."""
        if len(self.items) == 1:
            return []
        return [replace(self, items=(item,), batch_key=None) for item in self.items]


@dataclass(frozen=True)
class TaskResult:
    job: TaskExecution | None  # where and when it ran; None if its worker never answered
    values: Sequence[Any] | None = None  # None if it failed, or ran out of time
    error: str | None = None


def run_task(task: Task[Any], context: WorkerContext) -> TaskResult:
    values: Sequence[Any] | None = None
    error, started, clock = None, time.time(), time.perf_counter()
    try:
        with set_deadline(task.seconds):
            values = task.run(context)
    except DeadlineExceeded:
        pass
    except Exception as failure:
        error = format_exception(failure)
    seconds = time.perf_counter() - clock
    job = TaskExecution(
        context.worker, context.node, context.device, started, seconds, task.n_trials, context.gpus
    )
    return TaskResult(job, values, error)
