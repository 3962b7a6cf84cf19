"""Loads the configs that a study chose, and plans searches that run only those."""

from dataclasses import replace

from skewtune.platform.planning.searches import SearchPlan, parse_stored_space, resolve_concurrency
from skewtune.platform.planning.selections import SelectionPlan
from skewtune.searchers.portfolio import Portfolio
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import BASELINES, SelectionKey, SelectionResult
from skewtune.storage.spec import EVERY_FOLD, GivenSearch, StudySpec
from skewtune.trainables import registry


def make_fold_key(key: SelectionKey) -> str:
    return f"{key.seed}/{key.fold}"


def load_chosen_configs(
    selection: int, result: SelectionResult, database: StudyDatabase
) -> dict[str, GivenSearch]:
    """Return, by family, the configs that have a nonzero weight in the selection's model.

    They are as the searcher suggested them, so that the training length is chosen again.
    """
    searches = {family: (id_, plan) for id_, family, plan, _ in database.get_searches(selection)}
    chosen = {}
    for part in (part for part in result.ensemble if part["weight"]):
        search, plan = searches[part["family"]]
        asked = {repr(trial.config): trial.asked for trial in database.get_trials(search)}
        if points := [asked[key] for key in map(repr, part["configs"]) if key in asked]:
            given = GivenSearch(space=plan["space"], searched=plan["searched"], points=points)
        else:  # no trial was run, or none finished
            given = GivenSearch(space=part["configs"][0], searched=[], points=[{}])
        chosen[part["family"]] = given
    return chosen


def with_given_configs(plans: list[SelectionPlan], spec: StudySpec) -> list[SelectionPlan]:
    if not (spec.refit and (configs := spec.refit.configs)):
        return plans
    return [
        plan if plan.key.model in BASELINES else _replace_searches(plan, configs, spec)
        for plan in plans
    ]


def _replace_searches(
    plan: SelectionPlan, configs: dict[str, dict[str, GivenSearch]], spec: StudySpec
) -> SelectionPlan:
    (model,), (searcher,) = spec.models, spec.searchers
    searches = []
    for family, given in (configs.get(make_fold_key(plan.key)) or configs[EVERY_FOLD]).items():
        trainable, n_trials = registry.get_families(model.name)[family], len(given.points)
        space = parse_stored_space(given.model_dump())
        concurrency = resolve_concurrency(spec, searcher, trainable, plan.inner_fold_count)
        search = SearchPlan(family, trainable, space, searcher, n_trials, n_trials, *concurrency)
        searches.append(replace(search, portfolio=Portfolio(given.points)))
    return replace(plan, searches=tuple(searches))
