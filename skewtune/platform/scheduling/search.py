"""One search: calls a searcher in an order that the search's plan fixes.

Resuming, extending and skipping a repeated config are one mechanism: the searcher is run again
from its first trial, and a stored result is used wherever one exists.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from skewtune import space as spaces
from skewtune.errors import InputError, format_exception
from skewtune.platform.planning.searches import UNLIMITED, SearchPlan
from skewtune.schedulers.base import Scheduler
from skewtune.searchers.registry import POINTS, SCORE, make_searcher
from skewtune.storage.records import COSTS, ChosenBy, SearchState, Trial
from skewtune.storage.serialization import to_plain_data

FINISHED = "FINISHED"  # ray.tune.search.Searcher's
CHECKED_TRIAL_COUNT = 5


def build_searcher(plan: SearchPlan) -> Any:
    dimensions = spaces.get_searched(plan.space)
    if not dimensions:
        return make_searcher("random", dimensions, plan.seed, {})
    name, options = plan.searcher.algorithm, plan.options | plan.searcher.options
    if name == "grid":
        options.setdefault("size", plan.size)
    options.pop(POINTS, None)
    if points := plan.portfolio.configs:
        options[POINTS] = points
    if plan.experience:
        options["experience"] = plan.experience
    return make_searcher(
        name, dimensions, plan.seed, options, plan.searcher.sampler, plan.objectives
    )


def check_searcher(plan: SearchPlan) -> None:
    """Raise `InputError` unless the searcher survives a few trials with synthetic scores."""
    trial_count = min(plan.trials, len(plan.portfolio.configs) + CHECKED_TRIAL_COUNT)
    with silence_optuna():
        search = Search(0, replace(plan, trials=trial_count, pack_size=1, opening=None), [])
        while trials := [trial for item in search.ask() for trial in item]:
            search.tell([_add_synthetic_scores(trial, plan.objectives) for trial in trials])
    if search.error:
        raise InputError(search.error)


def _add_synthetic_scores(trial: Trial, objectives: Sequence[str]) -> Trial:
    score = float(trial.number)
    further_scores = dict.fromkeys(objectives, -score)
    return replace(
        trial, status="ok", score=score, fold_scores=(score,), objective_scores=further_scores
    )


@contextmanager
def silence_optuna() -> Iterator[None]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


class Search:
    def __init__(
        self,
        id_: int,
        plan: SearchPlan,
        recorded: Sequence[Trial],
        is_retried: Callable[[Trial], bool] = lambda trial: False,
    ) -> None:
        self.id, self.plan = id_, plan
        self.error: str | None = None  # set if the searcher raised an exception
        self.cut = False
        self.trace = plan.trace_type()
        self._best_trials: list[Trial] = []  # with their fold models
        self._pause_at = plan.opening
        self._told_count_at_ask: dict[int, int] = {}
        self._recorded = {trial.number: trial for trial in recorded}
        self._is_retried = is_retried
        self._chosen_by: dict[int, ChosenBy] = {}
        self._budget = plan.trials
        self._searcher: Any = build_searcher(plan) if plan.trials else None
        self._scheduler = copy.deepcopy(plan.scheduler)
        self._worst_score = math.inf
        self._suggested: dict[int, spaces.Config] = {}
        self._told: dict[str, Trial] = {}
        self._asked_count = self.n_told = 0
        self._searcher_seconds = 0.0
        self.best_score, self._trials_since_best = -math.inf, 0
        self._dimensions = spaces.get_searched(plan.space)
        self._config_count = math.prod(one.n_points for one in self._dimensions.values())

    def ask(self) -> tuple[list[Trial], list[Trial], list[Trial]]:
        """Return the next batch: stored trials, repeats of earlier configs, and new trials."""
        recorded, repeats, new = [], [], []
        for number, asked in self._suggest_batch():
            old, chosen_by = self._recorded.pop(number, None), self._chosen_by.pop(number)
            if old and not self._is_retried(old):
                recorded.append(old)
            elif old:
                new.append(
                    replace(self._create_trial(number, old.asked, old.chosen_by), retried=True)
                )
            elif (
                earlier := self._told.get(self._make_config_key(asked))
            ) and earlier.status != "failed":
                repeat = replace(earlier, number=number, asked=asked, retried=False, job=None)
                repeats.append(replace(repeat, chosen_by=chosen_by))
            else:
                new.append(self._create_trial(number, asked, chosen_by))
        return recorded, repeats, new

    def tell(self, trials: Sequence[Trial]) -> None:
        """Report a batch's results to the searcher."""
        if trials:
            self.trace.record_batch(trials, self._told_count_at_ask[trials[0].number])
        for trial in sorted(trials, key=lambda trial: trial.number):
            self._report(trial)
            if not trial.retried:
                kept = replace(trial, predictions=None, test_predictions=None, models=None)
                self._told.setdefault(self._make_config_key(trial.asked), kept)
                if trial.reports:
                    self._scheduler.record_trial(trial.number, trial.reports)
            if trial.models:
                self._best_trials = self._select_best(
                    sorted([*self._best_trials, trial], key=_get_sort_key), self.plan.max_finalists
                )
            self.n_told += 1
            self._update_early_stopping(trial)
            self.trace.record_finalists(lambda: self.select_finalists(list(self._told.values())))

    def select_finalists(self, trials: Sequence[Trial]) -> list[Trial]:
        """Return the trials for the ensemble. Of a repeated config, the first trial is kept."""
        scored = sorted((trial for trial in trials if trial.status == "ok"), key=_get_sort_key)
        by_config: dict[str, Trial] = {}
        for trial in scored:
            by_config.setdefault(self._make_config_key(trial.asked), trial)
        distinct = list(by_config.values())
        if distinct and self._weighs_evidence and self.plan.finalist_share < 1:
            outcomes = [(trial.asked, trial.score) for trial in distinct]
            return [
                distinct[index]
                for index in self._searcher.choose(outcomes, self.plan.max_finalists)
            ]
        # In a small search, a fixed count would include poor configs.
        n_good = max(2, math.ceil(len(distinct) * self.plan.finalist_share))
        return self._select_best(distinct, min(self.plan.max_finalists, n_good))

    def _select_best(self, ranked: list[Trial], count: int) -> list[Trial]:
        """Return the first `count` trials, and any initial configs that the plan keeps."""
        kept_count = len(self.plan.portfolio.configs) if self.plan.keeps_portfolio else 0
        return [one for rank, one in enumerate(ranked) if rank < count or one.number < kept_count]

    def copy_scheduler(self) -> Scheduler:
        return copy.deepcopy(self._scheduler)

    def get_fold_models(self, trial: Trial) -> bytes | None:
        return next((one.models for one in self._best_trials if one.number == trial.number), None)

    @property
    def is_paused(self) -> bool:
        """Whether its first `plan.opening` trials are scored, and it waits for `resume`."""
        return self.n_told == self._pause_at and self.has_more and not self.cut

    def resume(self, continues: bool) -> None:
        self._pause_at = None
        if not (continues or self.has_recorded):
            self._budget = self._asked_count

    @property
    def state(self) -> SearchState:
        n_trials = self.n_told + len(self._recorded)
        return SearchState(n_trials, self.plan.trials, self._searcher_seconds, self.cut)

    @property
    def has_more(self) -> bool:
        return self._asked_count < self._budget

    @property
    def has_recorded(self) -> bool:
        """Whether stored trials remain to be suggested again, which needs no training."""
        return bool(self._recorded)

    @property
    def _weighs_evidence(self) -> bool:
        """Whether the searcher chooses the finalists, and accepts results for any config."""
        return getattr(self._searcher, "weighs_evidence", False)

    def _report(self, trial: Trial) -> None:
        # An unseeded searcher suggests something else on resume, and that was never scored.
        is_suggested = self._suggested.pop(trial.number) == trial.asked or self._weighs_evidence
        result = self._build_result(trial) if is_suggested and not trial.retried else None
        with self._use_searcher() as searcher:
            searcher.on_trial_complete(str(trial.number), result, error=result is None)

    def _build_result(self, trial: Trial) -> dict[str, Any] | None:
        """A stopped trial's early score is not comparable, so it ranks below the finished ones."""
        if trial.score is not None:
            self._worst_score = min(self._worst_score, trial.score)
        elif trial.status == "stopped":
            trial = replace(trial, score=min(self._worst_score, trial.reports[-1].score))
        if trial.get_objective_scores(self.plan.objectives) is None or trial.score == -math.inf:
            return None
        return {
            SCORE: trial.score,
            "fold_scores": list(trial.fold_scores),
            **{name: getattr(trial, name) for name in COSTS},
            **trial.objective_scores,
            "stopped": trial.status == "stopped",
            "training_iteration": 1,
            "config": trial.asked,
        }

    def _make_config_key(self, asked: spaces.Config) -> str:
        """Suggestions that differ only in inactive parameters are one config."""
        return repr(spaces.select_active(self.plan.space, asked))

    def _update_early_stopping(self, trial: Trial) -> None:
        self._trials_since_best += 1
        if trial.score is not None and not trial.retried and trial.score > self.best_score:
            self.best_score, self._trials_since_best = trial.score, 0
        if self.plan.patience and self._trials_since_best >= self.plan.patience:
            self._budget = self._asked_count

    def _suggest_batch(self) -> list[tuple[int, spaces.Config]]:
        if self._budget == UNLIMITED and len(self._told) >= self._config_count:
            self._budget = self._asked_count
        numbers: list[int] = []
        names = self._dimensions
        pack_size = self.plan.next_pack_size(self._asked_count)
        while len(numbers) < pack_size and self.has_more and not self.cut:
            if self._asked_count == self._pause_at:
                break
            config = None
            with self._use_searcher() as searcher:
                config = searcher.suggest(str(self._asked_count))
            if config == FINISHED or self.error:
                self._budget = self._asked_count
            if not isinstance(config, dict):
                break
            self._suggested[self._asked_count] = {
                name: to_plain_data(config[name]) for name in names
            }
            chosen_by: ChosenBy = getattr(self._searcher, "last_chosen_by", "searcher")
            source = self.plan.portfolio.get_source(self._asked_count) if names else "given"
            self._chosen_by[self._asked_count] = source or chosen_by
            self._told_count_at_ask[self._asked_count] = self.n_told
            numbers.append(self._asked_count)
            self._asked_count += 1
        return [(number, self._suggested[number]) for number in numbers]

    def _create_trial(self, number: int, asked: spaces.Config, chosen_by: ChosenBy | None) -> Trial:
        return Trial(
            number,
            asked,
            spaces.build_config(self.plan.space, asked),
            "failed",
            chosen_by=chosen_by,
        )

    @contextmanager
    def _use_searcher(self) -> Iterator[Any]:
        start = time.thread_time()
        try:
            yield self._searcher
        except Exception as error:
            self.error = (
                f"the searcher {self.plan.searcher.title} failed: {format_exception(error)}"
            )
        self._searcher_seconds += time.thread_time() - start


def _get_sort_key(trial: Trial) -> tuple[float, bool, int]:
    return -(trial.score or 0), trial.retried, trial.number
