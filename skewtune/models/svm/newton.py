"""A linear SVM, solved by Newton's method on a quadratically smoothed hinge loss.

It needs about a dozen passes over float32 features. liblinear would copy them into four times the
memory.
"""

from copy import copy

import numpy as np
from scipy.optimize import brentq

# The hinge is quadratic within `width` of its corner. A narrow width gives Newton's method little
# curvature, so it is reduced in stages. Each stage is (width, tolerance), where tolerance bounds
# the Newton decrement relative to the objective. Only the last stage must be solved accurately.
_STAGES = ((1.01, 1e-1), (0.3, 1e-2), (0.1, 1e-6))
_FINAL_WIDTH = _STAGES[-1][0]
_MAX_STEPS = 40  # in each stage
_INTERCEPT_RIDGE = 1e-6  # the intercept is nearly unregularized
_BLOCK_ROWS = 20_000
_MAX_FLOAT32_CURVATURE = 5e5  # below this, float32's rounding stays well under the ridge
_WEAK_CURVATURE = 0.5  # relative to the ridge's curvature of 1


class LinearSVM:
    """Solves any number of two-class problems that share their features and costs.

    `features` is (n_rows, n_features): a column of ones for the intercept, then the others,
    roughly from the strongest to the weakest.
    """

    def __init__(self, features: np.ndarray, costs: np.ndarray) -> None:
        self.costs = costs
        self._features = features
        self._ridge = np.append(_INTERCEPT_RIDGE, np.ones(features.shape[1] - 1))
        self._first_hessian = _Hessian(features, costs, self._ridge)

    def solve(self, positive: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return the feature weights, and whether the solver converged."""
        signs = np.where(positive, 1.0, -1.0)
        weights, slack = np.zeros(len(self._ridge)), np.ones(len(signs))
        hessian = copy(self._first_hessian)
        for width, tolerance in _STAGES:
            for _ in range(_MAX_STEPS):
                hinge_slope = 0.5 + slack / (2 * width)  # from 0 to 1 in the quadratic region
                alpha = self.costs * hinge_slope.clip(0, 1)
                loss_gradient = -(signs * alpha).astype(np.float32) @ self._features
                gradient = self._ridge * weights + loss_gradient
                step = hessian.solve_step(gradient, np.abs(slack) < width, width)
                objective = (self._ridge * weights) @ weights / 2 + alpha @ np.maximum(slack, width)
                decrement = -gradient @ step
                converged = bool(decrement < tolerance * objective)
                if converged:
                    break
                gain = signs * (self._features @ step.astype(np.float32))
                length = self._search_step_length(
                    weights, step, decrement, hinge_slope, gain, width
                )
                weights, slack = weights + length * step, slack - length * gain
        return weights, converged

    def _search_step_length(
        self,
        weights: np.ndarray,
        step: np.ndarray,
        decrement: float,
        hinge_slope: np.ndarray,
        gain: np.ndarray,
        width: float,
    ) -> float:
        """Approximately minimise the objective along `step`, which adds `gain` to the margins."""
        ridge_slope, ridge_curvature = (self._ridge * step) @ weights, (self._ridge * step) @ step
        slope_change, weighted_gain = gain / (2 * width), self.costs * gain

        def compute_slope(length: float) -> float:
            if length == 0:
                return -decrement
            loss_slope = -(hinge_slope - length * slope_change).clip(0, 1) @ weighted_gain
            return ridge_slope + length * ridge_curvature + loss_slope

        if compute_slope(1) < 0.1 * decrement:
            return 1.0
        return brentq(compute_slope, 0, 1, xtol=1e-20, rtol=0.05, disp=False)


class _Hessian:
    """The objective's Hessian: a sum over the rows in the hinge's quadratic region.

    Few rows enter or leave that region in a step, so the sum is updated incrementally. The ridge
    dominates the curvature of the weak features, so only their diagonal is used. That changes the
    iterates, but not the optimum.
    """

    def __init__(self, features: np.ndarray, costs: np.ndarray, ridge: np.ndarray) -> None:
        self._costs, self._ridge = costs, ridge
        self._diagonal = np.einsum("i,ij,ij->j", costs.astype(np.float32), features, features)
        strong = np.flatnonzero(self._diagonal / (2 * _FINAL_WIDTH) > _WEAK_CURVATURE)
        self._strong_features = features[:, : strong.max(initial=0) + 1]
        self._is_quadratic = np.ones(len(costs), bool)  # true of all rows when the weights are zero
        self._products = self._sum_outer_products(self._is_quadratic)

    def solve_step(
        self, gradient: np.ndarray, is_quadratic: np.ndarray, width: float
    ) -> np.ndarray:
        self._update_rows(is_quadratic)
        n_strong = len(self._products)
        curvature = self._products / (2 * width)
        # The added trace keeps the system solvable when huge costs round the ridge away.
        curvature += np.diag(self._ridge[:n_strong] + 1e-14 * curvature.trace())
        share = np.count_nonzero(is_quadratic) / len(is_quadratic)
        step = -gradient / (self._ridge + share * self._diagonal / (2 * width))
        step[:n_strong] = -np.linalg.solve(curvature, gradient[:n_strong])
        return step

    def _update_rows(self, is_quadratic: np.ndarray) -> None:
        changed = is_quadratic != self._is_quadratic
        if np.count_nonzero(changed) >= np.count_nonzero(is_quadratic):
            self._products = self._sum_outer_products(is_quadratic)
        else:
            entered, left = changed & is_quadratic, changed & self._is_quadratic
            self._products = (
                self._products + self._sum_outer_products(entered) - self._sum_outer_products(left)
            )
        self._is_quadratic = is_quadratic

    def _sum_outer_products(self, mask: np.ndarray) -> np.ndarray:
        """Sum the outer products of the selected rows' strong features, weighted by cost."""
        rows = np.flatnonzero(mask)
        n_strong = self._strong_features.shape[1]
        products = np.zeros((n_strong, n_strong))
        curvature = self._costs[rows].sum() / (2 * _FINAL_WIDTH)
        precision = np.float32 if curvature < _MAX_FLOAT32_CURVATURE else np.float64
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            roots = np.sqrt(self._costs[block], dtype=precision)
            scaled = self._strong_features[block] * roots[:, None]
            products += scaled.T @ scaled
        return products
