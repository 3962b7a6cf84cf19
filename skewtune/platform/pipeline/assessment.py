"""Test metrics of a fitted model, and their bootstrap standard deviations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from skewtune.data import clusters
from skewtune.data.dataset import Dataset
from skewtune.metrics import WeightedLabels, compute_confusion
from skewtune.models.inference.decision import Decision
from skewtune.models.inference.goal import Goal
from skewtune.storage.records import SelectionResult

RESAMPLE_COUNT = 40


def add_test_metrics(
    result: SelectionResult,
    folds: Sequence[WeightedLabels],
    scores: np.ndarray,
    decision: Decision,
    goal: Goal,
) -> SelectionResult:
    """`scores` has the model's scores for the test folds' rows, in their order."""
    truth, probabilities = WeightedLabels.concatenate(folds), decision.calibrate(scores)
    predicted = decision.predict_labels(probabilities)
    arrays = {
        "y": truth.y,
        "probabilities": probabilities,
        "uncalibrated": scores.astype(np.float32),
        "predicted": predicted,
    }
    if truth.weights is not None:
        arrays["weights"] = truth.weights
    indices = np.split(np.arange(len(truth)), np.cumsum([len(fold) for fold in folds])[:-1])
    return replace(
        result,
        test=[
            _replace_non_finite(_compute_metrics(arrays, fold_indices, goal))
            for fold_indices in indices
        ],
        confusion=compute_confusion(truth.y, predicted, scores.shape[1], truth.weights).tolist(),
        arrays=arrays,
    )


def compute_bootstrap_sd(arrays: Mapping[str, np.ndarray], goal: Goal) -> dict[str, float | None]:
    """Return each metric's standard deviation, for a protocol that has one test split."""
    rng = np.random.default_rng(0)
    resamples = [
        _compute_metrics(arrays, _resample(arrays, rng), goal) for _ in range(RESAMPLE_COUNT)
    ]
    spreads = {}
    for name in resamples[0]:
        values = [one[name] for one in resamples if math.isfinite(one[name])]
        spreads[name] = float(np.std(values, ddof=1)) if len(values) > 1 else math.nan
    return _replace_non_finite(spreads)


def assign_clusters(dataset: Dataset, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The array "clusters" for test rows that are not independent: their group or their period."""
    codes = clusters.assign_clusters(
        clusters.select_rows(dataset.groups, rows), clusters.select_rows(dataset.times, rows)
    )
    return {} if codes is None else {"clusters": codes}


def _resample(arrays: Mapping[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Row indices: whole clusters if there are any, and otherwise rows within each class."""
    if "clusters" in arrays:
        return clusters.resample_clusters(arrays["clusters"], rng)
    y = arrays["y"]
    by_class = [np.flatnonzero(y == label) for label in np.unique(y)]
    return np.concatenate([rng.choice(members, len(members)) for members in by_class])


def _compute_metrics(
    arrays: Mapping[str, np.ndarray], indices: np.ndarray, goal: Goal
) -> dict[str, float]:
    truth = WeightedLabels(arrays["y"], arrays.get("weights"))[indices]
    return goal.compute_metrics(
        truth, arrays["probabilities"][indices], arrays["predicted"][indices]
    )


def _replace_non_finite(values: dict[str, float]) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in values.items()}
