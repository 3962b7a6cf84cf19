"""The base class of predictors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from skewtune.models.network import softmax


@dataclass(frozen=True)
class Predictor(ABC):
    """Predicts like the estimator that it was converted from, with scikit-learn's method names.

    It has `predict_proba`, `decision_function` of shape (n_rows, n_margins), or both.
    """

    classes: np.ndarray  # the class indices that occur in the training rows

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    @property
    def n_margins(self) -> int:
        """Two classes share one margin, which is positive for the second."""
        return 1 if len(self.classes) == 2 else len(self.classes)

    @abstractmethod
    def check(self) -> None:
        """Raise `ValueError` if the fields are inconsistent."""


def convert_log_odds(margins: np.ndarray) -> np.ndarray:
    """Return probabilities from one logit per class, or from one column of binary log-odds."""
    if margins.shape[1] == 1:
        margins = np.hstack([np.zeros_like(margins), margins])
    return softmax(margins)
