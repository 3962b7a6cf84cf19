"""A study's trials as a table: `trials.csv`."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from skewtune.results.methods import SelectionRecord, to_metric_value
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import TaskExecution, Trial

COLUMNS = (
    *("dataset", "model", "searcher", "seed", "fold", "trial", "status", "score", "seconds"),
    *("protocol", "family", "member_steps", "error", "node", "device", "gpu_share"),
    "chosen_by",
)
ROWS_PER_FRAME = 5000


def iterate_trial_frames(
    database: StudyDatabase,
    entries: Sequence[SelectionRecord] | None = None,
    executions: dict[int, TaskExecution] | None = None,
) -> Iterator[pd.DataFrame]:
    """The trials in blocks with the same columns: `COLUMNS`, then the parameters.

    A caller that requests a few `entries` at a time can read the executions once and pass them.
    """
    parameter_names = (
        database.list_parameter_names()
        if entries is None
        else _list_parameter_names(entries, database)
    )
    names = {name: f"param_{name}" if name in COLUMNS else name for name in parameter_names}
    columns = [*COLUMNS, *names.values()]
    executions = database.get_executions_after(0) if executions is None else executions
    metric = database.get_spec().objective
    rows: list[dict[str, Any]] = []
    for id_, key, _ in database.iterate_selections() if entries is None else entries:
        for search, family, *_ in database.get_searches(id_):
            shared = key._asdict() | {"family": family}
            for trial in database.get_trials(search):
                parameters = {names[name]: value for name, value in trial.config.items()}
                rows.append(
                    shared
                    | _get_result_columns(trial, metric)
                    | _get_execution_columns(trial, executions)
                    | parameters
                )
        if len(rows) >= ROWS_PER_FRAME:
            yield pd.DataFrame(rows, columns=columns)
            rows = []
    yield pd.DataFrame(rows, columns=columns)


def _list_parameter_names(entries: Sequence[SelectionRecord], database: StudyDatabase) -> list[str]:
    searches = [search for entry in entries for search, *_ in database.get_searches(entry.id)]
    return sorted(
        {name for s in searches for trial in database.get_trials(s) for name in trial.config}
    )


def _get_result_columns(trial: Trial, metric: str) -> dict[str, Any]:
    return {
        "trial": trial.number,
        "status": trial.status,
        "score": to_metric_value(metric, trial.score),
        "seconds": trial.seconds,
        "member_steps": trial.member_steps,
        "error": trial.error,
        "chosen_by": trial.chosen_by,
    }


def _get_execution_columns(trial: Trial, executions: dict[int, TaskExecution]) -> dict[str, Any]:
    """Empty for a repeated config, which was not trained."""
    if trial.job is None or trial.job not in executions:
        return {}
    execution = executions[trial.job]
    return {"node": execution.node, "device": execution.device, "gpu_share": execution.gpus}
