"""Loads a method's predictions for test rows from the study database."""

from dataclasses import dataclass

import numpy as np

from skewtune.data.clusters import Clusters, select_rows
from skewtune.metrics import WeightedLabels
from skewtune.results.methods import Method, SelectionRecord
from skewtune.storage.database import StudyDatabase


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Labelled rows that the model was not fitted on, such as the test folds of one seed."""

    truth: WeightedLabels
    probabilities: np.ndarray  # (n_rows, n_classes)
    predicted: np.ndarray
    clusters: Clusters = None

    @classmethod
    def from_method(cls, method: Method, database: StudyDatabase) -> "HeldOutPredictions | None":
        """Use the first seed with predictions, since further seeds test the same rows again."""
        ended = [entry for entry in method.tested if entry.result and entry.result.test]
        first_seed = [entry for entry in ended if entry.key.seed == ended[0].key.seed]
        return cls._load(first_seed, database)

    @classmethod
    def pool_seeds(cls, method: Method, database: StudyDatabase) -> "HeldOutPredictions | None":
        """The rows behind the method's operating point. They repeat, so they give no interval."""
        ended = [entry for entry in method.tested if entry.result and entry.result.test]
        return cls._load(ended, database)

    @classmethod
    def _load(
        cls, selections: list[SelectionRecord], database: StudyDatabase
    ) -> "HeldOutPredictions | None":
        stored = [database.get_arrays(entry.id) for entry in selections]
        if not (folds := [arrays for arrays in stored if "y" in arrays]):
            return None
        return cls(
            WeightedLabels.concatenate(
                [WeightedLabels(fold["y"], fold.get("weights")) for fold in folds]
            ),
            np.vstack([fold["probabilities"] for fold in folds]),
            np.hstack([fold["predicted"] for fold in folds]),
            _concatenate_clusters(folds),
        )

    def __getitem__(self, rows: np.ndarray) -> "HeldOutPredictions":
        return HeldOutPredictions(
            self.truth[rows],
            self.probabilities[rows],
            self.predicted[rows],
            select_rows(self.clusters, rows),
        )

    def to_one_vs_rest(self, label: int) -> "BinaryPredictions":
        truth = WeightedLabels((self.truth.y == label).astype(int), self.truth.weights)
        return BinaryPredictions(
            truth,
            self.probabilities[:, label],
            (self.predicted == label).astype(int),
            self.clusters,
        )


@dataclass(frozen=True, eq=False)
class BinaryPredictions:
    """Predictions for one class, which is 1 where all the others are 0."""

    truth: WeightedLabels
    probability: np.ndarray
    flagged: np.ndarray
    clusters: Clusters = None

    def __getitem__(self, rows: np.ndarray) -> "BinaryPredictions":
        return BinaryPredictions(
            self.truth[rows],
            self.probability[rows],
            self.flagged[rows],
            select_rows(self.clusters, rows),
        )

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.truth)) if self.truth.weights is None else self.truth.weights

    @property
    def has_both_labels(self) -> bool:
        return 0 < self.truth.y.sum() < len(self.truth)


def _concatenate_clusters(folds: list[dict[str, np.ndarray]]) -> Clusters:
    """Each fold numbers its own clusters from 0."""
    if not any("clusters" in fold for fold in folds):
        return None
    parts, offset = [], 0
    for fold in folds:
        parts.append(offset + fold.get("clusters", np.zeros(len(fold["y"]), int)))
        offset = parts[-1].max() + 1
    return np.concatenate(parts)
