"""Adapts a fitted scikit-learn classifier to the `Scorer` protocol."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skewtune.data.preprocessing import Scaler
from skewtune.data.splits import undersample_majority
from skewtune.models.network import softmax

RECENTRING_ROWS = 400


@dataclass(frozen=True)
class FittedEstimator:
    estimator: Any  # or its `Predictor`, in a model that was loaded from a file
    n_classes: int
    scaler: Scaler | None = None
    thinned_by: np.ndarray | None = None  # each class's undersampling ratio
    margin_scale: np.ndarray | None = None  # (2, n_margins): the offsets and the divisors

    def recentre(self, x: np.ndarray, y: np.ndarray) -> Self:
        """Return a copy whose margins average 1 on each class's rows of `x`, and -1 on the rest.

        `x` is already scaled. A strongly regularized SVM ranks well, but its margins are small
        relative to an intercept that varies between fits. Without recentring, a calibrator fitted
        on the folds would assign all of the refitted model's rows to one class.
        """
        rows = undersample_majority(y, RECENTRING_ROWS, np.random.default_rng(0))
        margins = self._compute_margins(x[rows])
        is_class = y[rows, None] == self.estimator.classes_
        inside = margins.mean(0, where=is_class)
        outside = margins.mean(0, where=~is_class)
        half_distance = np.where(inside - outside > 1e-9, (inside - outside) / 2, 1)
        return replace(self, margin_scale=np.array([(inside + outside) / 2, half_distance]))

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        if self.scaler:
            x = self.scaler(x)
        if self.margin_scale is not None:
            midpoint, half_distance = self.margin_scale
            class_scores = softmax((self._compute_margins(x) - midpoint) / half_distance)
        elif hasattr(self.estimator, "predict_proba"):
            class_scores = self.estimator.predict_proba(x)
        else:
            class_scores = softmax(self._compute_margins(x))
        # A very small class may be absent from the training rows.
        scores = np.zeros_like(x, dtype=float, shape=(len(x), self.n_classes), order="C")
        scores[:, self.estimator.classes_] = class_scores
        if self.thinned_by is not None:
            scores *= self.thinned_by
            scores /= scores.sum(1, keepdims=True)
        return scores

    def _compute_margins(self, x: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_classes) margins. A binary margin m becomes the columns -m and m."""
        margins = self.estimator.decision_function(x)
        is_binary = margins.ndim == 1 or margins.shape[1] == 1
        return np.column_stack([-margins, margins]) if is_binary else margins
