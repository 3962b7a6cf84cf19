"""Finds the work that resuming a study would do, without writing to its directory."""

from dataclasses import replace

from skewtune.platform.planning.searches import UNLIMITED, SearchPlan
from skewtune.platform.planning.selections import SelectionPlan
from skewtune.platform.planning.study_plan import StudyPlan
from skewtune.platform.scheduling.selection import SelectionStore
from skewtune.storage.directory import StudyDirectory


def plan_remaining_work(
    inputs: StudyPlan, directory: StudyDirectory, retry_failed: bool
) -> StudyPlan:
    """Return `inputs` with only the pending selections, and their trials that are not stored."""
    with directory.read() as database:
        database.detach()
        inputs.record(database)
        selections = SelectionStore(inputs.spec, directory, database, inputs.plans, retry_failed)

        def subtract_stored_trials(search: SearchPlan, search_id: int) -> SearchPlan:
            if search.trials == UNLIMITED:
                return search
            stored = database.get_trials(search_id)
            kept_count = sum(not selections.is_retried(trial) for trial in stored)
            return replace(search, trials=max(0, search.trials - kept_count))

        def plan_selection(plan: SelectionPlan) -> SelectionPlan:
            stored = database.get_searches(database.add_selection(plan.key))
            ids = {family: search_id for search_id, family, *_ in stored}
            searches = (subtract_stored_trials(one, ids[one.family]) for one in plan.searches)
            return replace(plan, searches=tuple(searches))

        return replace(inputs, plans=list(map(plan_selection, selections.pending)))
