"""Clusters of dependent rows: groups, or periods of consecutive rows in time order."""

import numpy as np

PERIOD_COUNT = 10

type Clusters = np.ndarray | None  # a code for each row, or None for independent rows


def assign_clusters(groups: np.ndarray | None, times: np.ndarray | None) -> Clusters:
    """Return codes from 0. Rows of one cluster, such as a single group, count as independent."""
    if times is not None:
        ranks = np.argsort(np.argsort(times, kind="stable"))
        return ranks * min(PERIOD_COUNT, len(times)) // max(len(times), 1)
    if groups is None:
        return None
    distinct, codes = np.unique(groups, return_inverse=True)
    return codes if len(distinct) > 1 else None


def resample_clusters(clusters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the row indices of a bootstrap sample of whole clusters, which have codes from 0."""
    count = clusters.max() + 1
    draws = np.bincount(rng.integers(count, size=count), minlength=count)
    return np.repeat(np.arange(len(clusters)), draws[clusters])


def select_rows(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Index an optional array, such as `Clusters`."""
    return None if values is None else values[rows]
