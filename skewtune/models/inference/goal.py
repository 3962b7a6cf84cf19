"""A study's goal: the metric that scores trials, and any constraint on the threshold."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from skewtune.metrics import (
    COUNT_METRICS,
    ConfusionCounts,
    WeightedLabels,
    compute_confusion,
    compute_metric,
    is_paper_metric,
    list_reported_metrics,
)


class MetricFunction(Protocol):
    """A user-defined metric."""

    @property
    def function(self) -> Any: ...

    @property
    def takes_labels(self) -> bool: ...

    def __call__(
        self, ground_truth: WeightedLabels, probabilities: np.ndarray, predicted: np.ndarray, /
    ) -> float: ...


@dataclass(frozen=True)
class Goal:
    metric: str = "roc_auc"
    min_recall: float | None = None
    min_precision: float | None = None
    cost_ratio: float | None = None  # the cost of a false negative over that of a false positive
    top: float | None = None  # the share of rows to flag
    positive: int | None = None  # the class of interest in a multiclass problem
    custom: MetricFunction | None = None  # implements `metric`, if that is not built in

    @property
    def constraint(self) -> dict[str, Any]:
        """The threshold constraint by option name. Empty if the threshold optimizes the metric."""
        options = {
            "min_recall": self.min_recall,
            "min_precision": self.min_precision,
            "cost_ratio": self.cost_ratio,
            "top": self.top,
        }
        return {name: value for name, value in options.items() if value is not None}

    @property
    def takes_raw_scores(self) -> bool:
        """Whether to skip calibration and threshold fitting, as the papers' metrics do."""
        return is_paper_metric(self.metric) and not self.constraint

    def evaluate_metric(
        self, ground_truth: WeightedLabels, probabilities: np.ndarray, predicted: np.ndarray
    ) -> float:
        """Return `metric` on these rows, or NaN if it is undefined for them."""
        if self.custom:
            has_two_classes = (
                np.count_nonzero(np.bincount(ground_truth.y, ground_truth.weights)) > 1
            )
            return (
                self.custom(ground_truth, probabilities, predicted) if has_two_classes else math.nan
            )
        if self.positive is not None and self.metric in ("recall", "precision"):
            matrix = compute_confusion(
                ground_truth.y, predicted, probabilities.shape[1], ground_truth.weights
            )
            return ConfusionCounts(matrix).compute_class_metrics(self.positive)[self.metric]
        return compute_metric(
            self.metric, ground_truth.y, probabilities, predicted, ground_truth.weights
        )

    def compute_metrics(
        self, ground_truth: WeightedLabels, probabilities: np.ndarray, predicted: np.ndarray
    ) -> dict[str, float]:
        """Return `metric` and every metric that is reported with it."""
        n_classes = probabilities.shape[1]
        y, weights = ground_truth.y, ground_truth.weights
        counts = ConfusionCounts(compute_confusion(y, predicted, n_classes, weights))
        values = {
            name: float(COUNT_METRICS[name](counts))
            if name in COUNT_METRICS
            else compute_metric(name, y, probabilities, predicted, weights)
            for name in (*list_reported_metrics(self.metric), "brier")
        }
        positive = 1 if n_classes == 2 else self.positive
        if positive is not None:
            values |= counts.compute_class_metrics(positive)
        if self.metric not in values:
            values[self.metric] = self.evaluate_metric(ground_truth, probabilities, predicted)
        return values
