"""The defaults that are resolved into a new study's spec, so that an extension keeps them."""

from collections.abc import Collection

from skewtune.errors import InputError
from skewtune.storage.records import PORTFOLIO
from skewtune.storage.spec import ModelSpec, SearcherSpec, StudySpec
from skewtune.trainables import auto, registry


def with_defaults(spec: StudySpec, given_keys: Collection[str]) -> StudySpec:
    if "searchers" not in given_keys:
        spec = _with_default_searcher(spec)
    return spec if "fold_factor" in given_keys else _with_fold_factor(spec)


def _with_fold_factor(spec: StudySpec) -> StudySpec:
    """A time budget may not allow more folds, and a recorded table is for comparing searchers."""
    if spec.time_budget or spec.tabulate or spec.replay or spec.portfolio == "plain":
        return spec
    budgets = [one.trials or spec.trials or 0 for one in spec.models if one.name == registry.AUTO]
    return spec.model_copy(update={"fold_factor": auto.choose_fold_factor(max(budgets, default=0))})


def _with_default_searcher(spec: StudySpec) -> StudySpec:
    """For a study that names no searcher: the portfolio where a model has one, or else TPE."""

    def has_known_configs(model: ModelSpec) -> bool:
        if model.name == registry.AUTO:
            return not model.shares
        try:
            known_configs = registry.find_trainable(model.name).openers
        except InputError:  # which checking the study reports
            return False
        return bool(known_configs) and (model.preset or spec.preset or "default") == "default"

    if spec.replay or not any(map(has_known_configs, spec.models)):
        return spec
    return spec.model_copy(update={"searchers": (SearcherSpec(name=PORTFOLIO),)})
