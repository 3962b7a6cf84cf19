"""One selection's rows, and the ensemble that is built from its best trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skewtune.data.dataset import Dataset
from skewtune.data.encoding import Encoder
from skewtune.metrics import WeightedLabels
from skewtune.models.inference.decision import Decision
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.goal import Goal
from skewtune.platform.pipeline.context import get_weighted_labels
from skewtune.platform.pipeline.ensemble_plan import EnsemblePlan
from skewtune.platform.pipeline.fitting import ComponentFit
from skewtune.platform.pipeline.protocols import Splitter


@dataclass(frozen=True)
class SelectionRows:
    dataset: Dataset
    train: np.ndarray
    test: np.ndarray
    validation: list[np.ndarray]  # the held-out rows of each inner fold

    @classmethod
    def from_splitter(cls, dataset: Dataset, splitter: Splitter) -> "SelectionRows":
        validation = [held_out for _, held_out in splitter.split_inner(dataset)]
        return cls(dataset, *splitter.split_outer(dataset), validation)

    @cached_property
    def validation_labels(self) -> list[WeightedLabels]:
        return [get_weighted_labels(self.dataset, rows) for rows in self.validation]

    @property
    def train_x(self) -> np.ndarray:
        return self.dataset.x[self.train]

    @property
    def train_y(self) -> np.ndarray:
        return self.dataset.y[self.train]


@dataclass(frozen=True)
class SelectionEnsemble:
    rows: SelectionRows
    goal: Goal
    plan: EnsemblePlan
    component_fits: Sequence[ComponentFit]  # empty if no step needs the fitted model

    def build_model(self, decision: Decision) -> TunedModel:
        pairs = zip(self.plan.weighted_components, self.component_fits, strict=True)
        components = [
            replace(component, members=list(fit.iterate_averages()), takes_columns=True)
            for (_, component), fit in pairs
        ]
        return TunedModel(self._encoder, components, decision)

    @cached_property
    def _encoder(self) -> Encoder:
        dataset = self.rows.dataset
        return Encoder.fit(self.rows.train_x, dataset.categorical, dataset.is_word)
