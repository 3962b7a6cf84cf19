"""A model's metrics on labelled rows, with their 95% intervals."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from skewtune.data.clusters import resample_clusters
from skewtune.models.inference.goal import Goal
from skewtune.results.evaluation.result import Interval, SampleMetrics
from skewtune.results.predictions import BinaryPredictions, HeldOutPredictions
from skewtune.results.sampling_error import compute_small_sample_factor, estimate_share
from skewtune.results.statistics import ALPHA

# The lowest and highest of 39 resamples are a 95% interval, and more make it steadier.
MIN_RESAMPLES, MAX_RESAMPLES, RESAMPLED_SCORES = 39, 399, 8_000_000
# With fewer rows of the rare class, a recall is uncertain by 20 points or more.
FEW_ROWS = 20
# A bootstrap of fewer clusters has too few distinct samples to reach the 95% level.
MIN_CLUSTERS = 5

type Metrics = dict[str, float]


def compute_sample_metrics(
    rows: HeldOutPredictions,
    classes: tuple[str, ...],
    goal: Goal,
    positive: int | None,
    *,
    resamples_all: bool,
) -> SampleMetrics:
    """`resamples_all` bootstraps the secondary metrics too."""

    def compute_all(sample: HeldOutPredictions) -> Metrics:
        return goal.compute_metrics(sample.truth, sample.probabilities, sample.predicted)

    def compute_objective(sample: HeldOutPredictions) -> Metrics:
        return {
            goal.metric: goal.evaluate_metric(sample.truth, sample.probabilities, sample.predicted)
        }

    counts = np.bincount(rows.truth.y, minlength=len(classes))
    class_counts = dict(zip(classes, counts.tolist(), strict=True))
    if not len(rows.truth):
        return SampleMetrics(class_counts)
    metrics, is_minority = compute_all(rows), _find_minority_rows(rows.truth.y, positive)
    intervals = _compute_bootstrap_intervals(
        rows, is_minority, compute_all if resamples_all else compute_objective
    )
    if positive is not None:
        intervals |= _compute_share_intervals(rows.to_one_vs_rest(positive))
    defined = {name: value for name, value in metrics.items() if math.isfinite(value)}
    totals = np.bincount(rows.truth.y, rows.truth.weights, minlength=len(classes))
    return SampleMetrics(
        classes=class_counts,
        actual=dict(zip(classes, (totals / totals.sum()).tolist(), strict=True)),
        test={name: defined.get(name) for name in metrics},
        test_interval={name: intervals.get(name) for name in defined},
        small=bool(is_minority.sum() < FEW_ROWS),
    )


def _compute_share_intervals(rows: BinaryPredictions) -> dict[str, Interval]:
    """Wilson intervals, since a bootstrap interval of 5 in 5 has zero width."""
    positives, flagged = rows[rows.truth.y == 1], rows[rows.flagged == 1]
    return {
        "recall": estimate_share(positives.flagged, positives.truth.weights, positives.clusters)[1],
        "precision": estimate_share(flagged.truth.y, flagged.truth.weights, flagged.clusters)[1],
        "flagged": estimate_share(rows.flagged, rows.truth.weights, rows.clusters)[1],
    }


def _compute_bootstrap_intervals(
    rows: HeldOutPredictions,
    is_minority: np.ndarray,
    measure: Callable[[HeldOutPredictions], Metrics],
) -> dict[str, Interval]:
    rng, (row_count, n_classes) = np.random.default_rng(0), rows.probabilities.shape
    tail = ALPHA / 2
    if rows.clusters is not None:
        # Only the clusters that have a row of the rarest class inform most metrics.
        cluster_count = len(np.unique(rows.clusters[is_minority]))
        if cluster_count < MIN_CLUSTERS:
            return {}
        normal = NormalDist()
        tail = normal.cdf(normal.inv_cdf(tail) * compute_small_sample_factor(cluster_count))

    # Ranking metrics are faster on rows that are sorted by score.
    order = np.argsort(rows.probabilities[:, -1], kind="stable")

    def resample_rows() -> np.ndarray:
        if rows.clusters is None:
            drawn = rng.integers(0, row_count, (row_count,))
        else:
            drawn = resample_clusters(rows.clusters, rng)
        return order.repeat(np.bincount(drawn, minlength=row_count)[order])

    # ROC AUC takes every pair of classes, and each pair has a cost however few its rows are.
    cost = (row_count + 2000) * n_classes * (n_classes - 1)
    resample_count = np.clip(RESAMPLED_SCORES // cost, MIN_RESAMPLES, MAX_RESAMPLES)
    resamples = [measure(rows[resample_rows()]) for _ in range(resample_count)]
    return {
        name: _compute_percentile_interval(
            np.array([resample[name] for resample in resamples]), tail
        )
        for name in resamples[0]
    }


def _compute_percentile_interval(values: np.ndarray, tail: float) -> Interval:
    """None if all resamples are equal, which means too few rows, not certainty."""
    values = values[np.isfinite(values)]
    if not len(values):
        return None
    low, high = np.quantile(values, [tail, 1 - tail], method="weibull").tolist()
    return None if math.isclose(low, high) else [low, high]


def _find_minority_rows(y: np.ndarray, positive: int | None) -> np.ndarray:
    """The fewer of the positive and the negative rows, or the rarest present class's rows."""
    if positive is not None:
        return min(y == positive, y != positive, key=np.count_nonzero)
    labels, counts = np.unique(y, return_counts=True)
    return (y == labels[counts.argmin()]) & (len(labels) > 1)
