"""Lists the selections of one dataset: each model, searcher, protocol, seed and fold."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from skewtune import space as spaces
from skewtune.data.dataset import Dataset
from skewtune.data.loading import LoadedDataset
from skewtune.models.inference.goal import Goal
from skewtune.platform.pipeline.ensemblers import RefitEnsembler
from skewtune.platform.pipeline.evaluators import HeldOutEvaluator
from skewtune.platform.pipeline.protocols import (
    PaperSCL,
    Protocol,
    Splitter,
    count_rarest_class,
    resolve_protocol,
)
from skewtune.platform.pipeline.steps import PipelineSteps
from skewtune.platform.planning.goals import resolve_goal
from skewtune.platform.planning.searches import SearchPlan, plan_searches
from skewtune.platform.planning.spaces import plan_spaces
from skewtune.searchers.experience import SearchArchive
from skewtune.storage.records import BASELINE, NO_SEARCHER, SelectionKey
from skewtune.storage.spec import ModelSpec, StudySpec
from skewtune.trainables import auto, registry
from skewtune.trainables.baseline import BASELINE_TRAINABLES

CHECKSUM_ROWS = 2000
DEFAULT_STEPS = PipelineSteps(HeldOutEvaluator(RefitEnsembler()))


class Priority(IntEnum):
    """Under a time budget, selections of low priority start last and have a limited share."""

    NORMAL = 0
    LOW = 1


@dataclass(frozen=True)
class SelectionPlan:
    key: SelectionKey
    splitter: Splitter
    searches: tuple[SearchPlan, ...]
    inner_fold_count: int
    n_classes: int
    goal: Goal
    schema: dict[str, Any] | None = None  # given if its model is to be saved
    projects_embedding: bool = False
    # `resolve_steps` sets these two.
    steps: PipelineSteps = DEFAULT_STEPS
    priority: Priority = Priority.NORMAL


def plan_selections(
    spec: StudySpec, loaded: LoadedDataset, archive: SearchArchive, fingerprint: list[int]
) -> list[SelectionPlan]:
    dataset = loaded.dataset
    goal = resolve_goal(spec, loaded.description)
    named = [resolve_protocol(name, dataset, spec) for name in spec.protocol]
    plans: list[SelectionPlan] = []
    for protocol in dict.fromkeys(named):
        planner = _Planner(spec, loaded, goal, protocol, archive, fingerprint)
        plans += planner.plan_models(is_leading=protocol == named[0])
        if spec.baseline:
            plans += planner.plan_baselines()
    return plans


class _Planner:
    """Plans one dataset's selections under one protocol."""

    def __init__(
        self,
        spec: StudySpec,
        loaded: LoadedDataset,
        goal: Goal,
        protocol: Protocol,
        archive: SearchArchive,
        fingerprint: list[int],
    ) -> None:
        self._spec, self._load_dataset, self._protocol = spec, loaded, protocol
        self._dataset, self._archive = loaded.dataset, archive
        self._goal, self._fingerprint = goal, fingerprint
        self._test_folds = protocol.list_test_folds(self._dataset)
        self._training_rows: dict[Splitter, _TrainingRows] = {}

    def plan_models(self, is_leading: bool) -> Iterator[SelectionPlan]:
        """The first seed of the first protocol saves the models, and projects one embedding."""
        spec = self._spec
        needs_projection = is_leading and spec.explain and not spec.tabulate
        schema = self._load_dataset.schema.model_dump(mode="json")
        for model, searcher in product(spec.models, spec.searchers):
            family_spaces = plan_spaces(spec, model, searcher, self._dataset)
            protocol = replace(self._protocol, bagged=self._uses_bagging(model))
            if model.name == registry.AUTO and len(self._dataset.y) >= auto.MEDIUM_TABLE_ROWS:
                protocol = replace(protocol, fold_factor=spec.fold_factor)
            n_folds, shape = self._count_inner_folds(protocol), self._dataset.shape
            searches = plan_searches(spec, model, searcher, family_spaces, n_folds, shape)
            if self._has_nothing_to_choose(searches):
                searches = [replace(searches[0], trials=0)]
            for seed in spec.seeds:
                delivers = spec.deliver and is_leading and seed == spec.seeds[0]
                for fold in self._list_folds(delivers):
                    plan = self._plan_selection(
                        model.title, searcher.title, protocol, seed, fold, searches
                    )
                    projects = needs_projection and searches[0].trainable.embeds
                    saved_schema = schema if delivers else None
                    yield replace(plan, schema=saved_schema, projects_embedding=projects)
                    delivers, needs_projection = False, needs_projection and not projects

    def plan_baselines(self) -> Iterator[SelectionPlan]:
        spec = self._spec
        for name in (BASELINE,) if spec.baseline == "forest" else BASELINE_TRAINABLES:
            trainable = BASELINE_TRAINABLES[name]
            space = trainable.space("default", self._dataset)
            untuned = SearchPlan(name, trainable, space, spec.searchers[0], 0, 0, 1, 1)
            for seed, fold in product(spec.seeds, self._test_folds):
                yield self._plan_selection(name, NO_SEARCHER, self._protocol, seed, fold, [untuned])

    def _uses_bagging(self, model: ModelSpec) -> bool:
        """The presets "paper" and "tau" refit each config once, without bagging."""
        spec = self._spec
        can = model.name == registry.AUTO or registry.find_trainable(model.name).bags
        if isinstance(self._protocol, PaperSCL):  # it saves the model whose score it reports
            return spec.bagging and can
        is_default_training = (model.preset or spec.preset) not in ("paper", "tau")
        is_requested = spec.bagging and spec.ensemble and not self._goal.takes_raw_scores
        return (
            is_default_training and is_requested and can and self._protocol.can_bag(self._dataset)
        )

    def _count_inner_folds(self, protocol: Protocol) -> int:
        return len(self._dataset.splits) or protocol.count_inner_folds(self._dataset.y)

    def _list_folds(self, delivers: bool) -> list[str]:
        if not delivers:
            return self._test_folds
        # The delivered model comes first, so that a tight time budget still leaves one.
        first = self._protocol.get_export_fold(self._dataset)
        return [first, *(fold for fold in self._test_folds if fold != first)]

    def _has_nothing_to_choose(self, searches: list[SearchPlan]) -> bool:
        """Whether there is one config and no calibration, so that inner folds are not needed."""
        has_one_config = len(searches) == 1 and not spaces.get_searched(searches[0].space)
        return has_one_config and self._goal.takes_raw_scores and not self._protocol.selects_on_test

    def _plan_selection(
        self,
        model: str,
        searcher: str,
        protocol: Protocol,
        seed: int,
        fold: str,
        searches: list[SearchPlan],
    ) -> SelectionPlan:
        dataset, splitter = self._dataset, Splitter(protocol, seed, fold)
        if self._spec.tabulate:
            splitter = Splitter(protocol, 0, fold, training_seed=seed)
        if splitter not in self._training_rows:
            self._training_rows[splitter] = _TrainingRows.from_dataset(
                dataset, splitter.split_outer(dataset)[0]
            )
            constraints = dataset.times, dataset.folds, self._protocol.apply_groups(dataset).groups
            if any(constraint is not None for constraint in constraints):
                splitter.split_inner(dataset)  # raises now if the splits are impossible
        checksum, n_rows, n_rare = self._training_rows[splitter]
        with_experience = [
            s.with_experience(self._archive, self._fingerprint, n_rows, n_rare) for s in searches
        ]
        with_seed = tuple(search.with_seed(seed, checksum) for search in with_experience)
        key = SelectionKey(dataset.name, model, searcher, self._protocol.name, seed, fold)
        n_folds, n_classes = self._count_inner_folds(protocol), len(dataset.classes)
        return SelectionPlan(key, splitter, with_seed, n_folds, n_classes, self._goal)


class _TrainingRows(NamedTuple):
    """What a searcher knows of a table. It depends on neither test rows nor the file name."""

    checksum: int
    n_rows: int
    n_rare: int

    @classmethod
    def from_dataset(cls, dataset: Dataset, rows: np.ndarray) -> "_TrainingRows":
        sample, y = rows[:: len(rows) // CHECKSUM_ROWS + 1], dataset.y[rows]
        # Parsers differ in a number's last bit.
        values = np.nan_to_num(dataset.x[sample]).clip(-1e30, 1e30).astype(np.float32)
        return cls(
            zlib.crc32(values.tobytes(), zlib.crc32(y.tobytes())), len(y), count_rarest_class(y)
        )
