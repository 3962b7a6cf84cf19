"""Membership functions: the fuzzy SVM's row weights. docs/comparison-methods.md has formulas."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import OneClassSVM

from skewtune.models.svm.rbf import compute_kernel_product

_MIN_MEMBERSHIP = 1e-6  # libsvm discards rows of weight zero
_DELTA = 1e-6
_NOISE_WEIGHT = 1e-4
_SPHERE_NU = 0.1
_SPHERE_DECAY = 5.0
_BORDER_AFFINITY = 0.8
_N_NEIGHBOURS = 5
_QUERY_ROWS = 20_000


@dataclass(frozen=True)
class BinaryProblem:
    """A binary problem, with the SVM parameters that membership functions use."""

    x: np.ndarray  # (n_rows, n_features)
    minority: np.ndarray  # (n_rows,), true for the rarer class
    gamma: float
    minority_weight: float | None
    compute_unweighted_margins: Callable[
        [], np.ndarray
    ]  # fits an SVM without memberships; (n_rows,)
    max_reference_rows: int
    rng: np.random.RandomState

    @property
    def imbalance_ratio(self) -> float:
        n_minority = np.count_nonzero(self.minority)
        return float((len(self.minority) - n_minority) / n_minority)

    @property
    def class_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The row indices of the minority class, then those of the majority class."""
        return np.flatnonzero(self.minority), np.flatnonzero(~self.minority)

    def sample_reference(self, rows: np.ndarray) -> np.ndarray:
        """Return at most `max_reference_rows` of `rows`, so that distances take linear time."""
        if len(rows) <= self.max_reference_rows:
            return rows
        return self.rng.choice(rows, self.max_reference_rows, replace=False)


def compute_memberships(name: str, problem: BinaryProblem) -> np.ndarray:
    """Return one positive weight per row, from the function `MEMBERSHIPS[name]`."""
    return np.maximum(MEMBERSHIPS[name](problem), _MIN_MEMBERSHIP)


def _weight_uniformly(problem: BinaryProblem) -> np.ndarray:
    return np.ones(len(problem.x))


def _weight_by_class(problem: BinaryProblem) -> np.ndarray:
    return np.where(problem.minority, problem.minority_weight or problem.imbalance_ratio, 1.0)


def _weight_by_centre(problem: BinaryProblem) -> np.ndarray:
    distances = np.empty(len(problem.x))
    for rows in problem.class_rows:
        members = problem.x[rows]
        distances[rows] = np.linalg.norm(members - members.mean(axis=0), axis=1)
    return _decay_linearly(problem, distances)


def _weight_by_hyperplane(problem: BinaryProblem) -> np.ndarray:
    return _decay_linearly(problem, np.abs(problem.compute_unweighted_margins()))


def _decay_linearly(problem: BinaryProblem, distances: np.ndarray) -> np.ndarray:
    weights = np.where(problem.minority, 1.0, 1 / problem.imbalance_ratio)
    for rows in problem.class_rows:
        weights[rows] *= 1 - distances[rows] / (distances[rows].max() + _DELTA)
    return weights


def _weight_by_within_density(problem: BinaryProblem) -> np.ndarray:
    weights = np.empty(len(problem.x))
    for rows in problem.class_rows:
        weights[rows] = _compute_density_shares(_compute_kth_distance(problem, rows, among=rows))
    return weights * len(weights) / 2


def _weight_by_between_density(problem: BinaryProblem) -> np.ndarray:
    weights = np.empty(len(problem.x))
    minority, majority = problem.class_rows
    for rows, others, tolerance in (
        (minority, majority, problem.imbalance_ratio),
        (majority, minority, 1.0),
    ):
        between = _compute_kth_distance(problem, rows, among=others)
        clean = _compute_kth_distance(problem, rows, among=rows) <= tolerance * between
        if not clean.any():
            clean[:] = True
        weights[rows] = _NOISE_WEIGHT / len(rows)
        weights[rows[clean]] = _compute_density_shares(between[clean])
    return weights * len(weights) / 2


def _compute_density_shares(distances: np.ndarray) -> np.ndarray:
    """Return 1 / distance, normalized to sum to 1."""
    # Duplicated rows are at distance zero, up to rounding, and would take all of the weight.
    nonzero = distances[distances > 1e-6 * distances.max()]
    density = 1 / np.maximum(distances, nonzero.min() if len(nonzero) else 1.0)
    return density / density.sum()


def _compute_kth_distance(
    problem: BinaryProblem, rows: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """Return each row's distance to its K-th neighbour in `among`, with K = ⌈√len(among)⌉."""
    reference = problem.sample_reference(among)
    # Scale K by the sampling ratio, which keeps the distance about the same.
    k = math.ceil(math.ceil(math.sqrt(len(among))) * len(reference) / len(among))
    if rows is among:
        k = min(k, len(reference) - 1)
    if k == 0:
        return np.zeros(len(rows))
    blocks = _iterate_neighbours(problem.x, rows, reference, k)
    radii = [np.where(is_near, distances, 0).max(axis=1) for distances, _, is_near in blocks]
    return np.concatenate(radii)


def _iterate_neighbours(
    x: np.ndarray, rows: np.ndarray, reference: np.ndarray, k: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield, per block of `rows`: distances, row indices, and a mask of the k nearest others."""
    origin = x[reference].mean(axis=0)  # brute force loses precision far from the origin
    search = NearestNeighbors(n_neighbors=min(k + 1, len(reference)), algorithm="brute")
    search.fit(x[reference] - origin)
    for block in np.array_split(rows, math.ceil(len(rows) / _QUERY_ROWS)):
        distances, positions = search.kneighbors(x[block] - origin)
        neighbours = reference[positions]
        other = neighbours != block[:, None]
        yield distances, neighbours, other & (other.cumsum(axis=1) <= k)


def _weight_by_affinity(problem: BinaryProblem) -> np.ndarray:
    _, majority = problem.class_rows
    affinity = compute_sphere_affinity(*_compute_sphere_distances(problem, majority))
    weights = np.ones(len(problem.x))
    weights[majority] = (
        affinity * _compute_majority_share(problem, majority) / problem.imbalance_ratio
    )
    return weights


def compute_sphere_affinity(distances: np.ndarray, radius: float) -> np.ndarray:
    """Decay linearly from 1 inside the sphere, and exponentially from 0.8 outside it."""
    if radius < 1e-6:  # the rows coincide, so none is an outlier
        return np.ones(len(distances))
    depth = 1 - (distances - distances.min()) / (np.ptp(distances) or 1.0)
    inside = _BORDER_AFFINITY + (1 - _BORDER_AFFINITY) * depth
    outside = _BORDER_AFFINITY * np.exp(_SPHERE_DECAY * (1 - distances / radius))
    return np.where(distances < radius, inside, outside)


def _compute_sphere_distances(problem: BinaryProblem, rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Return kernel-space distances to the centre of the rows' SVDD sphere, and its radius."""
    # With a Gaussian kernel, SVDD and the one-class SVM have the same solution.
    svm = OneClassSVM(nu=_SPHERE_NU, gamma=problem.gamma).fit(
        problem.x[problem.sample_reference(rows)]
    )
    support, total = svm.support_vectors_, svm.dual_coef_.sum()
    alpha = svm.dual_coef_[0] / total
    centre_norm = alpha @ compute_kernel_product(support, support, alpha, problem.gamma)

    def to_distance(similarity: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(1 - 2 * similarity + centre_norm, 0))

    similarities = compute_kernel_product(problem.x[rows], support, alpha, problem.gamma)
    return to_distance(similarities), float(to_distance(svm.offset_ / total)[0])


def _compute_majority_share(problem: BinaryProblem, rows: np.ndarray) -> np.ndarray:
    """Return the majority's share of each row's neighbours. Kernel space has the same ones."""
    blocks = _iterate_neighbours(
        problem.x, rows, problem.sample_reference(np.arange(len(problem.x))), _N_NEIGHBOURS
    )
    shares = [
        np.mean(~problem.minority[neighbours], axis=1, where=is_neighbour)
        for _, neighbours, is_neighbour in blocks
    ]
    return np.concatenate(shares)


MEMBERSHIPS: dict[str, Callable[[BinaryProblem], np.ndarray]] = {
    "none": _weight_uniformly,
    "class": _weight_by_class,
    "centre": _weight_by_centre,
    "hyperplane": _weight_by_hyperplane,
    "within-density": _weight_by_within_density,
    "between-density": _weight_by_between_density,
    "affinity": _weight_by_affinity,
}
