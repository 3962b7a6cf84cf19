"""Scales numeric features. A scaler is fitted on training rows only."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

# This many rows suffice to estimate medians and quantiles.
MAX_STATISTIC_ROWS = 50_000

# The asymptote of the z-scores, so that an outlier cannot dominate a network's input.
MAX_SCORE = 5.0
# A wide table gets fewer bins for each column, or none.
MAX_BINS, MAX_FINE_BINS, MAX_BIN_OUTPUTS = 8, 16, 512
# Folds of equal width train as one stack, and rounding up to a multiple makes that likely.
WIDTH_MULTIPLE = 16

Scaling = Literal["minmax", "standard", "bins", "fine-bins"]


def sample_statistic_rows(x: np.ndarray) -> np.ndarray:
    stride = math.ceil(len(x) / MAX_STATISTIC_ROWS)
    return x[::stride]


@dataclass(frozen=True)
class Scaler:
    """The kind "minmax" maps each column's range to 0..1; "standard" gives softly clipped z-scores.

    "bins" adds a piecewise-linear encoding of each numeric column by quantile bins, which lets a
    small network learn sharp thresholds. "fine-bins" has twice as many bins, without the duplicates
    that ties cause.
    """

    kind: Scaling
    centre: np.ndarray
    spread: np.ndarray
    bin_columns: np.ndarray
    bin_starts: np.ndarray  # in units of `spread`, as are the widths
    bin_widths: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, kind: Scaling) -> "Scaler":
        """Fit on `x`. A missing value, which only trees receive, stays NaN when scaled."""
        if (is_missing := np.isnan(x)).any():
            x = np.where(
                is_missing, np.ma.median(np.ma.array(x, mask=is_missing), axis=0).filled(0), x
            )
        low, high = x.min(0), x.max(0)
        sample = sample_statistic_rows(x)
        is_binary = ((sample == low) | (sample == high)).all(0)
        if kind == "minmax":
            centre, spread = low, high - low
        else:
            sample = _clip_outliers(sample)
            centre = sample.mean(0)
            spread = np.where(is_binary, (high - low) / 2, sample.std(0))
        spread = np.where((high > low) & (spread > 0), spread, 1)
        binned_columns = np.flatnonzero(~is_binary)
        max_bin_count = {"bins": MAX_BINS, "fine-bins": MAX_FINE_BINS}.get(kind, 0)
        bin_count = min(max_bin_count, MAX_BIN_OUTPUTS // max(1, len(binned_columns)))
        if bin_count < 2 or not len(binned_columns):
            return cls(kind, centre, spread, binned_columns[:0], np.empty(0), np.empty(0))
        scores = ((sample - centre) / spread)[:, binned_columns]
        edges = np.quantile(scores, np.linspace(0, 1, bin_count + 1), axis=0).T
        # An empty bin becomes a step just above its value.
        widths = np.diff(edges).ravel().clip(min=1e-3)
        columns, starts = np.repeat(binned_columns, bin_count), edges[:, :-1].ravel()
        if kind == "fine-bins":
            is_kept = _select_distinct_bins(
                np.column_stack([columns, starts, widths]), other_column_count=x.shape[1]
            )
            columns, starts, widths = columns[is_kept], starts[is_kept], widths[is_kept]
        return cls(kind, centre, spread, columns, starts, widths)

    @property
    def width(self) -> int:
        return len(self.centre) + len(self.bin_columns)

    @property
    def origins(self) -> np.ndarray:
        """For each output, the input column that it comes from."""
        return np.append(np.arange(len(self.centre)), self.bin_columns)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        scores = ((x - self.centre) / self.spread).clip(-1e6, 1e6)
        if self.kind == "minmax":
            return scores
        bins = scores.take(self.bin_columns, axis=1)  # indexing would return Fortran order
        bins -= self.bin_starts
        bins /= self.bin_widths
        scores /= np.sqrt(1 + (scores / MAX_SCORE) ** 2)
        return np.hstack([scores, bins.clip(0, 1, out=bins) - 0.5])


def _select_distinct_bins(bins: np.ndarray, other_column_count: int) -> np.ndarray:
    """Return a mask of the distinct bins, plus duplicates that pad to `WIDTH_MULTIPLE`."""
    is_kept = np.append(True, np.diff(bins, axis=0).any(1))
    padding_count = -(other_column_count + is_kept.sum()) % WIDTH_MULTIPLE
    is_kept[np.flatnonzero(~is_kept)[:padding_count]] = True
    return is_kept


def _clip_outliers(x: np.ndarray) -> np.ndarray:
    """Clip extreme values, so that one of them cannot inflate the scale of its column."""
    lower, upper = np.quantile(x, [0.02, 0.98], axis=0)
    margin = np.where(upper > lower, 3 * (upper - lower), np.inf)
    return x.clip(lower - margin, upper + margin)
