"""A user's function, or a scikit-learn scorer, as a metric of stored predictions."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skewtune.errors import InputError, format_exception
from skewtune.metrics import WeightedLabels, is_minimized

Takes = Literal["labels", "probabilities", "model"]
N_TRIAL_ROWS_A_CLASS = 20


@dataclass(frozen=True, eq=False)
class CustomMetric:
    name: str
    function: Callable[..., Any]
    takes: Takes  # beside the true labels
    labels: np.ndarray  # what the function calls each class index
    takes_labels: bool = False  # so the threshold can be searched for it
    mode: Literal["max", "min"] = "max"  # as measured on a perfect and an always wrong model
    sign: int = 1  # makes its values run in the direction that `name` stands for

    @classmethod
    def from_function(
        cls, name: str, function: Any, labels: list[Any], weighted: bool
    ) -> "CustomMetric":
        """Raises `InputError` unless it works on synthetic rows."""
        # Metrics take 1 for the positive class, unless a scorer was told its label.
        if len(labels) == 2 and "pos_label=" not in repr(function):
            labels = [0, 1]
        metric = cls(name, function, _get_prediction_type(name, function), np.array(labels))
        y = np.arange(len(labels)).repeat(N_TRIAL_ROWS_A_CLASS)
        truth, wrong = (
            WeightedLabels(y, np.ones(len(y)) if weighted else None),
            (y + 1) % len(labels),
        )
        sure_of = 0.9 * np.eye(len(labels)) + 0.1 / len(labels)
        try:
            best, worst = metric(truth, sure_of[y], y), metric(truth, sure_of[wrong], wrong)
            with_wrong_labels = metric(truth, sure_of[y], wrong)
        except Exception as error:
            advice = "; with row weights it must take sample_weight" if weighted else ""
            raise InputError(
                f"the metric {name} failed: {format_exception(error)}{advice}"
            ) from error
        if not (best > worst or best < worst):
            raise InputError(
                f"the metric {name} gives {best:g} to a perfect model and {worst:g} to one that is "
                f"always wrong, so it has no direction. It is given the labels {labels}"
            )
        # A scorer negates a loss. Under a loss's name, it is shown with its own sign again.
        is_negated_loss = metric.takes == "model" and is_minimized(name) and worst < best <= 0
        return replace(
            metric,
            takes_labels=with_wrong_labels != best,
            mode="min" if best < worst or is_negated_loss else "max",
            sign=-1 if (best < worst) != is_minimized(name) else 1,
        )

    def __call__(
        self, truth: WeightedLabels, probabilities: np.ndarray, predicted: np.ndarray
    ) -> float:
        return self.sign * self._call_function(truth, probabilities, predicted)

    def _call_function(
        self, truth: WeightedLabels, probabilities: np.ndarray, predicted: np.ndarray
    ) -> float:
        y = self.labels[truth.y]
        weights = {} if truth.weights is None else {"sample_weight": truth.weights}
        order = np.argsort(self.labels)
        # The threshold search tries values at which, for example, precision is undefined.
        with warnings.catch_warnings(action="ignore"):
            if self.takes == "model":
                model = _Answers(
                    self.labels[order], probabilities[:, order], self.labels[predicted]
                )
                return float(self.function(model, None, y, **weights))
            if self.takes == "labels":
                return float(self.function(y, self.labels[predicted], **weights))
            given = probabilities[:, 1] if len(order) == 2 else probabilities[:, order]
            return float(self.function(y, given, **weights))


@dataclass(eq=False, repr=False)
class _Answers(ClassifierMixin, BaseEstimator):
    """Returns stored predictions to a scorer, in place of a fitted model."""

    classes_: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray

    def predict_proba(self, X: None) -> np.ndarray:
        return self.probabilities

    def predict(self, X: None) -> np.ndarray:
        return self.predicted


def _get_prediction_type(name: str, function: Any) -> Takes:
    """By the name of its second parameter, as in scikit-learn's `y_pred` and `y_score`."""
    try:
        second = list(inspect.signature(function).parameters)[1].lower()
    except (TypeError, ValueError, IndexError):
        raise InputError(f"the metric {name} should be a function of two arguments") from None
    if second == "x":
        return "model"
    if "prob" in second or "score" in second or second == "p":
        return "probabilities"
    if "pred" in second or "label" in second:
        return "labels"
    raise InputError(
        f"does the metric {name} take labels or probabilities? Call its second parameter y_pred "
        "or y_score, or wrap it in scikit-learn's make_scorer"
    )
