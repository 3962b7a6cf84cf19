"""Converts a model's scores to probabilities and labels. Fitted on out-of-fold predictions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skewtune.metrics import WeightedLabels, Weights, compute_typical_weight
from skewtune.models.inference import thresholds
from skewtune.models.inference.goal import Goal
from skewtune.models.network import softmax

# Forests give scores of exactly 0. Adding this keeps their logarithm finite and in order.
SCORE_FLOOR = 1e-3
# Positive, so that calibration preserves the ranking.
MIN_SLOPE = 1e-3


@dataclass(frozen=True)
class Calibrator:
    """softmax(slope · log scores + offsets). For two classes this is Platt scaling."""

    slope: float
    offsets: np.ndarray

    @classmethod
    def fit(cls, y: np.ndarray, scores: np.ndarray, weights: Weights = None) -> "Calibrator":
        from scipy.optimize import minimize

        n_classes = scores.shape[1]
        row_counts = _to_row_counts(y, weights)[:, None]
        counts = np.bincount(y, row_counts[:, 0], minlength=n_classes)
        # Platt's softened targets keep the slope finite when the classes are separable.
        smoothing = 1 / (counts + 2)
        targets = np.repeat(smoothing[:, None] / (n_classes - 1), n_classes, 1)
        np.fill_diagonal(targets, 1 - smoothing)
        targets, logs = row_counts * targets[y], np.log(scores + SCORE_FLOOR)

        def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            probabilities = softmax(parameters[0] * logs + parameters[1:])
            errors = row_counts * probabilities - targets
            gradient = np.append(np.vdot(errors, logs), errors.sum(0))
            return -np.vdot(targets, np.log(probabilities + 1e-300)), gradient

        totals = (scores if weights is None else row_counts * scores).sum(0)
        start = np.append(1.0, np.log(counts + 1) - np.log(totals + 1))
        bounds = [(MIN_SLOPE, None)] + [(None, None)] * n_classes
        best = minimize(compute_loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(float(best[0]), best[1:])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.slope * np.log(scores + SCORE_FLOOR) + self.offsets)


def _to_row_counts(y: np.ndarray, weights: Weights) -> np.ndarray:
    """Rescale `weights` to row counts: the class with the smallest typical weight gets 1."""
    if weights is None:
        return np.ones(len(y))
    present = np.flatnonzero(np.bincount(y, weights))
    return weights / min(compute_typical_weight(weights[y == label]) for label in present)


@dataclass(frozen=True)
class Decision:
    """Predicts the class with the largest product of probability and class weight.

    In a multiclass problem with a `threshold`, that alone decides whether a row is `positive`.
    """

    calibrator: Calibrator | None = None
    weights: np.ndarray | None = None
    positive: int | None = None  # the class of interest in a multiclass problem
    threshold: float | None = None  # for `positive`; a binary problem uses `weights[0]`
    goal: dict[str, Any] | None = None  # the goal that it was fitted for; informational

    @classmethod
    def fit(
        cls, y: np.ndarray, scores: np.ndarray, goal: Goal, weights: Weights = None
    ) -> "Decision":
        if goal.takes_raw_scores:
            return cls(positive=goal.positive)
        ground_truth, goal_record = (
            WeightedLabels(y, weights),
            goal.constraint or {"metric": goal.metric},
        )
        calibrator = Calibrator.fit(y, scores, weights)
        probabilities = calibrator(scores)
        if scores.shape[1] == 2:
            threshold = thresholds.fit_threshold(ground_truth, probabilities[:, 1], goal)
            return cls(calibrator, np.array([threshold, 1 - threshold]), goal=goal_record)
        class_weights = thresholds.fit_class_weights(ground_truth, probabilities, goal)
        decision = cls(calibrator, class_weights, goal.positive, goal=goal_record)
        if goal.positive is None or not goal.constraint:
            return decision
        threshold = thresholds.fit_threshold(
            *decision.to_one_vs_rest(ground_truth, probabilities), goal
        )
        return replace(decision, threshold=threshold)

    @property
    def positive_index(self) -> int:
        return 1 if self.positive is None else self.positive

    def with_threshold(self, threshold: float) -> "Decision":
        if self.positive is None:
            return replace(self, weights=np.array([threshold, 1 - threshold]))
        return replace(self, threshold=threshold)

    def calibrate(self, scores: np.ndarray) -> np.ndarray:
        return self.calibrator(scores) if self.calibrator else scores

    def predict_labels(self, probabilities: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return probabilities.argmax(1)
        weighted = probabilities * self.weights
        if self.threshold is not None:
            is_flagged = probabilities[:, self.positive] > self.threshold
            weighted[:, self.positive] = np.where(is_flagged, np.inf, -np.inf)
        return weighted.argmax(1)

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = {"calibrated": self.calibrator is not None}
        if self.weights is not None and len(self.weights) == 2:
            description["threshold"] = float(self.weights[0])
        elif self.weights is not None:
            description["class_weights"] = self.weights.tolist()
        optional = {"threshold": self.threshold, "goal": self.goal, "goal_class": self.positive}
        return description | {name: value for name, value in optional.items() if value is not None}

    def to_one_vs_rest(
        self, ground_truth: WeightedLabels, probabilities: np.ndarray
    ) -> tuple[WeightedLabels, np.ndarray]:
        """Return binary labels for `positive_index` against the rest, and its probability."""
        label = self.positive_index
        binary = WeightedLabels((ground_truth.y == label).astype(int), ground_truth.weights)
        return binary, probabilities[:, label]
