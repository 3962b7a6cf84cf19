"""Runs a study's pending selections on an executor, and stores the run's hardware and times."""

import os
import platform
import time
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from skewtune.data.dataset import Dataset
from skewtune.platform.executors.base import Executor
from skewtune.platform.scheduling.budget import TimeBudget
from skewtune.platform.scheduling.progress import Progress
from skewtune.platform.scheduling.scheduler import TaskScheduler
from skewtune.platform.scheduling.search import silence_optuna
from skewtune.platform.scheduling.selection import SelectionStore
from skewtune.storage.database import StudyDatabase

LIBRARIES = (
    *("skewtune", "ray", "optuna", "deap", "torch"),
    *("lightgbm", "scikit-learn", "imbalanced-learn", "numpy", "mlflow"),
)


def execute_study(
    selections: SelectionStore,
    datasets: Mapping[str, Dataset],
    executor: Executor,
    progress: Progress,
    budget: TimeBudget,
) -> list[str]:
    """Returns notices for the user."""
    spec, database, started = selections.spec, selections.database, budget.started
    progress.expect(selections.pending, started, spec.time_budget)
    if not selections.pending:
        return []
    families = {s.family: s.trainable for plan in selections.pending for s in plan.searches}
    progress.wait("starting")
    with executor.acquire_resources(list(families.values())) as capacity, silence_optuna():
        scheduler = TaskScheduler(selections, budget, progress, capacity.uses_gpus)
        driver = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        versions = {name: version(name) for name in LIBRARIES}
        run = {
            "started": time.time() - (time.monotonic() - started),
            "hardware": capacity.hardware | {"driver": driver},
            "versions": versions | {"python": platform.python_version()},
        }
        earlier = database.get_metadata("runs", [])
        _store_runs(database, [*earlier, run])
        run |= executor.run(scheduler, datasets)
        _store_runs(database, [*earlier, run | {"seconds": time.monotonic() - started}])
    return [*capacity.notices, *selections.notices]


def _store_runs(database: StudyDatabase, runs: list[dict[str, Any]]) -> None:
    with database.transaction():
        database.set_metadata("runs", runs)
