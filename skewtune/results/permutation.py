"""Seeded Monte Carlo permutation tests, which hold their level at any sample size."""

import math

import numpy as np

from skewtune.results.statistics import ALPHA, compute_ranks

PERMUTATION_COUNT = 4999
# Each of these permutes whole curves, and a report has eight sets of bands.
BAND_PERMUTATION_COUNT = 399
TOLERANCE = 1e-9


def compute_friedman_tail(unit_ranks: np.ndarray) -> float:
    """The share of permutations whose Friedman statistic is at least the observed one.

    `unit_ranks` is (unit_count, method_count), and each row is permuted independently.
    """
    rng, totals = np.random.default_rng(0), np.zeros((PERMUTATION_COUNT, unit_ranks.shape[1]))
    for row in unit_ranks:
        totals += rng.permuted(np.broadcast_to(row, totals.shape), axis=1)
    return float(np.mean((totals**2).sum(1) >= (unit_ranks.sum(0) ** 2).sum() - TOLERANCE))


def compute_spearman(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Spearman's ρ and its two-sided p-value. Neither argument may be constant."""
    x, y = (compute_ranks(values) - (len(values) + 1) / 2 for values in (first, second))
    permuted = np.random.default_rng(0).permuted(np.tile(y, (PERMUTATION_COUNT, 1)), axis=1)
    extreme_count = np.sum(np.abs(permuted @ x) >= abs(x @ y) - TOLERANCE)
    rho = x @ y / math.sqrt((x @ x) * (y @ y))
    return float(rho), float(1 + extreme_count) / (1 + PERMUTATION_COUNT)


def compute_band_half_width(values: np.ndarray) -> np.ndarray | None:
    """For `values` of (unit_count, method_count, point_count), a half-width for each point.

    If the methods are exchangeable, the bands around their means separate with probability at
    most `ALPHA`, over all pairs and points together. None if there are too few units to separate.
    """
    unit_count, method_count, _ = values.shape
    if (unit_count - 1) * math.lgamma(method_count + 1) < -math.log(ALPHA):
        return None
    # No permutation within units changes this scale.
    scale = np.sqrt(values.var(1).sum(0)) / unit_count
    standardised = values / np.where(scale > TOLERANCE, scale, np.inf)
    rng = np.random.default_rng(0)
    orders = np.tile(np.arange(method_count), (BAND_PERMUTATION_COUNT, 1))
    totals = np.zeros((BAND_PERMUTATION_COUNT, *values.shape[1:]))
    for unit_values in standardised:
        totals += unit_values[rng.permuted(orders, axis=1)]
    largest_ranges = np.ptp(totals, axis=1).max(1) / unit_count
    critical_range = np.quantile(largest_ranges, 1 - ALPHA, method="higher")
    return (critical_range * scale + TOLERANCE) / 2
