"""Support vector machines: skewtune's one-vs-rest SVM, and libsvm's one-vs-one SVM."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from skewtune.models.inference.checks import require, require_indices, require_numbers
from skewtune.models.inference.predictors.base import Predictor
from skewtune.models.members import apply_in_blocks
from skewtune.models.svm.rbf import compute_kernel_product

# Above this gamma |x|^2, the expansion |a|^2 + |b|^2 - 2ab keeps under ten digits of the kernel.
MAX_EXPANDED_NORM = 1e4
# libsvm's constants for probabilities.
MIN_PAIR_PROBABILITY = 1e-7
COUPLING_TOLERANCE = 0.005
COUPLING_ROUNDS = 100


@dataclass(frozen=True)
class OneVsRestSVM(Predictor):
    """A one-vs-rest SVM with an RBF kernel."""

    vectors: np.ndarray  # (n_vectors, d)
    coefficients: np.ndarray  # (n_margins, n_vectors)
    intercepts: np.ndarray  # (n_margins,)
    gamma: float

    @classmethod
    def from_estimator(cls, svm: Any) -> Self:
        return cls(svm.classes_, svm.support_vectors_, svm.dual_coef_, svm.intercept_, svm.gamma_)

    def check(self) -> None:
        require_numbers("vectors", self.vectors, (None, None))
        require_numbers("coefficients", self.coefficients, (self.n_margins, len(self.vectors)))
        require_numbers("intercepts", self.intercepts, (self.n_margins,))
        require(0 <= self.gamma < np.inf, "gamma is out of range")

    def decision_function(self, x: np.ndarray) -> np.ndarray:
        return (
            compute_kernel_product(x, self.vectors, self.coefficients.T, self.gamma)
            + self.intercepts
        )


@dataclass(frozen=True)
class PairwiseSVM(Predictor):
    """A one-vs-one SVM in libsvm's layout. A pair's margin is positive for its first class."""

    vectors: np.ndarray  # (n_vectors, d), grouped by class
    counts: np.ndarray  # support vectors per class
    coefficients: np.ndarray  # (n_classes - 1, n_vectors): against each other class in turn
    intercepts: np.ndarray  # (n_pairs,)
    kernel: Literal["linear", "poly", "rbf", "sigmoid"]
    gamma: float
    coef0: float
    degree: int
    counts_votes: bool  # if false, `decision_function` returns the pairwise margins

    @classmethod
    def from_estimator(cls, svc: Any) -> "PairwiseSVM | None":
        if svc.kernel not in ("linear", "poly", "rbf", "sigmoid"):
            return None
        sign = -1 if len(svc.classes_) == 2 else 1  # scikit-learn negates the binary case
        fields = {
            "classes": svc.classes_,
            "vectors": svc.support_vectors_,
            "counts": svc.n_support_,
            "coefficients": sign * svc.dual_coef_,
            "intercepts": sign * svc.intercept_,
            "kernel": svc.kernel,
            "gamma": svc._gamma,
            "coef0": svc.coef0,
            "degree": svc.degree,
            "counts_votes": svc.decision_function_shape == "ovr",
        }
        if len(svc._probA):
            return PlattSVM(**fields, slopes=svc._probA, offsets=svc._probB)
        return PairwiseSVM(**fields)

    def check(self) -> None:
        n_classes, n_vectors = len(self.classes), len(self.vectors)
        require_numbers("vectors", self.vectors, (None, None))
        require_indices("counts", self.counts, (n_classes,), below=n_vectors + 1)
        require(self.counts.sum() == n_vectors, "the counts must add up to the vectors")
        require_numbers("coefficients", self.coefficients, (n_classes - 1, n_vectors))
        require_numbers("intercepts", self.intercepts, (n_classes * (n_classes - 1) // 2,))
        require(0 <= self.gamma < np.inf, "gamma is out of range")
        require(0 <= self.degree < 2**31, "the degree is out of range")

    def decision_function(self, x: np.ndarray) -> np.ndarray:
        if len(self.classes) == 2:
            return -apply_in_blocks(self._compute_pair_margins, x)
        return apply_in_blocks(
            self._count_votes if self.counts_votes else self._compute_pair_margins, x
        )

    def _count_votes(self, x: np.ndarray) -> np.ndarray:
        """Count each class's pairwise wins. Summed margins, scaled to below 1/3, break ties."""
        margins = self._compute_pair_margins(x)
        votes = self._to_square(margins >= 0, margins < 0).sum(axis=2)
        sums = self._to_square(margins, -margins).sum(axis=2)
        return votes + sums / (3 * (np.abs(sums) + 1))

    def _compute_pair_margins(self, x: np.ndarray) -> np.ndarray:
        """Return margins of shape (n_rows, n_pairs)."""
        ends = np.cumsum(self.counts)[:-1]
        by_class = zip(
            np.split(self.vectors, ends), np.split(self.coefficients.T, ends), strict=True
        )
        # (n_rows, n_classes, n_classes - 1): each class's terms in its margin against each other.
        terms = np.stack(
            [self._compute_kernel(x, vectors) @ coef for vectors, coef in by_class], axis=1
        )
        first, second = np.triu_indices(len(self.classes), 1)
        return terms[:, first, second - 1] + terms[:, second, first] + self.intercepts

    def _to_square(self, for_first: np.ndarray, for_second: np.ndarray) -> np.ndarray:
        """Arrange per-pair values as (n_rows, n_classes, n_classes), indexed by class, opponent."""
        shape = len(for_first), len(self.classes), len(self.classes)
        square = np.zeros_like(for_first, dtype=float, shape=shape, order="C")
        first, second = np.triu_indices(len(self.classes), 1)
        square[:, first, second], square[:, second, first] = for_first, for_second
        return square

    def _compute_kernel(self, x: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        if self.kernel == "rbf":
            return _compute_rbf_kernel(x, vectors, self.gamma)
        products = x @ vectors.T
        if self.kernel == "linear":
            return products
        products = self.gamma * products + self.coef0
        return (
            np.tanh(products) if self.kernel == "sigmoid" else _compute_power(products, self.degree)
        )


@dataclass(frozen=True)
class PlattSVM(PairwiseSVM):
    """`SVC(probability=True)`: a sigmoid for each pair, coupled into one distribution."""

    slopes: np.ndarray  # (n_pairs,)
    offsets: np.ndarray

    def check(self) -> None:
        super().check()
        require_numbers("slopes", self.slopes, self.intercepts.shape)
        require_numbers("offsets", self.offsets, self.intercepts.shape)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return apply_in_blocks(
            lambda block: _couple_probabilities(self._compute_pair_probabilities(block)), x
        )

    def _compute_pair_probabilities(self, x: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_classes, n_classes): P(class i | class i or class j)."""
        logits = self._compute_pair_margins(x) * self.slopes + self.offsets
        wins = ((1 - np.tanh(logits / 2)) / 2).clip(MIN_PAIR_PROBABILITY, 1 - MIN_PAIR_PROBABILITY)
        return self._to_square(wins, 1 - wins)


def _compute_rbf_kernel(x: np.ndarray, vectors: np.ndarray, gamma: float) -> np.ndarray:
    """Compute the kernel without a lower bound, because even a tiny margin decides a vote."""
    origin = vectors.sum(axis=0) / max(1, len(vectors))
    centred_x, centred_vectors = x - origin, vectors - origin
    norms = (centred_x**2).sum(axis=1)
    distances = centred_x @ (-2 * centred_vectors.T)
    distances += norms[:, None]
    distances += (centred_vectors**2).sum(axis=1)
    if isinstance(x, np.ndarray):  # A traced graph cannot select rows.
        for row in np.flatnonzero(gamma * norms > MAX_EXPANDED_NORM):
            distances[row] = ((vectors - x[row]) ** 2).sum(axis=1)
    distances *= -gamma
    return np.exp(distances, out=distances)


def _compute_power(base: np.ndarray, degree: int) -> np.ndarray:
    """Exponentiate by squaring, which is much faster than `**` on negative numbers."""
    power = np.ones_like(base)
    for bit in f"{degree:b}":
        power *= power
        if bit == "1":
            power *= base
    return power


def _couple_probabilities(pairwise: np.ndarray) -> np.ndarray:
    """Minimise p'Qp (Wu, Lin and Weng's second method), with libsvm's stopping rule per row."""
    n_classes = pairwise.shape[1]
    q = -pairwise * pairwise.transpose(0, 2, 1)
    q[:, range(n_classes), range(n_classes)] = (pairwise**2).sum(axis=1)
    probabilities = np.full_like(q[:, 0], 1 / n_classes)

    for _ in range(max(COUPLING_ROUNDS, n_classes)):
        qp = (q * probabilities[:, None]).sum(axis=2)
        errors = np.abs(qp - (probabilities * qp).sum(axis=1, keepdims=True)).max(axis=1)
        is_active = errors >= COUPLING_TOLERANCE / n_classes
        if not is_active.any():
            break
        for k in range(n_classes):
            step = is_active * ((probabilities * qp).sum(axis=1) - qp[:, k]) / q[:, k, k]
            probabilities[:, k] += step
            qp += step[:, None] * q[:, k]
            probabilities /= 1 + step[:, None]
            qp /= 1 + step[:, None]
    return probabilities
