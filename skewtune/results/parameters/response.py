"""Fits an additive model of one dataset's scores, with a response curve for each parameter.

A trial's score is its split's intercept, plus one smooth curve for each parameter, plus noise.
The joint fit prevents confounding when a searcher samples parameters in correlation.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from skewtune.results.parameters.scale import Scale
from skewtune.results.parameters.trial_samples import ABSENT, TrialSample

# Scores are printed to three decimals, and a smaller difference is flat whatever the noise.
MIN_NOISE = 0.001
PENALTIES = np.geomspace(0.01, 1e5, 29)
MAD_TO_SD = 1.4826
# Candidate prior scales of a repeated config's own effect, relative to a basis function's.
CONFIG_EFFECT_WEIGHTS = (0.0, 1.0, 3.0, 10.0, 30.0)
MAX_CONFIG_EFFECTS = 200


@dataclass(frozen=True, eq=False)
class Response:
    """One parameter's curve, with an entry for each value of its scale."""

    scale: Scale
    curve: np.ndarray  # the expected score, up to a constant
    tried: np.ndarray  # whether trials reached this value
    noise: float  # the standard deviation of single trials about the curves
    curves_without_split: dict[
        Hashable, np.ndarray
    ]  # by split, the curve from the other splits alone
    partial_residuals: tuple[np.ndarray, np.ndarray]  # (scale indices, values)

    @property
    def peak(self) -> int:
        return find_highest(self.curve, self.tried)

    @property
    def effect(self) -> float:
        """The score difference between the best and the worst tried value."""
        return float(np.ptp(self.curve[self.tried]))

    @property
    def flat(self) -> np.ndarray:
        """The indices around the peak whose score is within one trial's noise of it."""
        is_flat = self.tried & (self.curve >= self.curve[self.peak] - self.noise)
        if self.scale.ordered:
            segments = np.cumsum(~is_flat)
            is_flat &= segments == segments[self.peak]
        return np.flatnonzero(is_flat)


def find_highest(curve: np.ndarray, allowed: np.ndarray) -> int:
    """The index of the highest allowed value: the middle one, if several tie."""
    tied = np.flatnonzero(allowed & (curve >= curve[allowed].max() - 1e-9))
    return int(tied[len(tied) // 2])


def fit_responses(sample: TrialSample, scales: Mapping[str, Scale]) -> dict[str, Response]:
    """By parameter. `build_sample` must have more trials than splits."""
    split_count, y = len(sample.split_names), sample.scores
    degrees_of_freedom = len(y) - split_count
    blocks = [_build_features(sample.indices[name], scale) for name, scale in scales.items()]
    basis_count = sum(block.shape[1] for block in blocks)
    x = np.hstack([*blocks, _build_config_indicators(sample)])
    split_rows = [sample.splits == split for split in range(split_count)]
    for rows in split_rows:
        x[rows] -= x[rows].mean(0)

    x, penalty = _select_penalty(x, y, basis_count, degrees_of_freedom)
    gram, moments = x.T @ x, x.T @ y
    penalised = gram + penalty * np.eye(len(gram))
    weights = np.linalg.solve(penalised, moments)
    weights_without = {
        name: np.linalg.solve(penalised - x[rows].T @ x[rows], moments - x[rows].T @ y[rows])
        for name, rows in zip(sample.split_names, split_rows, strict=True)
        if split_count > 1
    }
    residuals = y - x[:, :basis_count] @ weights[:basis_count]
    effective_parameter_count = np.diag(np.linalg.solve(penalised, gram))[:basis_count].sum()
    # A robust estimate, so that a few collapsed trials do not inflate the noise.
    residual_sd = MAD_TO_SD * np.median(np.abs(residuals - np.median(residuals)))
    noise = max(
        MIN_NOISE,
        float(
            residual_sd * np.sqrt(len(y) / max(1, degrees_of_freedom - effective_parameter_count))
        ),
    )

    responses, start = {}, 0
    for (name, scale), block in zip(scales.items(), blocks, strict=True):
        columns = slice(start, start := start + block.shape[1])
        is_valid = (sample.indices[name] != ABSENT) & ~sample.failed
        if is_valid.any():
            indices, curve = sample.indices[name][is_valid], scale.basis @ weights[columns]
            curves_without_split = {
                split: scale.basis @ w[columns] for split, w in weights_without.items()
            }
            partial_residuals = indices, curve[indices] + residuals[is_valid]
            responses[name] = Response(
                scale,
                curve,
                _get_tried_mask(indices, scale),
                noise,
                curves_without_split,
                partial_residuals,
            )
    return responses


def compute_importances(curves: Mapping[str, Response]) -> dict[str, float]:
    """Each curve's share of their variance over the values tried: functional ANOVA's main effects.

    Empty if only one parameter varies, or all curves are constant.
    """
    variances = {
        name: float(response.curve[response.tried].var())
        for name, response in curves.items()
        if response.tried.sum() > 1
    }
    total = sum(variances.values())
    if len(variances) < 2 or total < 1e-18:
        return {}
    return {name: variance / total for name, variance in variances.items()}


def _build_features(indices: np.ndarray, scale: Scale) -> np.ndarray:
    return np.where((indices != ABSENT)[:, None], scale.basis[indices], 0.0)


def _build_config_indicators(sample: TrialSample) -> np.ndarray:
    """A column for each config that recurs, as a grid's or a recorded table's do on every split.

    It absorbs the config's interaction effects, which would otherwise bias the curves.
    """
    if len(sample.indices) < 2:
        return np.empty((len(sample.scores), 0))
    configs = np.column_stack(list(sample.indices.values()))
    _, config_indices, counts = np.unique(configs, axis=0, return_inverse=True, return_counts=True)
    most_frequent = np.argsort(-counts, kind="stable")[:MAX_CONFIG_EFFECTS]
    return (config_indices.reshape(-1, 1) == most_frequent[counts[most_frequent] > 1]).astype(float)


def _select_penalty(
    x: np.ndarray, y: np.ndarray, basis_count: int, degrees_of_freedom: int
) -> tuple[np.ndarray, float]:
    """Maximize the marginal likelihood. Return `x` with weighted indicators, and the penalty."""
    gram, moments, fits = x.T @ x, x.T @ y, []
    for weight in CONFIG_EFFECT_WEIGHTS:
        factors = np.where(np.arange(len(gram)) < basis_count, 1.0, weight)
        deviances = _compute_deviances(
            gram * np.outer(factors, factors), moments * factors, y @ y, degrees_of_freedom
        )
        fits.append((deviances.min(), PENALTIES[deviances.argmin()], factors))
    _, penalty, factors = min(fits, key=lambda fit: fit[0])
    return x * factors, float(penalty)


def _get_tried_mask(indices: np.ndarray, scale: Scale) -> np.ndarray:
    all_indices = np.arange(len(scale.values))
    if scale.ordered:
        return (indices.min() <= all_indices) & (all_indices <= indices.max())
    return np.isin(all_indices, indices)


def _compute_deviances(
    gram: np.ndarray, moments: np.ndarray, total: float, degrees_of_freedom: int
) -> np.ndarray:
    """The deviance under each ridge penalty. Pure noise favours a constant curve.

    scikit-learn's BayesianRidge would ignore the degree of freedom that each split's mean uses.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvalues = eigenvalues.clip(min=0)
    projections = eigenvectors.T @ moments
    unexplained = total - (projections**2 / (eigenvalues + PENALTIES[:, None])).sum(1)
    complexity = np.log1p(eigenvalues / PENALTIES[:, None]).sum(1)
    return degrees_of_freedom * np.log(np.maximum(unexplained, 1e-30)) + complexity
