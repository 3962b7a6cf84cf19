"""The actual start times and durations of trials, searches and methods."""

import time
from typing import Any

from skewtune.results.methods import Method, MethodKey
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import SelectionResult, TaskExecution, Trial


class Timeline:
    """Times are seconds since 1970.

    A run's start cannot change, and MLflow needs a parent before its first child. So a search or
    a method starts when the first of its trials to be recorded did, or else at its first refit.

    Attributes
    ----------
    executions : dict
        By id: at least those of every trial that has been added.
    """

    def __init__(self, database: StudyDatabase) -> None:
        self._database = database
        self.executions: dict[int, TaskExecution] = {}
        self._commands: list[dict[str, Any]] = []  # the study's first, and each `resume`
        self._method_starts: dict[MethodKey, float] = {}
        self._search_starts: dict[int, float] = {}
        self._latest_execution_ids: dict[int, int] = {}  # of each search

    def add(self, method: MethodKey, search: int, trial: Trial) -> tuple[float, float]:
        """Register the next trial in database order. Return its start time and duration."""
        if trial.job and (execution := self.get_execution(trial.job)):
            started, seconds = execution.started, execution.seconds
            self._latest_execution_ids[search] = trial.job
        elif previous := self.get_execution(
            self._latest_execution_ids.get(search)
        ):  # a repeated config
            started, seconds = previous.started + previous.seconds, trial.seconds
        else:  # a trial that is linked to no execution
            started, seconds = self._get_study_start(), trial.seconds
        self._search_starts.setdefault(search, started)
        self._method_starts.setdefault(method, started)
        return started, seconds

    def add_refits(self, method: Method) -> None:
        first = min(self._get_refit_start(entry.result) for entry in method.selections)
        self._method_starts.setdefault(method.key, first)

    def has_trials(self, search: int) -> bool:
        return search in self._search_starts

    def has_trials_after(self, result: SelectionResult, search: int) -> bool:
        """Also True if `result` is linked to no execution."""
        return self._latest_execution_ids.get(search, 0) > (result.job or 0)

    def get_method_start(self, method: MethodKey) -> float:
        return self._method_starts.get(method) or self._get_study_start()

    def get_search_start(self, search: int, result: SelectionResult | None) -> float:
        return self._search_starts.get(search) or self._get_refit_start(result)

    def get_execution(self, id_: int | None) -> TaskExecution | None:
        if id_ is None:
            return None
        if id_ not in self.executions:
            self.executions |= self._database.get_executions_after(max(self.executions, default=0))
            self._commands = self._database.get_metadata("runs", [])
        return self.executions.get(id_)

    def get_versions(self, results: list[SelectionResult]) -> dict[str, str]:
        """The library versions at the time of the last refit in `results`."""
        timestamp = max(map(self._get_refit_start, results), default=self._get_study_start())
        earlier = [command for command in self._commands if command["started"] <= timestamp]
        commands = earlier or self._commands[:1]  # a worker's clock may be behind
        return commands[-1]["versions"] if commands else {}

    def _get_refit_start(self, result: SelectionResult | None) -> float:
        execution = self.get_execution(result.job) if result else None
        return execution.started if execution else self._get_study_start()

    def _get_study_start(self) -> float:
        self._commands = self._commands or self._database.get_metadata("runs", [])
        if self._commands:
            return self._commands[0]["started"]
        first = self.get_execution(1)
        return first.started if first else time.time()
