"""Detects columns whose distribution in new rows differs from that in training.

Each test compares one proportion: of missing values, of a category, or of the values above a
bin edge. A shift must be large, and significant by Fisher's exact test. For clustered rows,
the test's counts are divided by the column's design effect.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from skewtune.data.clusters import Clusters
from skewtune.data.columns.inputs import UNSEEN, InputColumn
from skewtune.models.inference.profile import Histogram, format_value
from skewtune.results.evaluation.result import Shift
from skewtune.results.sampling_error import compute_design_effect

# The family-wise error rate of a table, divided among its columns and their comparisons.
FAMILY_ALPHA = 0.01
# Cohen's h of 0.2 is from 50% to 60%, or from 5% to 10%.
MIN_EFFECT_SIZE, MIN_DIFFERENCE = 0.2, 0.02
MAX_CATEGORIES_NAMED = 2


class _Change(NamedTuple):
    text: str
    size: float


class _TestSettings(NamedTuple):
    alpha: float
    design_effect: float  # of the new rows. Training rows are taken to have the same.


class _Shares(NamedTuple):
    """For each of several conditions, the matching row counts in training and in the new rows."""

    training_counts: np.ndarray
    training_total: int
    new_counts: np.ndarray
    new_total: int

    @property
    def differences(self) -> np.ndarray:
        return self.new_counts / self.new_total - self.training_counts / self.training_total

    def find_shifted(self, settings: _TestSettings) -> np.ndarray:
        """The conditions whose shares have shifted, the largest shift first."""
        before, after = self.training_counts / self.training_total, self.new_counts / self.new_total
        effects = 2 * np.abs(np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before)))
        sizes = np.abs(self.differences)
        large = np.flatnonzero((effects >= MIN_EFFECT_SIZE) & (sizes >= MIN_DIFFERENCE))
        training_total, new_total = (
            max(1, round(total / settings.design_effect))
            for total in (self.training_total, self.new_total)
        )
        new_counts = np.rint(after[large] * new_total)
        pooled = (
            training_total + new_total,
            np.rint(before[large] * training_total) + new_counts,
            new_total,
        )
        tails = np.minimum(
            hypergeom.cdf(new_counts, *pooled), hypergeom.sf(new_counts - 1, *pooled)
        )
        shifts = large[2 * tails < settings.alpha / len(self.training_counts)]
        return shifts[np.argsort(-sizes[shifts], kind="stable")]

    def change(self, index: int, condition: str) -> _Change:
        new_share, training_share = (
            self.new_counts[index] / self.new_total,
            self.training_counts[index] / self.training_total,
        )
        return _Change(
            f"{new_share:.0%} {condition}, was {training_share:.0%}",
            abs(new_share - training_share),
        )


def detect_shifts(
    inputs: Sequence[InputColumn],
    histograms: Sequence[Histogram],
    values: Sequence[np.ndarray],
    clusters: Clusters = None,
) -> list[Shift]:
    """The largest first. Each sequence has an entry for every column."""
    # Each column has three tests: of missing values, present values and unseen categories.
    shifts, alpha = [], FAMILY_ALPHA / len(inputs) / 3
    for column, histogram, new in zip(inputs, histograms, values, strict=True):
        settings = _TestSettings(alpha, _estimate_design_effect(column, new, clusters))
        if changes := _detect_column_changes(column, histogram, new, settings):
            text = "; ".join(change.text for change in changes)
            text = f"word count: {text}" if column.kind == "text" else text
            shifts.append(Shift(column.name, text, float(max(change.size for change in changes))))
    return sorted(shifts, key=lambda shift: -shift.size)


def _estimate_design_effect(column: InputColumn, new: np.ndarray, clusters: Clusters) -> float:
    """The larger of those of the missing values, and of the ranks or the most frequent category."""
    if clusters is None:
        return 1.0
    is_missing = np.isnan(new)
    _, ranks, counts = np.unique(new[~is_missing], return_inverse=True, return_counts=True)
    values = ranks == counts.argmax() if column.kind == "categorical" and len(counts) else ranks
    return max(
        compute_design_effect(is_missing, None, clusters) if is_missing.any() else 1.0,
        compute_design_effect(values, None, clusters[~is_missing]),
    )


def _detect_column_changes(
    column: InputColumn, histogram: Histogram, new: np.ndarray, settings: _TestSettings
) -> list[_Change]:
    present = new[~np.isnan(new)]
    missing_count = len(new) - len(present)
    missing = _Shares(
        np.array([histogram.n_gaps]), histogram.n_rows, np.array([missing_count]), len(new)
    )
    changes = [missing.change(0, "missing") for _ in missing.find_shifted(settings)]
    if not len(present) or not histogram.n_filled:
        return changes
    if column.kind == "categorical":
        changes += _detect_unseen_categories(histogram, present, settings)
        return changes + _detect_category_shifts(column, histogram, present, settings)
    return changes + _detect_numeric_shift(column, histogram, present, settings)


def _detect_numeric_shift(
    column: InputColumn, histogram: Histogram, new: np.ndarray, settings: _TestSettings
) -> list[_Change]:
    assert histogram.median is not None
    ordered = np.sort(new)
    training_counts, new_counts = (
        np.cumsum([0, *histogram.counts]),
        np.searchsorted(ordered, histogram.edges),
    )
    below = _Shares(training_counts, histogram.n_filled, new_counts, len(new))
    shifted = below.find_shifted(settings)
    if column.kind == "date":  # New rows are expected to be later.
        shifted = shifted[below.differences[shifted] > 0]
    if not len(shifted):
        return []
    edge = shifted[0]
    median, old_median = ordered[len(ordered) // 2], histogram.median
    new_text, old_text = format_value(column, median), format_value(column, old_median)
    bins = np.searchsorted(histogram.edges, [median, old_median])
    has_crossed_a_shift = ((shifted >= bins.min()) & (shifted < bins.max())).any()
    if has_crossed_a_shift and new_text != old_text:
        size = abs(below.differences[edge])
        return [_Change(f"median {new_text}, was {old_text}", size)]

    # The median is unchanged, so the shift is in a tail.
    value = format_value(column, histogram.edges[edge])
    if histogram.edges[edge] < old_median:
        return [below.change(edge, f"below {value}")]
    above = _Shares(
        below.training_total - below.training_counts,
        below.training_total,
        below.new_total - below.new_counts,
        below.new_total,
    )
    return [above.change(edge, f"above {value}")]


def _detect_category_shifts(
    column: InputColumn, histogram: Histogram, codes: np.ndarray, settings: _TestSettings
) -> list[_Change]:
    training_counts = np.zeros(len(column.categories), int)
    for code, count in zip(histogram.values, histogram.counts, strict=True):
        if code != UNSEEN:
            training_counts[int(code)] = count
    new_counts = np.bincount(codes[codes != UNSEEN].astype(int), minlength=len(training_counts))
    shares = _Shares(training_counts, histogram.n_filled, new_counts, len(codes))
    shifted = shares.find_shifted(settings)[:MAX_CATEGORIES_NAMED]
    if len(training_counts) == 2 and new_counts.sum() == len(codes):  # complementary shares
        shifted = shifted[shares.differences[shifted] > 0]
    return [shares.change(code, f"“{column.categories[code]}”") for code in shifted]


def _detect_unseen_categories(
    histogram: Histogram, codes: np.ndarray, settings: _TestSettings
) -> list[_Change]:
    """The expected share is that of categories seen once in training (Good 1953)."""
    pairs = zip(histogram.values, histogram.counts, strict=True)
    singleton_count = sum(count for code, count in pairs if count == 1 or code == UNSEEN)
    # That estimate has up to twice the variance of a count, so it weighs as half the rows.
    expected = np.array([(singleton_count + 1) // 2]), (histogram.n_filled + 1) // 2
    shares = _Shares(*expected, np.array([(codes == UNSEEN).sum()]), len(codes))
    (difference,) = shares.differences
    if difference < 0 or not len(shares.find_shifted(settings)):
        return []
    return [_Change(f"{(codes == UNSEEN).mean():.0%} in categories new to the model", difference)]
