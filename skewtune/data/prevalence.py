"""Corrects for a prevalence of the positive class that differs from the training table's."""

import numpy as np

from skewtune.data.dataset import Dataset
from skewtune.errors import InputError
from skewtune.metrics import compute_effective_size

# Both are required, since a large table makes any difference significant.
MIN_Z_SCORE, MIN_RATIO = 3.0, 1.2


def compute_prevalence_weights(
    dataset: Dataset, prevalence: float, positive: str | None
) -> np.ndarray:
    """Return factors that undo down-sampling of the other classes. Test rows get 1."""
    if positive is None:
        raise InputError(
            f"--prevalence needs two classes, or --positive to name its class; {dataset.name} has "
            f"{len(dataset.classes)}"
        )
    is_training = np.arange(len(dataset.y)) < len(dataset.y) - dataset.n_test
    is_positive = dataset.y == dataset.classes.index(positive)
    rate, _ = _measure_rate(dataset, is_positive, is_training)
    odds_ratio = rate / (1 - rate) * (1 - prevalence) / prevalence
    return np.where(is_training & ~is_positive, odds_ratio, 1.0)


def describe_prevalence(
    dataset: Dataset, prevalence: float | None, positive: str | None
) -> list[str]:
    """Return notes on `prevalence`, and on a test file with an unexpected positive rate."""
    if positive is None or not (prevalence or dataset.n_test):
        return []
    is_training = np.arange(len(dataset.y)) < len(dataset.y) - dataset.n_test
    is_positive = dataset.y == dataset.classes.index(positive)
    rate, row_count = _measure_rate(dataset, is_positive, is_training)
    notes = []
    if prevalence:
        notes.append(
            f"{rate:.1%} of the training rows are {positive!r}. Probabilities, the threshold and "
            f"the metrics are corrected to a prevalence of {prevalence:.2%}."
        )
        rate, row_count = prevalence, np.inf
    if dataset.n_test:
        test_rate, test_count = _measure_rate(dataset, is_positive, ~is_training)
        variance = rate * (1 - rate) * (1 / row_count + 1 / test_count)
        if is_rate_different(test_rate, rate, variance):
            source = "--prevalence says" if prevalence else "the training rows have"
            notes.append(
                f"{test_rate:.1%} of the test file's rows are {positive!r}, but {source} "
                f"{rate:.1%}, so the probabilities will be biased. If the training table was "
                "resampled, state the true rate with --prevalence."
            )
    return notes


def is_rate_different(observed: float, expected: float, variance: float) -> bool:
    """Return whether the difference is both statistically significant and large."""
    is_large = max(observed, expected) >= MIN_RATIO * min(observed, expected)
    return bool(is_large and abs(observed - expected) > MIN_Z_SCORE * np.sqrt(variance))


def _measure_rate(
    dataset: Dataset, is_positive: np.ndarray, rows: np.ndarray
) -> tuple[float, float]:
    """Return the weighted share of positives among `rows`, and their effective sample size."""
    weights = np.ones(rows.sum()) if dataset.weights is None else dataset.weights[rows]
    return float(np.average(is_positive[rows], weights=weights)), compute_effective_size(weights)
