"""The fuzzy SVM: an RBF SVM in which each row's errors cost in proportion to its membership."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from skewtune.errors import InputError
from skewtune.models.parameter_checks import check_integer, check_parameter, is_positive
from skewtune.models.svm.memberships import MEMBERSHIPS, BinaryProblem, compute_memberships
from skewtune.models.svm.rbf import compute_kernel_product
from skewtune.models.svm.solvers import ExactSolver, NystroemSolver, Solver

# Density estimates use at least this many reference rows, however low `max_exact_rows` is.
_MIN_REFERENCE_ROWS = 1000


class FuzzySVMClassifier(ClassifierMixin, BaseEstimator):
    """An RBF SVM with a membership for each row. It does not scale its input.

    Several classes are fitted one against the rest, each problem with its own memberships.

    Parameters
    ----------
    membership : str
        "none" (a plain SVM), "class" (by class alone), "centre" (FSVM-CEN), "hyperplane"
        (FSVM-HYP), "within-density" (FSVM-WD), "between-density" (FSVM-BD) or "affinity" (ACFSVM).
    C : float
        The cost of an error on a row of membership 1.
    sigma : float or "scale"
        The kernel's width: gamma = 1 / (2 sigma^2). "scale" is as in `sklearn.svm.SVC`.
    minority_weight : float or None
        The rarer class's membership under "class"; by default the imbalance ratio.
    max_exact_rows : int
        With more rows than this, the kernel is approximated from at most 512 landmark rows.
    random_state : int, RandomState or None
        Draws the landmarks and samples of the approximation. The exact SVM is deterministic.

    Attributes
    ----------
    memberships_ : (n_rows,), or (n_classes, n_rows) for more than two classes
        The memberships, times `sample_weight`.
    support_vectors_ : (n_support, n_features)
        The landmarks, if `exact_` is false.
    dual_coef_ : (n_problems, n_support)
        Their coefficients in the decision function: ±alpha, if `exact_` is true.
    intercept_ : (n_problems,)
    gamma_ : float
    exact_ : bool
    converged_ : bool
        False if the solver stopped at its iteration limit. The model is still usable.
    classes_ : (n_classes,)

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from skewtune import FuzzySVMClassifier
    >>> X, y = make_classification(200, weights=[0.9], random_state=0)
    >>> svm = FuzzySVMClassifier(membership="centre", C=10).fit(X, y)
    >>> svm.predict_proba(X).shape
    (200, 2)
    """

    def __init__(
        self,
        membership: str = "centre",
        C: float = 1.0,
        sigma: float | str = "scale",
        minority_weight: float | None = None,
        max_exact_rows: int = 5000,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.membership = membership
        self.C = C
        self.sigma = sigma
        self.minority_weight = minority_weight
        self.max_exact_rows = max_exact_rows
        self.random_state = random_state

    def check_parameters(self) -> None:
        """Raise `InputError` if a constructor parameter is invalid. `fit` calls this."""
        is_known = isinstance(self.membership, str) and self.membership in MEMBERSHIPS
        check_parameter("membership", self.membership, is_known, f"one of {list(MEMBERSHIPS)}")
        check_parameter("C", self.C, is_positive(self.C), "a positive number")
        is_width = is_positive(self.sigma) or self.sigma == "scale"
        check_parameter("sigma", self.sigma, is_width, "a positive number or 'scale'")
        weight = self.minority_weight
        is_weight = weight is None or is_positive(weight)
        check_parameter("minority_weight", weight, is_weight, "a positive number or None")
        check_integer("max_exact_rows", self.max_exact_rows, minimum=0)
        seed = self.random_state
        is_seed = isinstance(seed, Integral) and 0 <= int(seed) < 2**32
        is_source = is_seed or seed is None or isinstance(seed, np.random.RandomState)
        check_parameter("random_state", seed, is_source, "a 32-bit seed, a RandomState or None")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the SVM. `sample_weight` multiplies the memberships; zero excludes a row."""
        self.check_parameters()
        x, targets = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(targets)
        weights = _validate_sample_weight(sample_weight, len(x))
        used = weights > 0
        x, weights = x[used], weights[used]
        self.classes_, labels = np.unique(targets[used], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y must have at least 2 classes with positive weight; got 1 class")

        rng = check_random_state(self.random_state)
        self.gamma_ = self._compute_gamma(x)
        self.exact_ = bool(len(x) <= self.max_exact_rows)
        solver: Solver = (
            ExactSolver(x, self.gamma_)
            if self.exact_
            else NystroemSolver(x, labels, self.gamma_, self.C * weights.max(), rng)
        )
        binary = len(self.classes_) == 2
        positives = [1] if binary else range(len(self.classes_))
        row_weights = np.zeros((len(positives), len(used)))
        solutions = []
        for problem, label in enumerate(positives):
            positive = labels == label
            weighted = weights * self._compute_memberships(x, positive, weights, solver, rng)
            solutions.append(solver.solve(positive, self.C * weighted))
            row_weights[problem, used] = weighted

        coef = np.array([solution.coef for solution in solutions])
        support = np.count_nonzero(coef, axis=0) > 0
        if not support.any():  # a constant model still needs a basis to predict from
            support[0] = True
        self.support_vectors_, self.dual_coef_ = solver.basis[support], coef[:, support]
        self.intercept_ = np.array([solution.intercept for solution in solutions])
        self.converged_ = all(solution.converged for solution in solutions)
        self.memberships_ = row_weights[0] if binary else row_weights
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return (n_rows,), positive for `classes_[1]`, or (n_rows, n_classes) if multiclass."""
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        scores = compute_kernel_product(x, self.support_vectors_, self.dual_coef_.T, self.gamma_)
        scores += self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the softmax of the decision values, (n_rows, n_classes). It is not calibrated."""
        scores = self.decision_function(X)
        return softmax(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _compute_gamma(self, x: np.ndarray) -> float:
        if not isinstance(self.sigma, str):
            return 1 / (2 * float(self.sigma) ** 2)
        # The variance of constant input is rounding error rather than zero.
        return float(1 / (x.shape[1] * x.var())) if np.ptp(x) > 0 else 1.0

    def _compute_memberships(
        self,
        x: np.ndarray,
        positive: np.ndarray,
        weights: np.ndarray,
        solver: Solver,
        rng: np.random.RandomState,
    ) -> np.ndarray:
        def compute_unweighted_margins() -> np.ndarray:
            unweighted = solver.solve(positive, self.C * weights)
            return (
                compute_kernel_product(x, solver.basis, unweighted.coef, self.gamma_)
                + unweighted.intercept
            )

        problem = BinaryProblem(
            x=x,
            minority=positive if positive.mean() <= 0.5 else ~positive,
            gamma=self.gamma_,
            minority_weight=self.minority_weight,
            compute_unweighted_margins=compute_unweighted_margins,
            max_reference_rows=max(self.max_exact_rows, _MIN_REFERENCE_ROWS),
            rng=rng,
        )
        return compute_memberships(self.membership, problem)


def _validate_sample_weight(sample_weight: ArrayLike | None, row_count: int) -> np.ndarray:
    """Return one weight per row. A scalar applies to every row, and None means 1."""
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(row_count, 1 if sample_weight is None else sample_weight)
    weights = check_array(
        sample_weight,
        dtype=[np.float64, np.float32],
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (row_count,):
        raise InputError(f"sample_weight should have shape ({row_count},); got {weights.shape}")
    if not weights.any():
        raise InputError("sample_weight should have a positive value; got only zeros")
    return weights
