"""The sampling error of means and shares, for rows that may be weighted or clustered."""

import numpy as np

from skewtune.data.clusters import Clusters
from skewtune.metrics import Weights, compute_effective_size
from skewtune.results.statistics import ALPHA, compute_wilson_interval


def compute_design_effect(values: np.ndarray, weights: Weights, clusters: Clusters) -> float:
    """The factor, at least 1, by which `clusters` raise the variance of the mean of `values`.

    That variance is the one of a bootstrap of whole clusters, in closed form.
    """
    if clusters is None or not len(values):
        return 1.0
    weights = np.ones(len(values)) if weights is None else weights
    cluster_weights = np.bincount(clusters, weights)
    cluster_count = int(np.count_nonzero(cluster_weights))
    if cluster_count == len(values):
        return 1.0
    if cluster_count < 2 or values.min() == values.max():
        # The correlation within a cluster cannot be estimated, so it is taken to be 1.
        return compute_effective_size(weights) / compute_effective_size(cluster_weights)
    residuals = weights * (values - np.average(values, weights=weights))
    ratio = np.square(np.bincount(clusters, residuals)).sum() / np.square(residuals).sum()
    return max(1.0, float(ratio) * compute_small_sample_factor(cluster_count) ** 2)


def compute_small_sample_factor(cluster_count: int) -> float:
    """The factor on a normal interval whose variance is estimated from so many clusters."""
    from scipy.special import ndtri, stdtrit

    quantile_ratio = stdtrit(cluster_count - 1, 1 - ALPHA / 2) / ndtri(1 - ALPHA / 2)
    return float(quantile_ratio * np.sqrt(cluster_count / (cluster_count - 1)))


def compute_effective_count(is_hit: np.ndarray, weights: Weights, clusters: Clusters) -> float:
    """The count of independent, unweighted rows that would estimate the share as precisely."""
    row_count = len(is_hit) if weights is None else compute_effective_size(weights)
    return row_count / compute_design_effect(is_hit, weights, clusters)


def estimate_share(
    is_hit: np.ndarray, weights: Weights, clusters: Clusters
) -> tuple[float, list[float] | None]:
    """Return the share, and Wilson's 95% interval at the effective count."""
    if not len(is_hit):
        return np.nan, None
    share = float(np.average(is_hit, weights=weights))
    row_count = compute_effective_count(is_hit, weights, clusters)
    return share, compute_wilson_interval(share * row_count, row_count)
