"""Queues of ready tasks. Tasks with equal batch keys may be joined when they are taken."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from skewtune.platform.pipeline.task import BatchKey, Task

# On a CPU, a step's overhead is that of several small networks. A task's fits are split by their
# shapes, and then halved, so short tasks are joined to well above the minimum.
MIN_CPU_STACK_SIZE, MAX_CPU_STACK_SIZE = 8, 80
MAX_STACK_SECONDS = 10.0
# On a GPU, a stack below the minimum is not divided, and one above the maximum is no faster.
MIN_GPU_STACK_SIZE, MAX_GPU_STACK_SIZE = 32, 512
# Each task costs driver time, so short tasks are joined to keep to about this rate.
TASKS_PER_SECOND, MAX_JOINED = 50, 16
# Enough ready tasks for the executor to request new workers, and to keep all of them busy.
MIN_READY_TASKS = 16


class CpuQueue:
    def __init__(self, max_stack_seconds: float = MAX_STACK_SECONDS) -> None:
        """Tasks are joined into a larger stack only if it should take under `max_stack_seconds`."""
        self.worker_count, self._max_stack_seconds = 1, max_stack_seconds
        self._urgent: deque[Task[Any]] = deque()
        self._others: deque[Task[Any]] = deque()
        self._running_item_count = 0  # of the tasks that have been taken
        self._seconds_per_fit: dict[BatchKey, float] = {}

    def __len__(self) -> int:
        """About how many workers it could keep busy."""
        return len(self._urgent) + len(self._others)

    @property
    def has_enough(self) -> bool:
        return len(self) >= max(MIN_READY_TASKS, self.worker_count)

    def add(self, task: Task[Any], urgent: bool = False) -> None:
        (self._urgent if urgent else self._others).append(task)

    def take(self) -> Task[Any]:
        tasks = self._urgent or self._others
        first = tasks.popleft()
        chosen = self._select_joinable_tasks(first, tasks) if first.batch_key else []
        for task in chosen:
            tasks.remove(task)
        taken = _join_tasks([first, *chosen])
        self._running_item_count += len(taken.items)
        return taken

    def record_completion(self, task: Task[Any], seconds: float) -> None:
        self._running_item_count -= len(task.items)
        if task.batch_key and seconds:
            latest = seconds / task.fit_count
            self._seconds_per_fit[task.batch_key] = (
                self._seconds_per_fit.get(task.batch_key, latest) + latest
            ) / 2

    def _select_joinable_tasks(self, first: Task[Any], tasks: deque[Task[Any]]) -> list[Task[Any]]:
        """Select enough tasks for an efficient stack and duration, leaving work for each worker."""
        assert first.batch_key is not None
        min_stack_fits = self._compute_stack_size(first) if first.batch_key.stacks else 0
        seconds = (self.worker_count - 1) / TASKS_PER_SECOND
        min_duration_fits = seconds / self._seconds_per_fit.get(first.batch_key, math.inf)
        fair_share = MAX_JOINED
        if len(self) + 1 < self.worker_count:  # no more selections could be opened
            item_count = len(self) + 1 + self._running_item_count
            fair_share = min(MAX_JOINED, math.ceil(item_count / self.worker_count))
        chosen: list[Task[Any]] = []
        fit_count, ids = first.fit_count, {first.items[0].id}
        for task in tasks:
            is_too_short = (
                fit_count + first.fit_count <= min_duration_fits and len(chosen) + 1 < fair_share
            )
            if fit_count >= min_stack_fits and not is_too_short:
                break
            is_needed = is_too_short or fit_count < MIN_CPU_STACK_SIZE
            if not is_needed and task.datasets != first.datasets:  # whose shapes would differ
                continue
            # A search has two batches in flight so that it can use two workers.
            if task.batch_key == first.batch_key and task.items[0].id not in ids:
                chosen.append(task)
                ids.add(task.items[0].id)
                fit_count += task.fit_count
        return chosen

    def _compute_stack_size(self, first: Task[Any]) -> float:
        """Return a number of fits. It leaves each worker a share of the queue, as the end nears."""
        assert first.batch_key is not None
        by_duration = self._max_stack_seconds / self._seconds_per_fit.get(first.batch_key, math.inf)
        by_share = first.fit_count * ((len(self) + 1) // (2 * self.worker_count - 1))
        largest = min(MAX_CPU_STACK_SIZE, by_duration, by_share)
        return max(MIN_CPU_STACK_SIZE, largest // first.fit_count * first.fit_count)


class GpuQueue:
    """A GPU trains a small stack no faster than a large one, so tasks wait for a full stack."""

    def __init__(self) -> None:
        self.worker_count = 1
        self._unjoinable: deque[Task[Any]] = deque()
        self._by_batch_key: dict[BatchKey, deque[Task[Any]]] = defaultdict(deque)
        self._waiting_fit_counts: Counter[BatchKey] = Counter()  # in fits
        # By model: fits in progress, whose searches will suggest more trials afterwards.
        self._dispatched_fit_counts: Counter[str] = Counter()

    def __len__(self) -> int:
        """About how many workers it could keep busy."""
        stack_size = self._compute_stack_size()
        n_stacks = sum(
            math.ceil(self._waiting_fit_counts[batch_key] / stack_size)
            for batch_key in self._list_ready_keys(stack_size)
        )
        return len(self._unjoinable) + n_stacks

    @property
    def has_enough(self) -> bool:
        """Whether each worker has one stack to train, and another that is waiting."""
        fit_count = self._waiting_fit_counts.total() + self._dispatched_fit_counts.total()
        return (
            len(self._unjoinable) >= MIN_READY_TASKS
            or fit_count >= 2 * MAX_GPU_STACK_SIZE * self.worker_count
        )

    def add(self, task: Task[Any], urgent: bool = False) -> None:
        if task.batch_key:
            self._by_batch_key[task.batch_key].append(task)
            self._waiting_fit_counts[task.batch_key] += task.fit_count
        elif urgent:
            self._unjoinable.appendleft(task)
        else:
            self._unjoinable.append(task)

    def take(self) -> Task[Any]:
        if self._unjoinable:
            return self._unjoinable.popleft()
        stack_size = self._compute_stack_size()
        # Among full stacks a finalize task goes first, since it completes a selection.
        batch_key = max(
            self._list_ready_keys(stack_size),
            key=lambda k: (min(self._waiting_fit_counts[k], stack_size), not k.is_search),
        )
        tasks, chosen, fit_count = self._by_batch_key[batch_key], [], 0
        while tasks and fit_count < stack_size:
            chosen.append(tasks.popleft())
            fit_count += chosen[-1].fit_count
        self._waiting_fit_counts[batch_key] -= fit_count
        if batch_key.is_search:
            self._dispatched_fit_counts[batch_key.model] += fit_count
        return _join_tasks(chosen)

    def record_completion(self, task: Task[Any], seconds: float) -> None:
        if task.batch_key and task.batch_key.is_search:
            self._dispatched_fit_counts[task.batch_key.model] -= task.fit_count

    def _compute_stack_size(self) -> int:
        """Return the largest size that leaves a stack for every worker."""
        share = math.ceil(
            (self._waiting_fit_counts.total() + self._dispatched_fit_counts.total())
            / self.worker_count
        )
        return min(max(share, MIN_GPU_STACK_SIZE), MAX_GPU_STACK_SIZE)

    def _list_ready_keys(self, stack_size: int) -> list[BatchKey]:
        """Return the keys whose stack is full, or cannot grow by waiting."""
        return [
            batch_key
            for batch_key, fit_count in self._waiting_fit_counts.items()
            if fit_count >= stack_size
            or (fit_count and not self._dispatched_fit_counts[batch_key.model])
        ]


def _join_tasks(tasks: Sequence[Task[Any]]) -> Task[Any]:
    return replace(tasks[0], items=tuple(chain.from_iterable(task.items for task in tasks)))
