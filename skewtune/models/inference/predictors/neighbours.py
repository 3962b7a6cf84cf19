"""k nearest neighbours: the training rows and the search parameters."""

from dataclasses import dataclass
from functools import cached_property, singledispatchmethod
from typing import Any, Literal, Self

import numpy as np

from skewtune.models.inference.checks import require, require_indices, require_numbers
from skewtune.models.inference.predictors.base import Predictor


@dataclass(frozen=True)
class Neighbours(Predictor):
    """Refitted after loading, through scikit-learn's public interface.

    Ties between equidistant rows are broken by the search algorithm. They are common in integer
    data, so another algorithm would change the predictions.
    """

    rows: np.ndarray  # (n_rows, d)
    labels: np.ndarray  # (n_rows,) indices into `classes`
    n_neighbours: int
    weights: Literal["uniform", "distance"]
    metric: str
    p: float | None
    metric_params: dict[str, Any] | None
    algorithm: Literal["brute", "kd_tree", "ball_tree"]
    leaf_size: int

    @classmethod
    def from_estimator(cls, knn: Any) -> Self | None:
        weights = knn.weights or "uniform"
        if not isinstance(weights, str) or not isinstance(knn.metric, str):
            return None  # a callable cannot be stored
        return cls(
            knn.classes_,
            rows=knn._fit_X,
            labels=knn._y,
            n_neighbours=knn.n_neighbors,
            weights="distance" if weights == "distance" else "uniform",
            metric=knn.metric,
            p=knn.p,
            metric_params=knn.metric_params,
            algorithm=knn._fit_method,
            leaf_size=knn.leaf_size,
        )

    def check(self) -> None:
        require_numbers("rows", self.rows, (None, None))
        require_indices("labels", self.labels, (len(self.rows),), below=len(self.classes))
        require(0 < self.n_neighbours <= len(self.rows), "there are fewer rows than neighbours")

    @singledispatchmethod
    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return self._classifier.predict_proba(x)

    @cached_property
    def _classifier(self) -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        classifier = KNeighborsClassifier(
            self.n_neighbours,
            weights=self.weights,
            metric=self.metric,
            p=self.p,
            metric_params=self.metric_params,
            algorithm=self.algorithm,
            leaf_size=self.leaf_size,
        )
        return classifier.fit(self.rows, self.labels)
