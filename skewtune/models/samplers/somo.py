"""SOMO (Douzas and Bacao, 2017): SMOTE within and between the cells of a self-organising map."""

import math
from numbers import Real
from typing import Any

import numpy as np
from minisom import MiniSom
from scipy.spatial.distance import pdist
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale

from skewtune.errors import NotApplicableError
from skewtune.models.parameter_checks import check_integer, check_parameter
from skewtune.models.samplers.base import SamplingStrategy, Seed, SyntheticOverSampler

_MAP_UPDATES = 1000
_MAX_SPREAD_ROWS = 1000  # enough for a mean of pairwise distances


class SOMO(SyntheticOverSampler):
    """Oversamples within and between the cells of a self-organising map.

    New rows are interpolated, as by SMOTE, in the cells where their class has at least half of the
    rows. Sparse cells get the most. `fit_resample` raises `NotApplicableError` if a class has no
    such cell.

    Parameters
    ----------
    sampling_strategy : float, str, dict or callable, default="auto"
        Which classes grow, and to what size, as in imbalanced-learn's SMOTE. "auto" makes every
        class as large as the largest.
    random_state : int, RandomState or None, default=None
        An integer gives the same rows each time.
    grid_side : int or None, default=None
        The map has grid_side² cells; by default about 5 √n_rows.
    k_neighbors : int, default=5
        SMOTE's neighbours within a cell, or as many as the cell has.
    within_share : float, default=0.8
        The share of new rows made within cells. The rest lie between adjacent cells, if any.

    Attributes
    ----------
    sampling_strategy_ : dict
        For each class that grew, its number of new rows.
    n_features_in_ : int
        The number of columns seen in `fit_resample`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` had names that are all strings.

    References
    ----------
    .. [1] G. Douzas and F. Bacao, "Self-Organizing Map Oversampling (SOMO) for imbalanced data set
       learning", 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from skewtune import SOMO
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.9], flip_y=0, class_sep=2, random_state=0)
    >>> X_new, y_new = SOMO(random_state=0).fit_resample(X, y)
    >>> np.bincount(y).tolist(), np.bincount(y_new).tolist()
    ([271, 29], [271, 271])
    """

    def __init__(
        self,
        *,
        sampling_strategy: SamplingStrategy = "auto",
        random_state: Seed = None,
        grid_side: int | None = None,
        k_neighbors: int = 5,
        within_share: float = 0.8,
    ) -> None:
        super().__init__(sampling_strategy=sampling_strategy, random_state=random_state)
        self.grid_side = grid_side
        self.k_neighbors = k_neighbors
        self.within_share = within_share

    def _generate_rows(
        self, x: np.ndarray, y: np.ndarray, counts: dict[Any, int], rng: np.random.Generator
    ) -> list[np.ndarray]:
        self._check_parameters()
        scaled = minmax_scale(x)
        side = self.grid_side or math.ceil(math.sqrt(5 * math.sqrt(len(x))))
        cells = _assign_cells(scaled, side, rng)
        blocks = []
        for label, n_new in counts.items():
            clusters = find_dominated_cells(cells, y == label)
            if not clusters:
                raise NotApplicableError(
                    f"somo finds no cluster in which class {label} has half of the rows"
                )
            start, end = self._sample_pairs(scaled, clusters, side, n_new, rng)
            blocks.append(x[start] + rng.random((n_new, 1)) * (x[end] - x[start]))
        return blocks

    def _check_parameters(self) -> None:
        if self.grid_side is not None:
            check_integer("grid_side", self.grid_side, minimum=2)
        check_integer("k_neighbors", self.k_neighbors, minimum=1)
        is_share = isinstance(self.within_share, Real) and 0 <= float(self.within_share) <= 1
        check_parameter("within_share", self.within_share, is_share, "a number from 0 to 1")

    def _sample_pairs(
        self,
        scaled: np.ndarray,
        clusters: dict[int, np.ndarray],
        side: int,
        n_new: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return (2, n_new) indices: the two rows that each synthetic row interpolates."""
        cluster_rows = list(clusters.values())
        density = compute_densities(
            [scaled[rng.permutation(rows)[:_MAX_SPREAD_ROWS]] for rows in cluster_rows]
        )
        edges = find_adjacent_cells(list(clusters), side)
        n_within = round(self.within_share * n_new) if edges else n_new
        pairs = [
            _sample_neighbour_pairs(scaled, rows, n, self.k_neighbors, rng)
            for rows, n in zip(cluster_rows, allocate_samples(1 / density, n_within), strict=True)
            if n > 0
        ]
        if edges:
            shares = allocate_samples(1 / density[np.array(edges)].sum(axis=1), n_new - n_within)
            for edge, n in zip(edges, shares, strict=True):
                pairs.append(np.array([rng.choice(cluster_rows[cluster], n) for cluster in edge]))
        return np.concatenate(pairs, axis=1)


def find_dominated_cells(cells: np.ndarray, in_class: np.ndarray) -> dict[int, np.ndarray]:
    """Return the class's row indices in each cell where it has at least half of the rows."""
    rows = np.flatnonzero(in_class)
    rows = rows[np.argsort(cells[rows], kind="stable")]
    occupied, starts = np.unique(cells[rows], return_index=True)
    sizes = np.bincount(cells)
    groups = zip(occupied.tolist(), np.split(rows, starts[1:]), strict=True)
    return {
        cell: cluster_rows for cell, cluster_rows in groups if 2 * len(cluster_rows) >= sizes[cell]
    }


def compute_densities(clusters: list[np.ndarray]) -> np.ndarray:
    """Return rows / (mean pairwise distance)². A cluster with zero extent gets the maximum."""
    spreads = np.array([pdist(rows).mean() if len(rows) > 1 else 0.0 for rows in clusters])
    extended = spreads > 1e-12
    density = np.array([len(rows) for rows in clusters]) / np.where(extended, spreads, 1) ** 2
    density[~extended] = density[extended].max() if extended.any() else 1.0
    return density


def find_adjacent_cells(cells: list[int], side: int) -> list[tuple[int, int]]:
    """Return the pairs of indices into `cells` whose cells share an edge on the grid."""
    position = {divmod(cell, side): index for index, cell in enumerate(cells)}
    return [
        (index, position[neighbour])
        for (row, column), index in position.items()
        for neighbour in ((row, column + 1), (row + 1, column))
        if neighbour in position
    ]


def allocate_samples(weights: np.ndarray, total: int) -> np.ndarray:
    """Split `total` in proportion to `weights`. Rounding the cumulative sum preserves it."""
    return np.diff(np.round(total * weights.cumsum() / weights.sum()), prepend=0).astype(int)


def _assign_cells(scaled: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    som = MiniSom(side, side, scaled.shape[1], random_seed=int(rng.integers(2**31)))
    som.random_weights_init(scaled)
    som.train(scaled[rng.integers(len(scaled), size=_MAP_UPDATES)], _MAP_UPDATES)
    return pairwise_distances_argmin(scaled, som.get_weights().reshape(side * side, -1))


def _sample_neighbour_pairs(
    scaled: np.ndarray, rows: np.ndarray, n_new: int, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Pair random rows with one of their `k` nearest, as SMOTE does. A single row is repeated."""
    k = min(k, len(rows) - 1)
    start = rng.integers(len(rows), size=n_new)
    if k == 0:
        return rows[np.array([start, start])]
    nearest = NearestNeighbors(n_neighbors=k).fit(scaled[rows]).kneighbors(return_distance=False)
    return rows[np.array([start, nearest[start, rng.integers(k, size=n_new)]])]
