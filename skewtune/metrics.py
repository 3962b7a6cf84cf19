"""The classification metrics. Each is NaN where it is undefined for the rows.

`y` and `predicted` are class indices, and `scores` is (n_rows, n_classes). With two classes the
second is the positive one. With more, a metric is the mean over the classes that have rows.
A row of weight 2 counts as two rows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Weights = np.ndarray | None  # one for each row, or None for equal weights


@dataclass(frozen=True, eq=False)
class WeightedLabels:
    """Class indices, with their sample weights."""

    y: np.ndarray
    weights: Weights = None

    @classmethod
    def concatenate(cls, parts: Sequence["WeightedLabels"]) -> "WeightedLabels":
        weights = [part.weights for part in parts if part.weights is not None]
        y = np.concatenate([part.y for part in parts])
        return cls(y, np.concatenate(weights) if weights else None)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> "WeightedLabels":
        return WeightedLabels(self.y[rows], None if self.weights is None else self.weights[rows])

    def split(self, sizes: Sequence[int]) -> list["WeightedLabels"]:
        ends = np.cumsum(sizes)
        return [self[end - size : end] for size, end in zip(sizes, ends, strict=True)]


def compute_typical_weight(weights: np.ndarray) -> float:
    """Return the mean weight of rows that are sampled in proportion to their weights."""
    return float(np.square(weights).sum() / weights.sum())


def compute_effective_size(weights: np.ndarray) -> float:
    """Return the effective sample size (Kish 1965), which is invariant to the weights' scale."""
    return float(weights.sum() / compute_typical_weight(weights)) if weights.any() else 0.0


class _SortedScores:
    """Scores in ascending order, with their weights."""

    def __init__(self, scores: np.ndarray, weights: Weights) -> None:
        if weights is None:
            self.scores, self.weights = np.sort(scores), np.ones(len(scores), np.int64)
        else:
            order = np.argsort(scores)
            order = order[weights[order] > 0]
            self.scores, self.weights = scores[order], weights[order]
        self._cumulative = np.append(0, np.cumsum(self.weights))
        self.total = self._cumulative[-1]

    @classmethod
    def from_class(cls, labels: WeightedLabels, scores: np.ndarray, label: int) -> "_SortedScores":
        rows = labels.y == label
        return cls(scores[rows], labels[rows].weights)

    def sum_weights_below(
        self, thresholds: np.ndarray, side: Literal["left", "right"] = "left"
    ) -> np.ndarray:
        return self._cumulative[self.scores.searchsorted(thresholds, side)]


def roc_auc(y: np.ndarray, scores: np.ndarray, weights: Weights = None) -> float:
    """With several classes, Hand and Till's MAUC: the mean over every pair of them."""
    totals = np.bincount(y, weights)
    present = np.flatnonzero(totals).tolist()
    if len(present) < 2:
        return math.nan
    labels, values = WeightedLabels(y, weights), []
    for label in [1] if scores.shape[1] == 2 else present:
        column = scores[:, label]
        positives = _SortedScores.from_class(labels, column, label)
        # For each row, the positives above it and half of those tied with it, doubled.
        doubled_above = 2 * positives.total - positives.sum_weights_below(column)
        doubled_above -= positives.sum_weights_below(column, "right")
        doubled_wins = np.bincount(y, doubled_above if weights is None else doubled_above * weights)
        others = [other for other in present if other != label]
        values += (doubled_wins[others] / (2 * positives.total * totals[others])).tolist()
    return _mean_or_nan(values)


def average_precision(y: np.ndarray, scores: np.ndarray, weights: Weights = None) -> float:
    labels, values = WeightedLabels(y, weights), []
    for label in [1] if scores.shape[1] == 2 else range(scores.shape[1]):
        all_rows = _SortedScores(scores[:, label], weights)
        positives = _SortedScores.from_class(labels, scores[:, label], label)
        if 0 < len(positives.scores) < len(all_rows.scores):
            true_positives = positives.total - positives.sum_weights_below(positives.scores)
            flagged = all_rows.total - all_rows.sum_weights_below(positives.scores)
            values.append((positives.weights * (true_positives / flagged)).sum() / positives.total)
    return _mean_or_nan(values)


def brier(y: np.ndarray, probabilities: np.ndarray, weights: Weights = None) -> float:
    """The mean squared error of probabilities."""
    errors = (probabilities - np.eye(probabilities.shape[1])[y]) ** 2
    row_errors = errors[:, 1] if probabilities.shape[1] == 2 else errors.sum(1)
    return float(np.average(row_errors, weights=weights))


def log_loss(y: np.ndarray, probabilities: np.ndarray, weights: Weights = None) -> float:
    true_class_probabilities = probabilities[np.arange(len(y)), y].clip(min=np.finfo(float).eps)
    return float(np.average(-np.log(true_class_probabilities), weights=weights))


def _mean_or_nan(values: list[float]) -> float:
    return float(sum(values) / len(values)) if values else math.nan


def compute_confusion(
    y: np.ndarray, predicted: np.ndarray, n_classes: int, weights: Weights = None
) -> np.ndarray:
    """Return the confusion matrix, with true classes as rows and predicted ones as columns."""
    flat_counts = np.bincount(y * n_classes + predicted, weights, minlength=n_classes**2)
    return flat_counts.reshape(n_classes, -1)


class ConfusionCounts:
    """Statistics of a batch of confusion matrices of shape (..., n_classes, n_classes)."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.true_positives = np.diagonal(matrix, axis1=-2, axis2=-1).astype(float)
        self.actual, self.predicted = matrix.sum(-1, dtype=float), matrix.sum(-2, dtype=float)
        self.total = self.actual.sum(-1)
        self.binary = matrix.shape[-1] == 2
        self.recall = _divide_or_zero(self.true_positives, self.actual)
        self.precision = _divide_or_zero(self.true_positives, self.predicted)
        self.f1 = _divide_or_zero(2 * self.true_positives, self.actual + self.predicted)
        others = self.total[..., None] - self.actual
        self.specificity = _divide_or_zero(others - self.predicted + self.true_positives, others)

    def average_macro(self, values: np.ndarray) -> np.ndarray:
        present = self.actual > 0
        return self.require_two_classes((values * present).sum(-1) / present.sum(-1))

    def average_by_support(self, values: np.ndarray) -> np.ndarray:
        return (values * self.actual).sum(-1) / self.total

    def select_positive_class(self, values: np.ndarray) -> np.ndarray:
        return (
            self.require_two_classes(values[..., 1]) if self.binary else self.average_macro(values)
        )

    def require_two_classes(self, value: np.ndarray) -> np.ndarray:
        return np.where((self.actual > 0).sum(-1) > 1, value, math.nan)

    def g_mean(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.exp(self.average_macro(np.log(np.where(self.actual > 0, self.recall, 1))))

    def mcc(self) -> np.ndarray:
        covariance = self.true_positives.sum(-1) * self.total - (self.actual * self.predicted).sum(
            -1
        )
        variances = [self.total**2 - (side**2).sum(-1) for side in (self.actual, self.predicted)]
        return self.require_two_classes(
            _divide_or_zero(covariance, np.sqrt(variances[0] * variances[1]))
        )

    def compute_class_metrics(self, label: int) -> dict[str, float]:
        """Return the one-vs-rest metrics of a single matrix. Lift is precision over prevalence."""
        actual, total = float(self.actual[label]), float(self.total)
        precision = float(self.precision[label]) if 0 < actual < total else math.nan
        return {
            "recall": float(self.require_two_classes(self.recall[label])) if actual else math.nan,
            "precision": precision,
            "flagged": float(self.predicted[label]) / total,
            "lift": precision * total / actual if actual else math.nan,
        }


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


# These depend only on the order of the scores, so they need no calibration.
SCORE_METRICS: dict[str, Callable[..., float]] = {
    "roc_auc": roc_auc,
    "average_precision": average_precision,
    "paper_dfsvm_auc": roc_auc,
}
PROBABILITY_METRICS: dict[str, Callable[..., float]] = {"log_loss": log_loss, "brier": brier}
COUNT_METRICS: dict[str, Callable[[ConfusionCounts], np.ndarray]] = {
    "g_mean": ConfusionCounts.g_mean,
    "f1": lambda counts: counts.select_positive_class(counts.f1),
    "balanced_accuracy": lambda counts: counts.average_macro(counts.recall),
    "mcc": ConfusionCounts.mcc,
    "accuracy": lambda counts: counts.true_positives.sum(-1) / counts.total,
    "recall": lambda counts: counts.select_positive_class(counts.recall),
    "precision": lambda counts: counts.select_positive_class(counts.precision),
    # SCL-TPE weights classes by their rows, and takes its AUC from labels, not scores.
    "paper_scl_accuracy": lambda counts: counts.true_positives.sum(-1) / counts.total,
    "paper_scl_f_measure": lambda counts: counts.average_by_support(counts.f1),
    "paper_scl_g_mean": lambda counts: counts.average_by_support(
        np.sqrt(counts.recall * counts.specificity)
    ),
    "paper_scl_auc": lambda counts: counts.average_macro((counts.recall + counts.specificity) / 2),
    "paper_dfsvm_f_measure": lambda counts: counts.select_positive_class(counts.f1),
    "paper_dfsvm_g_mean": ConfusionCounts.g_mean,
}

STANDARD = ("roc_auc", "average_precision", "g_mean", "f1", "balanced_accuracy", "mcc", "accuracy")
PAPER_SCL = ("paper_scl_auc", "paper_scl_g_mean", "paper_scl_f_measure", "paper_scl_accuracy")
PAPER_DFSVM = ("paper_dfsvm_g_mean", "paper_dfsvm_f_measure", "paper_dfsvm_auc")
OBJECTIVES = (*STANDARD, *PAPER_SCL, *PAPER_DFSVM, *PROBABILITY_METRICS, "recall", "precision")
LOSS_SUFFIXES = ("loss", "error", "cost")


def is_minimized(name: str) -> bool:
    """`name` is a result key, whose suffix `make_result_key` derives from the direction."""
    is_named_as_loss = name.rpartition("_")[2] in LOSS_SUFFIXES and not name.startswith("neg_")
    return is_named_as_loss or name == "brier"


def apply_sign(name: str, value: float) -> float:
    """Convert a metric's value to a trial's score, for which higher is better, or back."""
    return -value if is_minimized(name) else value


def make_result_key(metric: str, mode: str | None = None) -> str:
    """Return the key of `metric` in results. For `module:function`, it is the function's name.

    `mode` is its measured direction, "max" or "min". A name that suggests the other gets a suffix.
    """
    _, colon, function = metric.rpartition(":")
    is_reserved = function in (*OBJECTIVES, "flagged", "lift")
    key = f"custom_{function}" if colon and is_reserved else function
    if mode == "min" and not is_minimized(key):
        return f"{key.removeprefix('neg_')}_loss"
    return f"{key}_score" if mode == "max" and is_minimized(key) else key


def is_paper_metric(name: str) -> bool:
    return name in PAPER_SCL or name in PAPER_DFSVM


def list_reported_metrics(objective: str) -> tuple[str, ...]:
    """Return the built-in metrics that a result reports with `objective`."""
    for family in (PAPER_SCL, PAPER_DFSVM):
        if objective in family:
            return family
    return (*STANDARD, "recall", "precision")


def compute_metric(
    name: str, y: np.ndarray, scores: np.ndarray, predicted: np.ndarray, weights: Weights = None
) -> float:
    if name in COUNT_METRICS:
        return float(
            COUNT_METRICS[name](
                ConfusionCounts(compute_confusion(y, predicted, scores.shape[1], weights))
            )
        )
    return (SCORE_METRICS | PROBABILITY_METRICS)[name](y, scores, weights)
