"""The prior over config scores on a new dataset, built from searches on other datasets."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from skewtune import space as spaces
from skewtune.searchers.experience import Experience, RecordedSearch
from skewtune.space import Choice, Config, Dimension

# The kernel's length scale in coordinates, before scaling by sqrt(number of dimensions).
LENGTH_SCALE = 0.3
# Relative to a smooth component of variance 1: a config's own variance, and the noise variance.
NUGGET_VARIANCE, RECORDED_NOISE_VARIANCE = 0.3, 0.1
# The difference in log dataset size at which a recorded search has half its weight.
SIZE_SCALE = 1.0
# The number of rare rows at which a trial's noise variance equals the signal variance.
UNIT_NOISE_RARE_ROWS = 10
# A new dataset may resemble no recorded one, so add synthetic surfaces of this total weight.
SYNTHETIC_COUNT, SYNTHETIC_WEIGHT = 32, 4.0
MIN_CONFIGS = 4


@dataclass(frozen=True)
class Prior:
    """Weighted samples of the candidates' standardized scores on a new dataset."""

    candidates: list[Config]
    n_recorded: int  # the number of leading candidates that were scored on other datasets
    points: np.ndarray  # their coordinates
    surfaces: np.ndarray  # (n_surfaces, n_candidates)
    weights: np.ndarray  # (n_surfaces,), summing to 1
    covariance: np.ndarray  # between candidates, over the surfaces
    noise: float  # the noise variance of a trial's score

    @classmethod
    def from_experience(
        cls,
        experience: Experience,
        dimensions: dict[str, Dimension],
        candidates: list[Config],
        n_recorded: int,
    ) -> "Prior":
        points = spaces.compute_coordinates(dimensions, candidates)
        surfaces = {
            recorded: _predict_surface(recorded, dimensions, candidates)
            for recorded in experience.lessons
        }
        known = {recorded: values for recorded, values in surfaces.items() if values is not None}
        recorded_surfaces = np.array(list(known.values())).reshape(-1, len(points))
        similarity = _compute_size_similarity(list(known), experience)
        centre = similarity @ recorded_surfaces / (similarity.sum() + 1)
        smooth = _compute_rbf_kernel(points, points, len(dimensions))
        samples = np.random.default_rng(0).standard_normal((SYNTHETIC_COUNT // 2, len(points)))
        samples = np.vstack([samples, -samples])  # antithetic, so they favour no candidate
        synthetic = centre + samples @ np.linalg.cholesky(smooth + 1e-6 * np.eye(len(points))).T
        weights = np.append(
            similarity, np.full(SYNTHETIC_COUNT, SYNTHETIC_WEIGHT / SYNTHETIC_COUNT)
        )
        deviations = (recorded_surfaces - centre) * np.sqrt(similarity)[:, None]
        covariance = (deviations.T @ deviations + SYNTHETIC_WEIGHT * smooth) / weights.sum()
        all_surfaces, noise = (
            np.vstack([recorded_surfaces, synthetic]),
            UNIT_NOISE_RARE_ROWS / experience.n_rare,
        )
        return cls(
            candidates, n_recorded, points, all_surfaces, weights / weights.sum(), covariance, noise
        )

    def compute_posterior(self, tried: list[int], scores: list[float]) -> np.ndarray:
        """Condition `surfaces` on the `scores` of the candidates at `tried`, by Matheron's rule.

        Only ranks are used, since the scores' mean and scale are unknown and outliers are common.
        """
        if len(tried) < 2:
            return self.surfaces
        gram = self.covariance[np.ix_(tried, tried)] + self.noise * np.eye(len(tried))
        expected = self.weights @ self.surfaces[:, tried]
        spread = np.sqrt(expected.var() + gram.diagonal().mean() - gram.mean())
        residuals = spread * compute_normal_scores(np.array(scores)) - self.surfaces[:, tried]
        # The constant 100 is the prior variance of the dataset's mean score.
        return self.surfaces + np.linalg.solve(gram + 100, residuals.T).T @ self.covariance[tried]


def compute_normal_scores(scores: np.ndarray) -> np.ndarray:
    """Map `scores` by rank to normal quantiles of variance 1, preserving ties."""
    ordered = np.sort(scores)
    ranks = (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2
    quantiles = np.array([NormalDist().inv_cdf(rank / len(scores)) for rank in ranks])
    return (quantiles - quantiles.mean()) / (quantiles.std() or 1)


def _predict_surface(
    recorded: RecordedSearch, dimensions: dict[str, Dimension], candidates: list[Config]
) -> np.ndarray | None:
    """Predict the candidates' scores from `recorded`, using the parameters that both share."""
    shared = {
        name: dimension for name, dimension in dimensions.items() if name in recorded.searched
    }
    usable = [
        index for index, config in enumerate(recorded.configs) if _has_coordinates(config, shared)
    ]
    if not shared or len(usable) < MIN_CONFIGS:
        return None
    recorded_points = spaces.compute_coordinates(
        shared, [recorded.configs[index] for index in usable]
    )
    scores = np.array(recorded.scores)[usable]
    scores = (scores - scores.mean()) / (scores.std() or 1)
    candidate_points = spaces.compute_coordinates(shared, candidates)
    if len(shared) == len(recorded.searched):
        gram, cross = (
            _compute_nugget_kernel(points, recorded_points, len(shared))
            for points in (recorded_points, candidate_points)
        )
        noise = RECORDED_NOISE_VARIANCE
    else:  # The effect of the other parameters counts as noise.
        gram, cross = (
            _compute_rbf_kernel(points, recorded_points, len(shared))
            for points in (recorded_points, candidate_points)
        )
        noise = len(recorded.searched) / len(shared) - 1 + NUGGET_VARIANCE + RECORDED_NOISE_VARIANCE
    return cross @ np.linalg.solve(gram + noise * np.eye(len(recorded_points)), scores)


def _has_coordinates(config: Config, dimensions: dict[str, Dimension]) -> bool:
    return all(
        _has_coordinate(config.get(name), dimension) for name, dimension in dimensions.items()
    )


def _has_coordinate(value: Any, dimension: Dimension) -> bool:
    """A number outside the searched range also has one, and informs about that range's bound."""
    is_number = type(value) in (int, float)
    if isinstance(dimension, Choice):
        return dimension.holds(value) or (dimension.is_numeric and is_number)
    return is_number and (value > 0 or not dimension.log)


def _compute_size_similarity(searches: list[RecordedSearch], experience: Experience) -> np.ndarray:
    """Each search's weight: 1 if its dataset has the same size as the new one."""
    sizes = np.log([[recorded.n_rows, recorded.n_rare] for recorded in searches]).reshape(-1, 2)
    distances = ((sizes - np.log([experience.n_rows, experience.n_rare])) ** 2).sum(1)
    return 1 / (1 + distances / SIZE_SCALE**2)


def _compute_nugget_kernel(left: np.ndarray, right: np.ndarray, n_dimensions: int) -> np.ndarray:
    smooth = _compute_rbf_kernel(left, right, n_dimensions)
    return smooth + NUGGET_VARIANCE * (smooth > 1 - 1e-9)


def _compute_rbf_kernel(left: np.ndarray, right: np.ndarray, n_dimensions: int) -> np.ndarray:
    squares = (left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T
    return np.exp(-squares.clip(min=0) / (2 * LENGTH_SCALE**2 * n_dimensions))
