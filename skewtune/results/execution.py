"""How a study's execution went: which selections finished, what failed and which devices ran."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypedDict

from skewtune.results.methods import Method, SelectionRecord
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import TaskExecution


class Failure(TypedDict):
    dataset: str
    model: str | None  # None if the dataset could not be read
    status: str
    cause: str | None
    trials: int


class DeviceUsage(TypedDict):
    device: str
    nodes: int
    gpu_share: float
    trials: int
    seconds: float


def has_finished(method: Method, database: StudyDatabase) -> bool:
    return all(entry.result and not is_extended(entry, database) for entry in method.selections)


def is_extended(entry: SelectionRecord, database: StudyDatabase) -> bool:
    """Whether it has a result and unfinished searches. The result is kept until it is replaced."""
    return entry.result is not None and any(
        not state for *_, state in database.get_searches(entry.id)
    )


def list_failures(methods: Sequence[Method], database: StudyDatabase) -> list[Failure]:
    """Each distinct cause of an unreadable dataset, a failed trial or a failed refit."""
    causes: dict[tuple[str, str | None, str | None], tuple[str, int]] = {}
    for name, dataset in database.get_datasets().items():
        if dataset["error"]:
            causes[name, None, dataset["error"]] = "failed", 0
    for name, model, status, cause, trial_count in database.list_failure_causes():
        causes[name, model, cause] = status, trial_count
    for method in methods:
        for result in method.results:
            if result.error:
                causes.setdefault((*method.key[:2], result.error), (result.status, 0))
    return [
        Failure(dataset=name, model=model, status=status, cause=cause, trials=trial_count)
        for (name, model, cause), (status, trial_count) in causes.items()
    ]


def list_device_usage(database: StudyDatabase) -> list[DeviceUsage]:
    """The devices that ran tasks, by descending compute time."""
    by_device: dict[str, list[TaskExecution]] = defaultdict(list)
    for execution in database.iterate_executions():
        by_device[execution.device].append(execution)
    usages = [
        DeviceUsage(
            device=device,
            nodes=len({execution.node for execution in executions}),
            gpu_share=max(execution.gpus for execution in executions),
            trials=sum(execution.n_trials for execution in executions),
            seconds=sum(execution.seconds for execution in executions),
        )
        for device, executions in by_device.items()
    ]
    return sorted(usages, key=lambda usage: -usage["seconds"])
