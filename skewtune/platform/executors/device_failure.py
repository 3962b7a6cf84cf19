"""Tells a task's own failure from that of its GPU.

After an error such as an illegal memory access, every CUDA call in the process fails, and the
scorer records each as the failure of a trial. Only a new process can use the GPU again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skewtune.errors import InputError
from skewtune.platform.pipeline.context import WorkerContext
from skewtune.platform.pipeline.task import Task, TaskResult
from skewtune.platform.pipeline.trial_batch import TrialBatch
from skewtune.trainables.base import Trainable


@dataclass(frozen=True)
class DeviceFailure:
    """Replaces the result of a task, none of whose values can be trusted."""

    cause: str


def detect_device_failure(
    task: Task[Any], result: TaskResult, context: WorkerContext, families: Sequence[Trainable]
) -> DeviceFailure | None:
    """After any error in a GPU task, repeat the check that the worker passed when it started."""
    if not (task.gpu and (error := _find_first_error(task, result))):
        return None
    try:
        for family in families:
            if family.uses_gpu:
                family.check_device(context.device)
    except InputError:
        return DeviceFailure(f"the GPU of {context.node} failed: {error}")
    return None


def _find_first_error(task: Task[Any], result: TaskResult) -> str | None:
    if result.values and isinstance(task, TrialBatch):
        trials = (trial for item_trials in result.values for trial in item_trials)
        return next((trial.error for trial in trials if trial.status == "failed"), None)
    return result.error
