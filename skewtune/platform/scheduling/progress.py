"""The progress of a running study."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from skewtune.metrics import apply_sign
from skewtune.platform.planning.searches import SearchPlan
from skewtune.platform.planning.selections import SelectionPlan
from skewtune.results.status import WorkCounts
from skewtune.results.study_results import StudyResults
from skewtune.storage.records import NO_SEARCHER, TaskExecution, Trial


@dataclass
class Progress:
    """The progress of a study, as passed to its `listener`.

    Attributes
    ----------
    total, done : int
        Work, counted in trials, with one more for each refit.
    share : float
        From 0 to 1, by that work or by the time budget.
    seconds_left : float or None
    n_failed : int
    dataset : str or None
        The dataset of the latest result.
    best : float or None
        The metric's best value on its inner folds, which is better than new data will get.
    waiting_for : str or None
        Why no trial is running.
    by_dataset, by_searcher : dict
        By name, this run's `trials_done`, `trials_failed`, `selections_done` and `selections`.
    by_node : dict
        The count of trials that each node has trained in this run.
    results : StudyResults or None
        Set when the study has ended. The command line prints it.

    Examples
    --------
    >>> shares = []
    >>> study = Study("glass0", models="logistic", trials=2, workers=0)
    >>> summary = study.run(listener=lambda progress: shares.append(progress.share), record=False)
    >>> shares[0], shares[-1]
    (0.0, 1.0)
    """

    total: int = 0
    done: int = 0
    n_failed: int = 0
    n_selections_done: int = 0
    best: float | None = None
    dataset: str | None = None
    waiting_for: str | None = None
    by_dataset: dict[str, WorkCounts] = field(default_factory=dict)
    by_searcher: dict[str, WorkCounts] = field(default_factory=dict)
    by_node: Counter[str] = field(default_factory=Counter)
    results: StudyResults | None = None
    listener: Callable[["Progress"], None] | None = None

    def __post_init__(self) -> None:
        self._best: dict[str, float] = {}
        self._budget_interval: tuple[float, float] | None = None  # of a time budget
        self._first: tuple[float, int] | None = None  # when work began, and how much was done then

    @property
    def share(self) -> float:
        share = self.done / self.total if self.total else 0.0
        if self._budget_interval:
            start, seconds = self._budget_interval
            share = max(share, min(1.0, (time.monotonic() - start) / seconds))
        return share

    @property
    def seconds_left(self) -> float | None:
        estimates = (
            [max(0.0, sum(self._budget_interval) - time.monotonic())]
            if self._budget_interval
            else []
        )
        if self._first and self.done > self._first[1]:
            start, done = self._first
            estimates.append(
                (self.total - self.done) * (time.monotonic() - start) / (self.done - done)
            )
        return min(estimates, default=None)

    def expect(self, plans: Sequence[SelectionPlan], started: float, budget: float | None) -> None:
        self._budget_interval = (started, budget) if budget else None
        self.total = sum(1 + sum(search.trials for search in plan.searches) for plan in plans)
        for plan in plans:
            for counts in self._list_work_counts(plan):
                counts.selections += 1
        self._notify_listener()

    def wait(self, reason: str | None) -> None:
        if reason != self.waiting_for:
            self.waiting_for = reason
            if reason is None and self._first is None:
                self._first = time.monotonic(), self.done
            self._notify_listener()

    def add_trials(self, plan: SelectionPlan, trials: Sequence[Trial]) -> None:
        self.dataset = name = plan.key.dataset
        failed_count = sum(trial.status == "failed" for trial in trials)
        self.n_failed += failed_count
        for counts in self._list_work_counts(plan):
            counts.trials_done += len(trials)
            counts.trials_failed += failed_count
        for trial in trials:
            if trial.score is not None:
                self._best[name] = max(trial.score, self._best.get(name, trial.score))
        self.done += len(trials)
        self.best = apply_sign(plan.goal.metric, self._best[name]) if name in self._best else None
        self._notify_listener()

    def end_search(self, plan: SearchPlan, n_trials: int) -> None:
        self.total -= plan.trials - n_trials

    def add_execution(self, execution: TaskExecution) -> None:
        self.by_node[execution.node] += execution.n_trials

    def end_selection(self, plan: SelectionPlan) -> None:
        for counts in self._list_work_counts(plan):
            counts.selections_done += 1
        self.done += 1
        self.n_selections_done += 1
        self._notify_listener()

    def _list_work_counts(self, plan: SelectionPlan) -> list[WorkCounts]:
        counts = [self.by_dataset.setdefault(plan.key.dataset, WorkCounts())]
        if plan.key.searcher != NO_SEARCHER:
            counts.append(self.by_searcher.setdefault(plan.key.searcher, WorkCounts()))
        return counts

    def _notify_listener(self) -> None:
        if self.listener:
            self.listener(self)
