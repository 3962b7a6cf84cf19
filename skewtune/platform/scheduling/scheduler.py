"""Creates tasks from a study's plans, and stores their results in the database.

Selections are opened a few at a time, so that the driver's memory and its time for each trial do
not grow with the study.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from skewtune.errors import InputError
from skewtune.platform.pipeline.finalize import FinalizeTask
from skewtune.platform.pipeline.serialization_check import SerializationCheckTask
from skewtune.platform.pipeline.task import Task, TaskResult
from skewtune.platform.pipeline.trial_batch import TrialBatch, TrialBatchItem
from skewtune.platform.planning.selections import Priority, SelectionPlan
from skewtune.platform.scheduling import tasks
from skewtune.platform.scheduling.budget import TimeBudget
from skewtune.platform.scheduling.pending_batches import PendingBatch, PendingBatches
from skewtune.platform.scheduling.progress import Progress
from skewtune.platform.scheduling.queue import CpuQueue, GpuQueue
from skewtune.platform.scheduling.selection import Selection, SelectionStore
from skewtune.storage.records import SelectionResult, Trial

MAX_OPEN_SELECTIONS = 2000
MAX_ATTEMPTS = 3


class TaskScheduler:
    """The `TaskSource` that executors take tasks from."""

    def __init__(
        self,
        selections: SelectionStore,
        budget: TimeBudget,
        progress: Progress,
        has_gpu: bool = False,
    ) -> None:
        self._selections, self._database = selections, selections.database
        self._budget, self._progress = budget, progress
        self._tasks = tasks.TaskFactory(has_gpu)
        self._has_gpu, self._gpu_queue = has_gpu, GpuQueue()
        # Under a time budget, a long task would delay the first results.
        self._cpu_queue = CpuQueue(max_stack_seconds=0) if budget.is_limited else CpuQueue()
        plans = selections.pending
        if budget.is_limited:
            plans = sorted(plans, key=lambda plan: plan.priority)
        # By whether they use a GPU, so that neither type of worker waits for the other.
        self._unopened: dict[bool, deque[SelectionPlan]] = {True: deque(), False: deque()}
        for plan in plans:
            self._unopened[self._tasks.uses_gpu(plan)].append(plan)
        self._open: dict[int, Selection] = {}
        # The unfinished searches, by id.
        self._pending_batches: dict[int, PendingBatches] = {}
        self._owners: dict[int, Selection] = {}
        budget.unfinished_counts.update(plan.priority for plan in plans)
        budget.unopened_search_count = sum(map(_count_searches, plans))
        serialization_checks = self._tasks.create_serialization_checks(selections.pending)
        self._pending_check_count = len(serialization_checks)
        for check in serialization_checks:
            self._add(check)

    @property
    def finished(self) -> bool:
        return not (any(self._unopened.values()) or self._open or self._pending_check_count)

    def count_ready_tasks(self, gpu: bool) -> int:
        self._open_selections()
        return len(self._get_queue(gpu))

    def take(self, gpu: bool) -> Task[Any] | None:
        if not self.count_ready_tasks(gpu):
            return None
        task = self._get_queue(gpu).take()
        if isinstance(task, TrialBatch):
            return replace(task, seconds=self._budget.compute_batch_timeout())
        if isinstance(task, FinalizeTask):
            seconds = self._budget.compute_finalize_timeout(self._get_priority(task))
            return replace(task, seconds=seconds)
        return task

    def finish(self, task: Task[Any], task_result: TaskResult) -> None:
        seconds = task_result.job.seconds if task_result.job else 0.0
        self._record_completion(task, seconds)
        if task_result.job:
            self._progress.add_execution(task_result.job)
        with self._database.transaction():
            job = self._database.add_execution(task_result.job) if task_result.job else None
            if task_result.error and (pieces := task.split()):
                for piece in pieces:
                    self._add(piece, urgent=True)
            elif isinstance(task, TrialBatch):
                self._finish_batch(task, task_result, job, seconds)
            elif isinstance(task, FinalizeTask):
                self._finish_finalization(task, task_result, job, seconds)
            elif isinstance(task, SerializationCheckTask):
                self._pending_check_count -= 1
                if task_result.values and task_result.values[0]:
                    raise InputError(task_result.values[0])

    def lose(self, task: Task[Any], cause: str) -> None:
        if task.attempts + 1 < MAX_ATTEMPTS:
            self._record_completion(task)
            self._add(replace(task, attempts=task.attempts + 1, batch_key=None), urgent=True)
        else:
            self.finish(task, TaskResult(None, error=f"its worker died: {cause}"))

    def requeue_task(self, task: Task[Any]) -> None:
        self._record_completion(task)
        self._add(task, urgent=True)

    def set_worker_count(self, worker_count: int, gpu: bool = False) -> None:
        self._get_queue(gpu).worker_count = worker_count
        if gpu == self._has_gpu:
            self._budget.worker_count = worker_count

    def set_waiting_reason(self, reason: str | None) -> None:
        self._progress.wait(reason)

    def _get_queue(self, gpu: bool) -> CpuQueue | GpuQueue:
        return self._gpu_queue if gpu else self._cpu_queue

    def _add(self, task: Task[Any], urgent: bool = False) -> None:
        self._get_queue(task.gpu).add(task, urgent)

    def _record_completion(self, task: Task[Any], seconds: float = 0.0) -> None:
        self._get_queue(task.gpu).record_completion(task, seconds)

    def _open_selections(self) -> None:
        """Open selections until enough tasks are ready."""
        for gpu, plans in self._unopened.items():
            while plans and len(self._open) < MAX_OPEN_SELECTIONS and not self._pending_check_count:
                has_started = self._open or self._progress.n_selections_done
                if self._budget.seconds_left < 0 and has_started:
                    plans.clear()  # `resume` runs them
                elif self._get_queue(gpu).has_enough or self._must_wait(plans[0]):
                    break
                else:
                    with self._database.transaction():
                        self._open_selection(plans.popleft())

    def _must_wait(self, plan: SelectionPlan) -> bool:
        """Under a time budget, a low priority waits until every search has a result."""
        if not (plan.priority is Priority.LOW and self._budget.is_limited):
            return False
        return bool(self._unopened[True]) or any(
            not pending.last_seconds for pending in self._pending_batches.values()
        )

    def _get_priority(self, task: FinalizeTask) -> Priority:
        return self._open[task.items[0].id].plan.priority

    def _open_selection(self, plan: SelectionPlan) -> None:
        selection = self._selections.open(plan)
        self._open[selection.id] = selection
        self._budget.unopened_search_count -= _count_searches(plan)
        for search in selection.searches:
            self._pending_batches[search.id], self._owners[search.id] = (
                PendingBatches(search),
                selection,
            )
        for search in selection.searches:
            self._advance(self._pending_batches[search.id])

    def _advance(self, pending: PendingBatches) -> None:
        search, selection = pending.search, self._owners[pending.search.id]
        for batch in pending.advance(
            partial(self._budget.allows_batch, active=self._pending_batches.values())
        ):
            if batch.waiting:
                self._add(
                    self._tasks.create_batch_task(selection, search, list(batch.waiting.values()))
                )
            else:
                self._commit(pending, batch)
        if pending.batch_count:
            return
        if not search.is_paused:
            del self._pending_batches[search.id], self._owners[search.id]
            self._progress.end_search(search.plan, search.n_told)
        left = [other for other in selection.searches if other.id in self._pending_batches]
        if not left:
            self._finalize(selection)
        elif all(other.is_paused for other in left):
            leaders = selection.select_leading_searches()
            for other in left:
                other.resume(continues=other in leaders)
            for other in left:
                self._advance(self._pending_batches[other.id])

    def _finish_batch(
        self, batch_task: TrialBatch, task_result: TaskResult, job: int | None, seconds: float
    ) -> None:
        self._budget.record_batch(seconds)
        for index, item in enumerate(batch_task.items):
            trials = task_result.values[index] if task_result.values else []
            if task_result.error:
                trials = [replace(trial, error=task_result.error) for trial in item.trials]
            trials = [replace(trial, job=job) for trial in trials]
            self._receive_trials(item, trials, seconds * len(item.trials) / batch_task.n_trials)

    def _receive_trials(
        self, item: TrialBatchItem, trials: Sequence[Trial], seconds: float
    ) -> None:
        pending = self._pending_batches[item.id]
        batch = pending.find_batch(item.trials[0])
        batch.scored += trials
        batch.seconds += seconds
        for trial in item.trials:
            del batch.waiting[trial.number]
        if len(trials) < len(item.trials):  # the other trials timed out
            pending.search.cut = True
        if not batch.waiting:
            pending.seconds += batch.seconds
            pending.last_seconds = batch.seconds
            self._commit(pending, batch)
            self._advance(pending)

    def _commit(self, pending: PendingBatches, batch: PendingBatch) -> None:
        fresh = batch.scored + batch.repeats
        self._database.add_trials(pending.search.id, fresh)
        batch.recorded += fresh
        self._progress.add_trials(self._owners[pending.search.id].plan, batch.recorded)

    def _finalize(self, selection: Selection) -> None:
        finalists = self._selections.load_finalists(selection)
        if isinstance(finalists, list):
            self._add(self._tasks.create_finalize_task(selection, finalists), urgent=True)
        else:
            self._close(selection, finalists)

    def _finish_finalization(
        self, finalize_task: FinalizeTask, task_result: TaskResult, job: int | None, seconds: float
    ) -> None:
        self._budget.record_finalization(
            self._get_priority(finalize_task), seconds, len(finalize_task.items)
        )
        for index, item in enumerate(finalize_task.items):
            result, model = task_result.values[index] if task_result.values else (None, None)
            if task_result.error:
                result = SelectionResult("failed", task_result.error)
            self._close(self._open[item.id], result and replace(result, job=job), model)

    def _close(
        self, selection: Selection, result: SelectionResult | None, model: bytes | None = None
    ) -> None:
        """`result` is None if the time budget ran out. `resume` then runs the selection."""
        if result:
            self._selections.close(selection, result, model)
        del self._open[selection.id]
        self._budget.unfinished_counts[selection.plan.priority] -= 1
        self._progress.end_selection(selection.plan)


def _count_searches(plan: SelectionPlan) -> int:
    return sum(search.trials > 0 for search in plan.searches)
