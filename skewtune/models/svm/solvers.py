"""An exact and an approximate solver of the weighted RBF SVM.

Both return f(x) = sum_j coef_j * k(x, basis_j) + intercept, so they share the prediction code.
"""

import warnings
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from skewtune.models.svm.newton import LinearSVM
from skewtune.models.svm.rbf import compute_kernel_matrix, iterate_kernel_blocks

_FEATURE_CELLS = 200_000_000  # 800 MB of float32
_MIN_LANDMARKS, _MAX_LANDMARKS = 64, 512
_NEGLIGIBLE_SHARE = 1e-4  # of the kernel's spread, at a cost of 1
_KERNEL_ROUNDING = 1e-11


class Solution(NamedTuple):
    coef: np.ndarray  # (n_basis,)
    intercept: float
    converged: bool


class Solver(Protocol):
    """Solves any number of two-class problems on the rows it was built with."""

    basis: np.ndarray  # (n_basis, n_features)

    def solve(self, positive: np.ndarray, costs: np.ndarray) -> Solution:
        """Minimise |w|^2 / 2 + sum_i costs_i * slack_i. Both arguments have one entry per row."""


class ExactSolver:
    """libsvm with an iteration limit, because a large C on inseparable rows would take minutes.

    The kernel is precomputed once for all classes, with BLAS, which is much faster than libsvm.
    """

    def __init__(self, x: np.ndarray, gamma: float) -> None:
        self.basis = x
        self._kernel = compute_kernel_matrix(x, gamma)

    def solve(self, positive: np.ndarray, costs: np.ndarray) -> Solution:
        svm = SVC(kernel="precomputed", max_iter=10_000 + 20 * len(costs), random_state=0)
        with (
            config_context(assume_finite=True, skip_parameter_validation=True),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            svm.fit(self._kernel, positive, sample_weight=costs)
        coef = np.zeros(len(costs))
        coef[svm.support_] = svm.dual_coef_[0]
        return Solution(coef, float(svm.intercept_[0]), converged=svm.fit_status_ == 0)


class NystroemSolver:
    """A linear SVM on Nystroem features. Time and memory are linear in the row count.

    Landmarks that are nearly linear combinations of the others are dropped, as most are under a
    wide kernel.
    """

    def __init__(
        self,
        x: np.ndarray,
        labels: np.ndarray,
        gamma: float,
        largest_cost: float,
        rng: np.random.RandomState,
    ) -> None:
        n_landmarks = int(np.clip(_FEATURE_CELLS // len(x), _MIN_LANDMARKS, _MAX_LANDMARKS))
        landmarks = x[_sample_landmarks(labels, n_landmarks, rng)]
        pivots, self._whitening = _compute_whitening(
            compute_kernel_matrix(landmarks, gamma), largest_cost
        )
        self.basis = landmarks[pivots]
        # The first feature stays 1 and carries the intercept.
        self._features = np.ones((len(x), 1 + len(pivots)), dtype=np.float32)
        for rows, kernel in iterate_kernel_blocks(x, self.basis, gamma):
            self._features[rows, 1:] = kernel @ self._whitening
        self._linear: LinearSVM | None = None

    def solve(self, positive: np.ndarray, costs: np.ndarray) -> Solution:
        if self._linear is None or not np.array_equal(costs, self._linear.costs):
            self._linear = LinearSVM(self._features, costs)
        weights, converged = self._linear.solve(positive)
        return Solution(self._whitening @ weights[1:], float(weights[0]), converged)


def _compute_whitening(kernel: np.ndarray, largest_cost: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the pivot landmarks, most informative first, and their whitening matrix.

    The pivoted Cholesky factorisation stops when the residual kernel is negligible. The tolerance
    decreases with `largest_cost`, because a larger cost makes the SVM use finer detail.
    """
    spread = 1 - kernel.min()
    tolerance = max(_NEGLIGIBLE_SHARE * spread / max(largest_cost, 10), _KERNEL_ROUNDING)
    factor, order, rank, _ = lapack.dpstrf(kernel, tol=tolerance)
    inverse, _ = lapack.dtrtri(np.triu(factor[:rank, :rank]))
    return order[:rank] - 1, inverse  # LAPACK counts from 1


def _sample_landmarks(
    labels: np.ndarray, n_landmarks: int, rng: np.random.RandomState
) -> np.ndarray:
    """Sample rows from the classes round-robin, so that rare classes are equally covered."""
    shuffled = rng.permutation(len(labels))
    class_rank = np.empty(len(labels), dtype=int)
    for label in np.unique(labels):
        in_class = labels[shuffled] == label
        class_rank[in_class] = np.arange(in_class.sum())
    return shuffled[np.argsort(class_rank, kind="stable")[:n_landmarks]]
