"""Keeps a resumed study from mixing the scores of two implementations under one name."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from skewtune.code_digest import compute_code_digest
from skewtune.data.dataset import Dataset
from skewtune.errors import InputError
from skewtune.platform.planning.selections import SelectionPlan
from skewtune.plugins import load_object
from skewtune.searchers.registry import load_searcher_type
from skewtune.storage.database import StudyDatabase
from skewtune.storage.migrations.compatibility import check_scores_are_comparable
from skewtune.storage.records import BASELINES
from skewtune.storage.spec import SearcherSpec
from skewtune.trainables import registry
from skewtune.trainables.base import Trainable
from skewtune.trainables.estimator import EstimatorTrainable

METADATA_KEY = "implementations"
# A change that gives a built-in family or searcher other scores for the same settings raises its
# entry here, as in {"family scl": 2}. Any that is not listed is at revision 1.
REVISIONS: dict[str, int] = {}


def record_implementations(
    plans: Sequence[SelectionPlan], datasets: Mapping[str, Dataset], database: StudyDatabase
) -> None:
    """Raise `InputError` if code that has scored trials in this study has changed since."""
    stored, current = (
        database.get_metadata(METADATA_KEY, {}),
        dict(_identify_implementations(plans)),
    )
    for key, identity in current.items():
        is_built_in = identity.startswith("revision")
        # Without a stored entry, built-in code is at its first revision, and other code unchanged.
        stored_identity = stored.get(key, "revision 1" if is_built_in else identity)
        if stored_identity != identity and _has_scores(key, database):
            code = "skewtune's implementation" if is_built_in else "the code"
            raise InputError(
                f"{code} of the {key} has changed since the study began, and the scores of two "
                "versions cannot be mixed; restore it, or start a new study"
            )
    for name, dataset in datasets.items():
        searches = [one for plan in plans if plan.key.dataset == name for one in plan.searches]
        check_scores_are_comparable(database, dataset, {search.family for search in searches})
    database.set_metadata(METADATA_KEY, stored | current)


def _identify_implementations(plans: Sequence[SelectionPlan]) -> Iterator[tuple[str, str]]:
    searches = [search for plan in plans for search in plan.searches]
    for family, trainable in {one.family: one.trainable for one in searches}.items():
        key, is_built_in = f"family {family}", family in BASELINES or registry.is_built_in(family)
        yield key, _get_revision(key) if is_built_in else _digest_trainable(family, trainable)
    for title, searcher in {one.searcher.title: one.searcher for one in searches}.items():
        yield f"searcher {title}", _identify_searcher(searcher)
    for title, scheduler in {one.searcher.title: one.scheduler for one in searches}.items():
        # An adapter has the user's scheduler as an attribute.
        yield f"scheduler of {title}", compute_code_digest(scheduler, *vars(scheduler).values())
    for loss in sorted({loss for search in searches for loss in search.list_custom_losses()}):
        yield f"loss {loss}", _digest_loss(loss)
    if plans and (metric := plans[0].goal.custom):
        yield f"metric {plans[0].goal.metric}", compute_code_digest(metric.function)


def _get_revision(key: str) -> str:
    return f"revision {REVISIONS.get(key, 1)}"


def _digest_trainable(family: str, trainable: Trainable) -> str:
    module_name, colon, _ = family.rpartition("+")[2].partition(":")
    plugins: list[Any] = [trainable, *([sys.modules[module_name]] if colon else [])]
    if isinstance(trainable, EstimatorTrainable):
        return compute_code_digest(*plugins, trainable.estimator, settings=trainable)
    return compute_code_digest(*plugins)


def _digest_loss(path: str) -> str:
    module_name, _, _ = path.partition(":")
    return compute_code_digest(load_object(path), sys.modules[module_name])


def _identify_searcher(searcher: SearcherSpec) -> str:
    if searcher.given_as_object:
        return compute_code_digest(searcher.sampler)
    if ":" in searcher.algorithm:
        return compute_code_digest(load_searcher_type(searcher.algorithm))
    return _get_revision(f"searcher {searcher.algorithm}")


def _has_scores(key: str, database: StudyDatabase) -> bool:
    """Code that has only failed so far may be corrected."""
    kind, _, name = key.partition(" ")
    if kind == "metric":
        return "ok" in database.count_trials()
    if kind == "scheduler":
        return database.has_scored_trials("searcher", name.removeprefix("of "))
    if kind == "loss":
        return any(
            trial.score is not None and trial.config.get("loss") == name
            for selection, *_ in database.iterate_selections()
            for search, *_ in database.get_searches(selection)
            for trial in database.get_trials(search)
        )
    return database.has_scored_trials(kind, name)
