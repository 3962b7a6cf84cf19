"""Finds the selections that remain to be run, and opens and closes them in the database."""

import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace

from skewtune import space as spaces
from skewtune.errors import is_out_of_memory
from skewtune.platform.pipeline.ensemble_plan import TopTrials
from skewtune.platform.planning.searches import SearchPlan
from skewtune.platform.planning.selections import SelectionPlan
from skewtune.platform.scheduling.search import Search
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory, sanitize_file_name
from skewtune.storage.migrations.compatibility import find_outdated_results
from skewtune.storage.records import SelectionResult, Trial
from skewtune.storage.spec import StudySpec


@dataclass(eq=False)
class Selection:
    id: int
    plan: SelectionPlan
    searches: list[Search]

    def select_leading_searches(self) -> list[Search]:
        """Return the better half of the searches, by their best scores so far."""
        ranked = sorted(self.searches, key=lambda search: search.best_score, reverse=True)
        return ranked[: math.ceil(len(ranked) / 2)]


class SelectionStore:
    """A stored result remains valid until its replacement is committed.

    Until then its searches have no stored state, which identifies an interrupted extension.
    """

    def __init__(
        self,
        spec: StudySpec,
        directory: StudyDirectory,
        database: StudyDatabase,
        plans: Sequence[SelectionPlan],
        retry_failed: bool = False,
    ) -> None:
        self.spec, self.database = spec, database
        self.notices: list[str] = []
        self._directory, self._retry_failed = directory, retry_failed
        self._outdated = find_outdated_results(database, [plan.key for plan in plans])
        self._failed_searches = database.list_searches_with_failures()
        with database.transaction():
            self.pending = [left for plan in plans if (left := self._store_plan(plan))]

    def open(self, plan: SelectionPlan) -> Selection:
        id_ = self.database.add_selection(plan.key)
        ids = {family: search for search, family, *_ in self.database.get_searches(id_)}
        searches = [
            Search(
                ids[search.family],
                search,
                self.database.get_trials(ids[search.family]),
                is_retried=self.is_retried,
            )
            for search in plan.searches
        ]
        return Selection(id_, plan, searches)

    def load_finalists(self, selection: Selection) -> list[TopTrials] | SelectionResult | None:
        """Return the finalists, a result if every trial failed, or None if no trial had time."""
        plan = selection.plan
        if broken := [search.error for search in selection.searches if search.error]:
            return SelectionResult("failed", broken[0])
        trials = {search: self.database.get_trials(search.id) for search in selection.searches}
        finalists = [self._load_top_trials(plan, search, found) for search, found in trials.items()]
        if scored := [one for one in finalists if one.trials]:
            return scored
        if unscored := [trial for found in trials.values() for trial in found]:
            cause = min(unscored, key=lambda trial: trial.status != "failed")
            if cause.status == "stopped":
                return SelectionResult("failed", "the scheduler stopped every trial")
            return SelectionResult(cause.status, cause.error)
        if plan.searches[0].trials and plan.schema is None:
            return None
        return [_make_unscored_finalist(plan.searches[0])]

    def close(self, selection: Selection, result: SelectionResult, model: bytes | None) -> None:
        key, earlier = selection.plan.key, self.database.get_result(selection.id)
        if result.status != "ok" and earlier and earlier.status == "ok":
            self.notices.append(
                f"{key.dataset}, {key.model}: the earlier result stands, since its replacement "
                f"failed: {result.error}"
            )
            return
        if model:
            # The id distinguishes names that sanitize to the same file name.
            words = key.dataset, key.model, key.searcher, str(selection.id)
            name = f"models/{'-'.join(map(sanitize_file_name, words))}.skewtune"
            self._directory.replace(name, model)
            result = replace(result, model=name)
        for search in selection.searches:
            self.database.end_search(search.id, search.state)
        self.database.set_result(selection.id, result)

    def _load_top_trials(
        self, plan: SelectionPlan, search: Search, trials: list[Trial]
    ) -> TopTrials:
        best = search.select_finalists(trials)
        loaded = [self.database.load_predictions(search.id, one, plan.n_classes) for one in best]
        loaded = [replace(one, models=search.get_fold_models(one)) for one in loaded]
        return TopTrials(search.plan.family, search.plan.trainable, loaded, search.trace)

    def _store_plan(self, plan: SelectionPlan) -> SelectionPlan | None:
        """Store `plan`. Return it with its stored settings, or None if it is complete."""
        id_ = self.database.add_selection(plan.key)
        result = self.database.get_result(id_)
        if result and not self._is_reopened(id_, plan, result):
            return None
        stored = {family: serialize for _, family, serialize, _ in self.database.get_searches(id_)}
        searches = tuple(
            search.with_stored_settings(stored[search.family])
            if search.family in stored
            else search
            for search in plan.searches
        )
        for search in searches:
            self.database.set_search(id_, search.family, search.serialize())
        return replace(plan, searches=searches)

    def _is_reopened(self, id_: int, plan: SelectionPlan, result: SelectionResult) -> bool:
        if plan.key in self._outdated:
            return True
        if result.model and not zipfile.is_zipfile(self._directory.path / result.model):
            return True
        if self.is_retried(result):
            return True
        budgets = {search.family: search.trials for search in plan.searches}
        for search, family, _, state in self.database.get_searches(id_):
            if state is None or state.cut:
                return True
            budget = budgets.get(family, 0)
            # Under the same budget, a search with fewer trials had ended by itself.
            if budget != state.budget and budget > state.n_trials:
                return True
            trials = self.database.get_trials(search) if search in self._failed_searches else []
            if any(map(self.is_retried, trials)):
                return True
        return False

    def is_retried(self, outcome: Trial | SelectionResult) -> bool:
        """Running out of memory depends on the machine, so every resume retries it."""
        is_retryable = self._retry_failed or is_out_of_memory(outcome.error)
        return outcome.status == "failed" and is_retryable


def _make_unscored_finalist(search: SearchPlan) -> TopTrials:
    """Return the search's only config, or a quick one if no trial finished in time."""
    config = spaces.get_typical_config(search.space)
    if search.trials:
        _, config = search.trainable.stages(config)[0]
    return TopTrials(search.family, search.trainable, [Trial(-1, {}, config, "ok")])
