"""A study's progress, read from its directory by any process."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from skewtune.results.execution import is_extended, list_failures
from skewtune.results.methods import SelectionRecord, load_methods
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.records import NO_SEARCHER, TaskExecution


@dataclass
class WorkCounts:
    """The progress of one dataset or one searcher."""

    trials_done: int = 0
    trials_failed: int = 0
    selections_done: int = 0
    selections: int = 0


def get_status(directory: StudyDirectory) -> dict[str, Any]:
    running = directory.is_running()
    with directory.read() as database:
        spec, methods = database.get_spec(), load_methods(database)
        entries = [entry for method in methods for entry in method.selections]
        pending = [entry for entry in entries if not entry.result or is_extended(entry, database)]
        trials_left = sum(_count_remaining_trials(entry, database) for entry in pending)
        state = "stopped" if pending else "finished"
        return {
            "name": spec.name,
            "state": "running" if running else state,
            "trials_done": sum(database.count_trials().values()),
            "trials_left": None if spec.time_budget and not spec.trials else trials_left,
            "selections": len(entries),
            "selections_done": len(entries) - len(pending),
            "seconds_left": _estimate_remaining_seconds(trials_left, database) if running else None,
            "failures": list_failures(methods, database),
            **_count_work(entries, pending, database),
            "by_node": _summarize_nodes(database),
        }


def _count_work(
    entries: Sequence[SelectionRecord], pending: Sequence[SelectionRecord], database: StudyDatabase
) -> dict[str, dict[str, dict[str, int]]]:
    by_dataset: dict[str, WorkCounts] = defaultdict(WorkCounts)
    by_searcher: dict[str, WorkCounts] = defaultdict(WorkCounts)
    pending_ids, trial_counts = {entry.id for entry in pending}, database.count_selection_trials()
    for entry in entries:
        done_count, failed_count = trial_counts.get(entry.id, (0, 0))
        for counts in (by_dataset[entry.key.dataset], by_searcher[entry.key.searcher]):
            counts.trials_done += done_count
            counts.trials_failed += failed_count
            counts.selections_done += entry.id not in pending_ids
            counts.selections += 1
    by_searcher.pop(NO_SEARCHER, None)  # the baseline's
    return {
        "by_dataset": {name: asdict(counts) for name, counts in by_dataset.items()},
        "by_searcher": {name: asdict(counts) for name, counts in by_searcher.items()},
    }


def _summarize_nodes(database: StudyDatabase) -> dict[str, dict[str, Any]]:
    """Over all runs of the study. `last_result` is in seconds since 1970."""
    by_node: dict[str, list[TaskExecution]] = defaultdict(list)
    for execution in database.iterate_executions():
        by_node[execution.node].append(execution)
    return {
        node: {
            "devices": sorted({execution.device for execution in executions}),
            "workers": len({execution.worker for execution in executions}),
            "trials": sum(execution.n_trials for execution in executions),
            "seconds": sum(execution.seconds for execution in executions),
            "last_result": max(execution.started + execution.seconds for execution in executions),
        }
        for node, executions in by_node.items()
    }


def _count_remaining_trials(entry: SelectionRecord, database: StudyDatabase) -> int:
    return sum(
        max(0, plan["trials"] - len(database.get_trials(search)))
        for search, _, plan, state in database.get_searches(entry.id)
        if not state
    )


def _estimate_remaining_seconds(trials_left: int, database: StudyDatabase) -> float | None:
    """From the time budget, or else from the trial rate of the current invocation."""
    if not (invocations := database.get_metadata("runs")):
        return None
    started = invocations[-1]["started"]
    if time_budget := database.get_spec().time_budget:
        return max(0.0, started + time_budget - time.time())
    executions = [
        execution for execution in database.iterate_executions() if execution.started >= started
    ]
    if not (trials_done := sum(execution.n_trials for execution in executions)):
        return None
    return (
        trials_left
        / trials_done
        * (time.time() - min(execution.started for execution in executions))
    )
