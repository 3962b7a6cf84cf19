"""Plans and validates the space and the default budget of each family of a model."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from skewtune import space as spaces
from skewtune.data.dataset import Dataset
from skewtune.errors import InputError, make_unknown_name_error
from skewtune.searchers.registry import TRANSFER
from skewtune.space import Config, Space
from skewtune.storage.serialization import encode_json
from skewtune.storage.spec import ModelSpec, SearcherSpec, StudySpec
from skewtune.trainables import auto, registry
from skewtune.trainables.base import Trainable
from skewtune.trainables.class_weights import index_class_weights


def plan_spaces(
    spec: StudySpec, model: ModelSpec, searcher: SearcherSpec, dataset: Dataset
) -> dict[str, Space]:
    """Return each family's space: its preset, overridden by the user's settings."""
    preset, settings = model.preset or spec.preset, spec.set | model.set | searcher.set
    check_owners(list(settings), spec, model)
    found, families = {}, registry.get_families(model.name)
    for family, share in allocate_family_budgets(spec, model, searcher, dataset.shape).items():
        trainable = families[family]
        given = {
            name: spaces.parse_dimension(value)
            for name, value in select_family_values(family, settings).items()
        }
        for example in _iterate_example_configs(given):
            index_class_weights(
                example, dataset.classes
            )  # refuses weights of classes that it lacks
        space = trainable.space(
            preset or _choose_default_preset(searcher, trainable, given), dataset
        )
        found[family] = space | share.settings | given
        _check_space(trainable, found[family], given, family)
        if dataset.weights is not None:
            _check_takes_weights(trainable, given, family)
    return found


def allocate_family_budgets(
    spec: StudySpec, model: ModelSpec, searcher: SearcherSpec, shape: tuple[int, ...]
) -> dict[str, auto.FamilyBudget]:
    """Return the budget of each family that `model` searches on a table of `shape`."""
    preset = model.preset or spec.preset or "default"
    if model.name != registry.AUTO:
        if model.shares:
            raise InputError(f"only auto has shares; {model.name} is one family")
        trainable = registry.find_trainable(model.name)
        known_configs = [] if preset == "paper" else list(trainable.openers)
        return {model.name: auto.FamilyBudget(trainable.trials(preset), known_configs)}
    for family in (model.shares or {}).keys() - auto.FAMILIES:
        raise make_unknown_name_error("family of auto", family, auto.FAMILIES)
    if model.shares:
        return {family: auto.FamilyBudget(trials) for family, trials in model.shares.items()}
    shares = auto.PORTFOLIOS[spec.portfolio](*shape)
    named = [*spec.set, *model.set, *searcher.set, *chain.from_iterable(spec.points_to_evaluate)]
    for family in auto.FAMILIES:  # setting any parameter but `seeding` includes its family
        if any(name.startswith(f"{family}.") for name in set(named) - {f"{family}.seeding"}):
            shares.setdefault(family, auto.FamilyBudget(1))
    return shares


def split_parameter_name(name: str) -> tuple[str, str]:
    """Split `[FAMILY.]NAME` or `[FAMILY.]loss.NAME` into the family, or "", and the parameter."""
    match = re.fullmatch(r"(?:(.*?)\.)??((?:loss\.)?[^.]*)", name, re.DOTALL)
    assert match
    return match[1] or "", match[2]


def select_family_values(family: str, values: dict[str, Any]) -> dict[str, Any]:
    """Return the values named like `tau` or `scl.tau`, without the family prefix."""
    return {
        split_parameter_name(name)[1]: value
        for name, value in values.items()
        if split_parameter_name(name)[0] in ("", family)
    }


def check_owners(names: list[str], spec: StudySpec, model: ModelSpec) -> None:
    in_study = {family for one in spec.models for family in registry.get_families(one.name)}
    for name in names:
        owner, _ = split_parameter_name(name)
        if owner and owner not in in_study:
            raise InputError(f"{name} is set, but the study has no model {owner}")
        if not owner and len(registry.get_families(model.name)) > 1:
            raise InputError(f"{model.name} has several families; say whose, as in scl.{name}")


def _choose_default_preset(searcher: SearcherSpec, trainable: Trainable, given: Space) -> str:
    """`transfer` searches "wide", unless `given` sets a parameter that it cannot honour."""
    can_widen = given.keys().isdisjoint(trainable.not_wide_with)
    return "wide" if searcher.algorithm == TRANSFER and can_widen else "default"


def _iterate_example_configs(given: Space) -> Iterator[Config]:
    """Yield each fixed value and a few values of each range, one parameter at a time."""
    for name, value in given.items():
        for example in value.examples() if isinstance(value, spaces.Dimension) else [value]:
            yield {name: example}


def _check_takes_weights(trainable: Trainable, given: Space, family: str) -> None:
    if not trainable.takes_weights:
        raise InputError(
            f"{family} cannot take row weights; leave them out, or choose a model that can, such "
            "as scl or auto"
        )
    for example in _iterate_example_configs(given):
        trainable.check_with_weights(example)


def _check_space(trainable: Trainable, space: Space, given: Space, family: str) -> None:
    for name, value in space.items():
        try:
            encode_json(spaces.serialize_dimension(value))
        except TypeError:
            raise InputError(
                f"{family}: {name} should be made of numbers, text, lists and dicts, so that it "
                f"can be recorded; got {value!r}"
            ) from None
    spaces.check_conditions(space)
    for example in _iterate_example_configs(given):
        try:
            trainable.check(spaces.get_typical_config(space, example))
        except InputError as error:
            raise InputError(f"{family}: {error}") from None
