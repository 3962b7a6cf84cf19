"""Scores a candidate feature by the error of a simpler model that it explains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

SWEEP_COUNT = 3
# Ridge penalties of a cell's effect, in units of summed Hessians: when fitted, and when scored.
FIT_PENALTY, SCORE_PENALTY = 3.0, 0.5
MAX_STEP = 1.5
QUANTILE_COUNT, QUANTILE_SAMPLE_ROWS = 8, 500


@dataclass(frozen=True)
class Residuals:
    """The log loss's negative gradients and Hessians, for each class against the others."""

    gradients: np.ndarray  # (n_classes, n_rows)
    hessians: np.ndarray

    @classmethod
    def from_margins(cls, margins: np.ndarray, is_class: np.ndarray, weights: np.ndarray) -> Self:
        probabilities = 1 / (1 + np.exp(-margins.clip(-30, 30)))
        variances = probabilities * (1 - probabilities)
        return cls(weights * (is_class - probabilities), weights * variances)

    def sum_by_cell(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (n_classes, n_cells) sums of the gradients, and of the Hessians."""
        gradients, hessians = (
            np.array([np.bincount(cells, of_class) for of_class in values])
            for values in (self.gradients, self.hessians)
        )
        return gradients, hessians

    def sum_by_quantile(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `sum_by_cell` for the quantile bins of each of (n_candidates, n_rows) values."""
        sample = np.sort(candidates[:, :: max(1, candidates.shape[1] // QUANTILE_SAMPLE_ROWS)])
        edges = sample[:, sample.shape[1] * np.arange(1, QUANTILE_COUNT) // QUANTILE_COUNT]
        terms = np.vstack([self.gradients, self.hessians]).T
        cumulative = [(candidates <= edge[:, None]) @ terms for edge in edges.T]
        cumulative.append(np.broadcast_to(terms.sum(0), cumulative[0].shape))
        sums = np.diff(np.stack(cumulative, axis=2), axis=2, prepend=0)
        gradients, hessians = np.split(sums, 2, axis=1)
        return gradients, hessians


def compute_chi_square(gradients: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    """Return the score statistic of the cells' effects, from (..., n_classes, n_cells) sums."""
    return (gradients**2 / (hessians + SCORE_PENALTY)).sum((-2, -1))


def compute_z_score(gradients: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    """Standardize the statistic, so that candidates with different cell counts are comparable."""
    shrinkage = hessians / (hessians + SCORE_PENALTY)
    excess = compute_chi_square(gradients, hessians) - shrinkage.sum((-2, -1))
    return excess / np.sqrt(2 * (shrinkage**2).sum((-2, -1)) + 1e-9)


def fit_additive_model(
    column_cells: Sequence[np.ndarray], is_class: np.ndarray, weights: np.ndarray
) -> tuple[Residuals, Residuals, np.ndarray]:
    """Fit an effect for each cell of each column, by backfitting with Newton steps.

    `is_class` is (n_classes, n_rows). Return the residuals of the class priors, those of the
    additive model, and the variance of each column's effect.
    """
    priors = (is_class @ weights + 0.5) / (weights.sum() + 1)
    margins = np.repeat(np.log(priors / (1 - priors))[:, None], len(weights), axis=1)
    of_priors = residuals = Residuals.from_margins(margins, is_class, weights)
    effects = [np.zeros((len(is_class), cells.max() + 1)) for cells in column_cells]
    for sweep in range(SWEEP_COUNT):
        step_size = 1.0 if sweep else 0.5  # Short first steps divide correlated columns' effects.
        for cells, effect in zip(column_cells, effects, strict=True):
            gradients, hessians = residuals.sum_by_cell(cells)
            step = step_size * (gradients - FIT_PENALTY * effect) / (hessians + FIT_PENALTY)
            effect += step.clip(-MAX_STEP, MAX_STEP, out=step)
            margins += step.take(cells, axis=1)
            residuals = Residuals.from_margins(margins, is_class, weights)
    pairs = zip(column_cells, effects, strict=True)
    variances = [effect.take(cells, axis=1).var(axis=1).sum() for cells, effect in pairs]
    return of_priors, residuals, np.array(variances)
