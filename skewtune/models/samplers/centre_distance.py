"""DFSVM's oversampler: mixes features at random, and filters by distance to the class centres."""

from typing import Any

import numpy as np

from skewtune.models.samplers.base import SyntheticOverSampler

_MAX_ROUNDS = 20
_MIN_CANDIDATES = 64  # per round, so that the last few rows are likely to be found


class CentreDistanceOverSampler(SyntheticOverSampler):
    """Draws each coordinate of a new row from a random row of its class, then filters the rows.

    A row is kept if it is nearer to its class's centre than to the centre of all rows, and nearer
    to that than to the centre of the other classes. Distances are on the input as it is given.

    Parameters
    ----------
    sampling_strategy : float, str, dict or callable, default="auto"
        Which classes grow, and to what size, as in imbalanced-learn's SMOTE. "auto" makes every
        class as large as the largest.
    random_state : int, RandomState or None, default=None
        An integer gives the same rows each time.

    Attributes
    ----------
    sampling_strategy_ : dict
        For each class that grew, its number of new rows.
    n_features_in_ : int
        The number of columns seen in `fit_resample`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` had names that are all strings.
    n_unfiltered_ : int
        New rows that bypassed the filter because too few passed it, as when the centres coincide.

    References
    ----------
    .. [1] "Deep Learning-Based Imbalanced Classification With Fuzzy Support Vector Machine",
       doi:10.3389/fbioe.2021.802712.

    Examples
    --------
    >>> import numpy as np
    >>> from skewtune import CentreDistanceOverSampler
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.9], flip_y=0, class_sep=2, random_state=0)
    >>> X_new, y_new = CentreDistanceOverSampler(random_state=0).fit_resample(X, y)
    >>> np.bincount(y).tolist(), np.bincount(y_new).tolist()
    ([271, 29], [271, 271])
    """

    def _generate_rows(
        self, x: np.ndarray, y: np.ndarray, counts: dict[Any, int], rng: np.random.Generator
    ) -> list[np.ndarray]:
        results = [synthesize(x[y == label], x[y != label], n, rng) for label, n in counts.items()]
        self.n_unfiltered_ = sum(n_unfiltered for _, n_unfiltered in results)
        return [rows for rows, _ in results]


def synthesize(
    minority: np.ndarray, others: np.ndarray, n_new: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Return `n_new` synthetic rows, and how many of the last ones bypassed the filter."""
    centre = minority.mean(axis=0, dtype=np.float64)
    other_centre = others.mean(axis=0, dtype=np.float64)
    share = len(minority) / (len(minority) + len(others))
    # Centres that differ only by rounding error would filter along a meaningless direction.
    collapsed = np.allclose(centre, other_centre, rtol=1e-10, atol=0)
    blocks, n_missing = [], n_new
    for _ in range(0 if collapsed else _MAX_ROUNDS):
        if n_missing == 0:
            break
        candidates = _mix_features(minority, max(n_missing, _MIN_CANDIDATES), rng)
        blocks.append(
            candidates[passes_filter(candidates, centre, other_centre, share)][:n_missing]
        )
        n_missing -= len(blocks[-1])
    return np.concatenate([*blocks, _mix_features(minority, n_missing, rng)]), n_missing


def passes_filter(
    rows: np.ndarray, centre: np.ndarray, other_centre: np.ndarray, share: float
) -> np.ndarray:
    """Whether d(row, other_centre) > d(row, centre of all) > d(row, centre), for each row.

    The centre of all rows lies `share` of the way from `other_centre` to `centre`, so the chain
    holds exactly beyond the plane halfway between it and `centre`.
    """
    axis = centre - other_centre
    return (rows - other_centre) @ axis > (1 + share) / 2 * (axis @ axis)


def _mix_features(rows: np.ndarray, n_new: int, rng: np.random.Generator) -> np.ndarray:
    donors = rng.integers(len(rows), size=(n_new, rows.shape[1]))
    return np.take_along_axis(rows, donors, axis=0)
