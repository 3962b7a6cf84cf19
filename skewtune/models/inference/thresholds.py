"""Fits the threshold or class weights that meet a goal, on calibrated probabilities."""

import numpy as np

from skewtune.metrics import (
    COUNT_METRICS,
    ConfusionCounts,
    WeightedLabels,
    apply_sign,
    compute_confusion,
    compute_typical_weight,
)
from skewtune.models.inference.goal import Goal

# Maps a study's metric to the metric that the threshold search maximizes. The other metrics have a
# closed-form optimum: with calibrated probabilities, equal class weighting is best for recall-based
# metrics, and varies less than a search over a few rare rows.
SEARCH_METRICS = {"average_precision": "f1", "f1": "f1", "mcc": "mcc"}
# A custom metric is called once per threshold, so the number of candidates is limited.
MAX_CUSTOM_THRESHOLDS = 40


def fit_class_weights(
    ground_truth: WeightedLabels, probabilities: np.ndarray, goal: Goal
) -> np.ndarray:
    """Return multiclass weights: the inverse of a power of each class's frequency."""
    n_classes = probabilities.shape[1]
    priors = np.average(probabilities, axis=0, weights=ground_truth.weights)

    def compute_score(power: float) -> float:
        predicted = (probabilities / priors**power).argmax(1)
        if goal.custom:
            return apply_sign(
                goal.metric, goal.evaluate_metric(ground_truth, probabilities, predicted)
            )
        counts = ConfusionCounts(
            compute_confusion(ground_truth.y, predicted, n_classes, ground_truth.weights)
        )
        return float(COUNT_METRICS[SEARCH_METRICS[goal.metric]](counts))

    if goal.metric in SEARCH_METRICS or (goal.custom and goal.custom.takes_labels):
        power = max((0.5, 0.25, 0.75, 0.0, 1.0), key=compute_score)
    else:
        power = 0.0 if goal.metric == "accuracy" else 1.0
    return priors**-power / (priors**-power).sum()


def fit_threshold(ground_truth: WeightedLabels, positive: np.ndarray, goal: Goal) -> float:
    """Return the threshold on `positive`, the probability of the class with binary label 1."""
    if goal.cost_ratio is not None:
        return 1 / (1 + goal.cost_ratio)
    if goal.min_recall is not None:
        return _fit_for_recall(ground_truth, positive, goal.min_recall)
    if goal.min_precision is not None:
        return _fit_for_precision(ground_truth, positive, goal.min_precision)
    if goal.top is not None:
        thresholds, counts = enumerate_thresholds(ground_truth, positive)
        return float(thresholds[np.abs(counts.predicted[:, 1] / counts.total - goal.top).argmin()])
    if goal.custom and goal.custom.takes_labels:
        return _fit_for_custom_metric(ground_truth, positive, goal)
    if metric := SEARCH_METRICS.get(goal.metric):
        thresholds, counts = enumerate_thresholds(ground_truth, positive)
        return float(thresholds[np.nan_to_num(COUNT_METRICS[metric](counts)).argmax()])
    return (
        0.5
        if goal.metric == "accuracy"
        else float(np.average(positive, weights=ground_truth.weights))
    )


def _fit_for_recall(ground_truth: WeightedLabels, positive: np.ndarray, recall: float) -> float:
    """Return an order statistic of the positives' scores that gives `recall` on new rows.

    A new positive falls below the k-th lowest of n with probability k / (n + 1). With row weights,
    the new row is assumed to have a typical weight.
    """
    is_positive = ground_truth.y == 1
    if not is_positive.any():
        return 0.0
    order = np.argsort(positive[is_positive])
    scores, weights = (
        positive[is_positive][order],
        _get_row_weights(ground_truth)[is_positive][order],
    )
    weights = weights / compute_typical_weight(weights)
    ranks = np.cumsum(weights) - weights + 1
    k = np.count_nonzero(ranks <= (1 - recall) * (weights.sum() + 1) + 1e-9)
    return float(scores[k - 1] * (1 - 1e-9)) if k else float(scores[0] / 2)


def _fit_for_precision(
    ground_truth: WeightedLabels, positive: np.ndarray, min_precision: float
) -> float:
    thresholds, counts = enumerate_thresholds(ground_truth, positive)
    # Add one false positive, because the best observed precision is biased upwards.
    negative_weight = compute_typical_weight(_get_row_weights(ground_truth)[ground_truth.y == 0])
    precision = counts.true_positives[:, 1] / (counts.predicted[:, 1] + negative_weight)
    feasible = np.flatnonzero(precision >= min_precision)
    best = (
        feasible[counts.true_positives[feasible, 1].argmax()]
        if len(feasible)
        else precision.argmax()
    )
    return float(thresholds[best])


def _fit_for_custom_metric(ground_truth: WeightedLabels, positive: np.ndarray, goal: Goal) -> float:
    """Search at evenly spaced recalls. Thresholds between positives only add false positives."""
    thresholds, counts = enumerate_thresholds(ground_truth, positive)
    recalls = np.linspace(0, 1, MAX_CUSTOM_THRESHOLDS) * counts.true_positives[-1, 1]
    thresholds = thresholds[np.unique(counts.true_positives[:, 1].searchsorted(recalls))]
    probabilities = np.column_stack([1 - positive, positive])
    values = [
        goal.evaluate_metric(ground_truth, probabilities, (positive > threshold).astype(int))
        for threshold in thresholds
    ]
    scores = [apply_sign(goal.metric, value) for value in values]
    return float(thresholds[np.nan_to_num(scores, nan=-np.inf).argmax()])


def enumerate_thresholds(
    ground_truth: WeightedLabels, positive: np.ndarray
) -> tuple[np.ndarray, ConfusionCounts]:
    """Return the midpoints of adjacent probabilities, descending, and their confusion counts."""
    order = np.argsort(-positive, kind="stable")
    ranked = np.append(positive[order], 0.0)
    last = np.flatnonzero(np.diff(ranked))  # of each run of equal probabilities
    y, weights = ground_truth.y[order], _get_row_weights(ground_truth)[order]
    true_positives, false_positives = np.cumsum(weights * y), np.cumsum(weights * (1 - y))
    matrices = np.stack(
        [
            false_positives[-1] - false_positives,
            false_positives,
            true_positives[-1] - true_positives,
            true_positives,
        ],
        1,
    )[last]
    return (ranked[last] + ranked[last + 1]) / 2, ConfusionCounts(matrices.reshape(-1, 2, 2))


def _get_row_weights(ground_truth: WeightedLabels) -> np.ndarray:
    return np.ones(len(ground_truth)) if ground_truth.weights is None else ground_truth.weights
