"""Operating points, ROC and precision-recall curves, and calibration bins."""

from dataclasses import dataclass

import numpy as np

from skewtune.metrics import ConfusionCounts, compute_confusion, compute_effective_size
from skewtune.models.inference.thresholds import enumerate_thresholds
from skewtune.results.predictions import BinaryPredictions
from skewtune.results.sampling_error import estimate_share

# The shares of rows to flag that a table of thresholds shows.
SHARES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7)
# With fewer flagged rows, precision is too noisy to report.
MIN_FLAGGED_ROWS = 10
MAX_CURVE_POINTS = 400
MAX_BINS, POSITIVES_PER_BIN = 10, 10


@dataclass(frozen=True)
class OperatingPoint:
    """True positives, false negatives and false positives, as shares of all rows."""

    found: float
    missed: float
    false_alarms: float

    @classmethod
    def from_confusion(cls, matrix: np.ndarray, label: int) -> "OperatingPoint":
        """From a confusion matrix, for one class against the rest."""
        shares = matrix / matrix.sum()
        missed, false_alarms = np.delete(shares[label], label), np.delete(shares[:, label], label)
        return cls(float(shares[label, label]), float(missed.sum()), float(false_alarms.sum()))

    @classmethod
    def from_predictions(cls, rows: BinaryPredictions) -> "OperatingPoint":
        return cls.from_confusion(
            compute_confusion(rows.truth.y, rows.flagged, 2, rows.truth.weights), 1
        )

    @property
    def flagged(self) -> float:
        return self.found + self.false_alarms

    @property
    def frequency(self) -> float:
        return self.found + self.missed

    @property
    def recall(self) -> float | None:
        return _divide(self.found, self.frequency)

    @property
    def precision(self) -> float | None:
        return _divide(self.found, self.flagged)

    @property
    def lift(self) -> float | None:
        """Its precision over that of flagging rows at random."""
        return _divide(self.found, self.flagged * self.frequency)

    @property
    def false_positive_rate(self) -> float | None:
        return _divide(self.false_alarms, 1 - self.frequency)


def _divide(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator > 0 else None


def compute_curve(
    rows: BinaryPredictions, max_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The false-positive rate, recall and precision at thresholds from the highest down."""
    _, counts = _enumerate_thresholds(rows)
    rate, recall, precision = 1 - counts.recall[:, 0], counts.recall[:, 1], counts.precision[:, 1]
    if len(rate) <= max_count:
        return rate, recall, precision
    # Sample evenly along the curve. Sampling by row would leave few points for the rare class.
    progress = recall + rate
    indices = np.unique(np.searchsorted(progress, np.linspace(0, progress[-1], max_count)))
    return rate[indices], recall[indices], precision[indices]


def list_threshold_alternatives(
    rows: BinaryPredictions, seed_count: int = 1
) -> dict[float, OperatingPoint]:
    """By descending threshold: the points nearest to `SHARES`, until recall reaches 1.

    `rows` pools the test rows of `seed_count` seeds.
    """
    thresholds, counts = _enumerate_thresholds(rows)
    total, positives = counts.total[0], counts.actual[0, 1]
    flagged, matches = counts.predicted[:, 1], counts.true_positives[:, 1]
    min_share = max(MIN_FLAGGED_ROWS * seed_count / len(rows.truth), positives / total / 12)
    points = {}
    for share in (share for share in SHARES if share >= min_share):
        index = np.abs(flagged / total - share).argmin()
        parts = np.array(
            [matches[index], positives - matches[index], flagged[index] - matches[index]]
        )
        points[float(thresholds[index])] = OperatingPoint(*(parts / total).tolist())
        if np.isclose(matches[index], positives):
            break
    return points


def _enumerate_thresholds(rows: BinaryPredictions) -> tuple[np.ndarray, ConfusionCounts]:
    # No threshold is below 0, and the curves must include rows whose probability is 0.
    return enumerate_thresholds(rows.truth, np.maximum(rows.probability, np.finfo(float).tiny))


@dataclass(frozen=True)
class CalibrationBin:
    """Rows with similar probabilities."""

    predicted: float
    observed: float
    interval: list[float]  # of `observed`


def compute_calibration_bins(rows: BinaryPredictions) -> list[CalibrationBin]:
    """Bins have equal expected positives. With equal row counts, most would lie near zero."""
    weights = rows.weights
    positive_count = compute_effective_size(weights[rows.truth.y == 1])
    bin_count = min(MAX_BINS, int(positive_count / POSITIVES_PER_BIN))
    order = np.argsort(rows.probability)
    expected = np.cumsum((weights * rows.probability)[order])
    ends = np.searchsorted(expected, np.linspace(0, expected[-1], bin_count + 1)[1:-1])
    bin_indices = np.searchsorted(
        rows.probability[order][ends], rows.probability
    )  # ties stay together
    bins = []
    for members in (bin_indices == index for index in np.unique(bin_indices)):
        bin_rows = rows[members]
        predicted = float(np.average(bin_rows.probability, weights=bin_rows.weights))
        observed, interval = estimate_share(bin_rows.truth.y, bin_rows.weights, bin_rows.clusters)
        bins.append(CalibrationBin(predicted, observed, interval or []))
    return bins
