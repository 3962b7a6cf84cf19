"""Measures the dependence of labels on groups or on time, by closed-form statistics."""

from typing import NamedTuple

import numpy as np
import pandas as pd

DRIFT_BLOCK_COUNT, MAX_DRIFT_FEATURES = 4, 20


class Dependence(NamedTuple):
    strength: float
    z_score: float


def measure_intraclass_correlation(groups: np.ndarray, values: np.ndarray) -> Dependence:
    """Return the mean correlation of a row's value with that of another row in its group.

    `groups` holds codes from 0. A row that is alone in its group does not count.
    """
    sizes = np.bincount(groups)
    is_repeated = sizes[groups] > 1
    groups, values = groups[is_repeated], values[is_repeated]
    if not len(values) or values.min() == values.max():
        return Dependence(0.0, 0.0)
    scores = (values - values.mean()) / values.std()
    squares = scores**2
    summed_squares = np.bincount(groups, squares)
    pair_sums = np.bincount(groups, scores) ** 2 - summed_squares
    partner_counts = np.maximum(sizes[: len(pair_sums)] - 1, 1)
    total = (pair_sums / partner_counts).sum()
    # One pair of rare rows is a large product, so the variance is at least that of the products.
    square_sums = summed_squares**2 - np.bincount(groups, squares**2)
    observed_variance = (2 * square_sums / partner_counts**2).sum()
    expected_variance = (2 * sizes[sizes > 1] / (sizes[sizes > 1] - 1)).sum()
    z_score = total / np.sqrt(max(observed_variance, expected_variance))
    return Dependence(float(total / len(scores)), float(z_score))


def measure_drift(x: np.ndarray, y: np.ndarray) -> Dependence:
    """Run a score test of whether the coefficients of a linear model of `y` vary over periods.

    Rows are in time order, and `y` is 0 or 1. The strength is the part of the classes' separation,
    in standard deviations, that varies between periods.
    """
    ranks = np.array([_compute_ranks(values) for values in x.T]).reshape(-1, len(y)).T
    ranks = ranks[:, ranks.std(axis=0) > 0]
    ranks = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    blocks = np.array_split(np.arange(len(y)), DRIFT_BLOCK_COUNT)
    # Selected by covariance with the label over all rows, which is independent of its drift.
    strongest = np.argsort(-np.abs((y - y.mean()) @ ranks))[:MAX_DRIFT_FEATURES]
    design = np.column_stack([np.ones(len(y)), ranks[:, strongest]])
    scores = design * (y - design @ np.linalg.lstsq(design, y)[0])[:, None]
    covariance = scores.T @ scores / len(y)
    precision = np.linalg.pinv(covariance, rcond=1e-8, hermitian=True)
    means = [(len(block), scores[block].mean(axis=0)) for block in blocks]
    chi_square = sum(size * mean @ precision @ mean for size, mean in means)
    degrees = max(1, round(np.trace(precision @ covariance)) * (DRIFT_BLOCK_COUNT - 1))
    # Wilson and Hilferty's normal approximation of the chi-square distribution.
    z_score = (np.cbrt(chi_square / degrees) - 1 + 2 / (9 * degrees)) / np.sqrt(2 / (9 * degrees))
    strength = np.sqrt(max(0, chi_square - degrees) / (len(y) * y.var()))
    return Dependence(float(strength), float(z_score))


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    """Return mean ranks, and 0 for a missing value. Only the distinct values are sorted."""
    codes, _ = pd.factorize(values, sort=True)
    counts = np.bincount(codes + 1)[1:]
    return np.append(counts.cumsum() - (counts - 1) / 2, 0)[codes]
