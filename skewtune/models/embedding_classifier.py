"""The scikit-learn base class of `SCLClassifier` and `DFSVMClassifier`."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skewtune.models.members import TrainingSet


@dataclass(eq=False, repr=False, kw_only=True)
class EmbeddingClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    device: str = "cpu"
    random_state: int | np.random.RandomState | None = None

    @abstractmethod
    def _fit(self, data: TrainingSet) -> Any:
        """Return a fitted model that has `embed` and `predict_proba`."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on `X`, a numeric (n_rows, n_columns) array without missing values, and `y`."""
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y must have at least 2 classes; got 1 class, {self.classes_[0]}")
        seed = int(check_random_state(self.random_state).randint(2**31))
        self.model_ = self._fit(TrainingSet(x, codes, len(self.classes_), seed))
        self._n_features_out = self.model_.embed(x[:1]).shape[1]
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return (n_rows, n_classes) scores. Rebalanced training overstates a rare class."""
        x = self._validate_rows(X)
        return self.model_.predict_proba(x)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's most probable label."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return each row's embedding."""
        x = self._validate_rows(X)
        return self.model_.embed(x)

    def _validate_rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)
