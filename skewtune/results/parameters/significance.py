"""Whether trials show that a parameter affects the score: an F-test on the ranks of the scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from skewtune.results.parameters.scale import Scale
from skewtune.results.parameters.trial_samples import ABSENT, TrialSample
from skewtune.results.statistics import DECIMALS

POLYNOMIAL_DEGREE = 3
# With fewer residual degrees of freedom, a curve cannot be told from noise.
MIN_DEGREES_OF_FREEDOM = 4


@dataclass(frozen=True)
class EffectTests:
    """One dataset's tests. Each parameter is tested with all others in the model."""

    degrees_of_freedom: int  # of the residuals
    z_scores: dict[str, float]  # standard normal if the parameter has no effect


def run_effect_tests(sample: TrialSample, scales: Mapping[str, Scale]) -> EffectTests:
    """With several varied parameters, a config that recurs on many splits is one observation.

    Otherwise six fixed configs on six splits would count as 36, and whatever distinguishes the
    best of them would pass for the effect of each of its values.
    """
    varied = {name: column for name, column in sample.indices.items() if np.ptp(column)}
    if not varied:
        return EffectTests(0, {})
    configs, scores = np.column_stack(list(varied.values())), sample.scores
    if len(varied) > 1:
        configs, config_indices = np.unique(configs, axis=0, return_inverse=True)
        scores = np.bincount(config_indices, scores) / np.bincount(config_indices)
    # Each split's mean has been subtracted, which uses a degree of freedom.
    observation_count = min(len(scores), len(sample.scores) - len(sample.split_names) + 1)
    y = _rank_scores(scores)
    blocks = {
        name: _build_features(column, scales[name])
        for name, column in zip(varied, configs.T, strict=True)
    }
    residual_sum, rank = _fit_least_squares(list(blocks.values()), y)
    if (degrees_of_freedom := observation_count - rank) < MIN_DEGREES_OF_FREEDOM:
        return EffectTests(max(0, degrees_of_freedom), {})
    z_scores = {}
    for name in blocks:
        others = [block for other, block in blocks.items() if other != name]
        reduced_sum, reduced_rank = _fit_least_squares(others, y)
        if tested_count := rank - reduced_rank:
            explained = max(0.0, reduced_sum - residual_sum) / tested_count
            f = explained / max(residual_sum / degrees_of_freedom, 1e-9)
            z_scores[name] = _convert_f_to_z(f, tested_count, degrees_of_freedom)
    return EffectTests(degrees_of_freedom, z_scores)


def combine_z_scores(z_scores: Sequence[float]) -> float | None:
    """The one-sided p-value over datasets, by Stouffer's method. None without any test."""
    return NormalDist().cdf(-sum(z_scores) / math.sqrt(len(z_scores))) if z_scores else None


def _rank_scores(scores: np.ndarray) -> np.ndarray:
    """With ties averaged. A report of one model does not import SciPy."""
    _, indices, counts = np.unique(scores.round(DECIMALS), return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[indices]


def _build_features(indices: np.ndarray, scale: Scale) -> np.ndarray:
    if not scale.ordered:
        return indices[:, None] == np.unique(indices)
    is_absent, positions = indices == ABSENT, 2 * indices / len(scale.values) - 1
    powers = np.vander(positions, POLYNOMIAL_DEGREE + 1)
    return np.column_stack([np.where(is_absent[:, None], 0.0, powers), is_absent])


def _fit_least_squares(blocks: Sequence[np.ndarray], y: np.ndarray) -> tuple[float, int]:
    """The residual sum of squares, and the rank of the design with its intercept."""
    design = np.column_stack([np.ones(len(y)), *blocks])
    coefficients, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-9)
    return float(np.sum((y - design @ coefficients) ** 2)), int(rank)


def _convert_f_to_z(f: float, numerator_degrees: int, denominator_degrees: int) -> float:
    """Paulson's normal approximation to the F distribution."""
    a, b, root = 2 / (9 * numerator_degrees), 2 / (9 * denominator_degrees), math.cbrt(f)
    return ((1 - b) * root - (1 - a)) / math.sqrt(b * root**2 + a)
