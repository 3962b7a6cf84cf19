"""The final model of a selection: a weighted ensemble of its best configs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skewtune.data.encoding import Encoder
from skewtune.metrics import WeightedLabels, Weights, compute_typical_weight
from skewtune.models.inference.decision import Calibrator, Decision
from skewtune.models.members import Scorer

# The prior's strength, as a number of rows that only one component predicts correctly.
PRIOR_ROWS = 4.0
# A component with a smaller weight is dropped, to save prediction time.
MIN_WEIGHT = 0.02
N_EM_STEPS = 300


@dataclass(frozen=True)
class EncodedAverage:
    """The mean of models that were fitted on the same rows, with the encoder of those rows."""

    encoder: Encoder | None  # None for models that take unencoded columns
    models: list[Scorer]

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        encoded = self.encoder(x) if self.encoder else x
        return average_scores([model.predict_proba(encoded) for model in self.models])


@dataclass(frozen=True)
class WeightedComponent:
    """One component of an ensemble. `calibrator` puts all components' scores on one scale."""

    weight: float
    calibrator: Calibrator | None
    n_members: int = 1
    members: list[Scorer] = field(default_factory=list)
    takes_columns: bool = False  # takes category codes and NaN, bypassing the encoder

    def compute_contribution(self, scores: Sequence[Any]) -> np.ndarray:
        """Return this component's term of the ensemble's scores, given each member's `scores`."""
        averaged = average_scores(scores)
        return self.weight * (self.calibrator(averaged) if self.calibrator else averaged)


@dataclass(frozen=True)
class TunedModel:
    encoder: Encoder
    blends: list[WeightedComponent]
    decision: Decision

    def predict_scores(self, x: np.ndarray) -> np.ndarray:
        """Return scores before the final calibration. `x` is unencoded, as in a `Dataset`."""
        return self.combine_scores(self.predict_member_scores(x))

    def predict_member_scores(self, x: np.ndarray) -> list[list[np.ndarray]]:
        """Return scores indexed by component, then by member."""
        scores = []
        for component in self.blends:
            inputs = x if component.takes_columns else self.encoder(x)
            scores.append([member.predict_proba(inputs) for member in component.members])
        return scores

    def combine_scores(self, member_scores: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        pairs = zip(self.blends, member_scores, strict=True)
        terms = [component.compute_contribution(scores) for component, scores in pairs]
        return np.stack(terms).sum(axis=0)

    def select_fold(self, fold: int) -> "TunedModel":
        """Keep member `fold` (modulo the count) of each component: one fold's models if bagged."""
        blends = [
            replace(component, members=[component.members[fold % len(component.members)]])
            for component in self.blends
        ]
        return replace(self, blends=blends)


def average_scores(scores: Sequence[Any]) -> np.ndarray:
    return np.stack(scores).mean(axis=0)


def fit_ensemble_weights(
    y: np.ndarray,
    groups: Sequence[Sequence[Any]],
    priors: Sequence[float],
    weights: Weights = None,
) -> tuple[list[WeightedComponent], np.ndarray]:
    """Fit a component per group of out-of-fold scores. Also return the ensemble's scores."""
    if len(groups) == 1:
        return [WeightedComponent(1.0, None, len(groups[0]))], average_scores(groups[0])
    means = [average_scores(scores) for scores in groups]
    calibrators = [Calibrator.fit(y, scores, weights) for scores in means]
    calibrated = [calibrator(scores) for calibrator, scores in zip(calibrators, means, strict=True)]
    shares = _fit_mixture_weights(WeightedLabels(y, weights), calibrated, priors)
    blends = [
        WeightedComponent(share, calibrator, n_members=len(scores))
        for share, calibrator, scores in zip(shares, calibrators, groups, strict=True)
    ]
    terms = [share * scores for share, scores in zip(shares, calibrated, strict=True)]
    return blends, np.sum(terms, axis=0)


def _fit_mixture_weights(
    ground_truth: WeightedLabels, probabilities: list[np.ndarray], priors: Sequence[float]
) -> list[float]:
    """Fit the mixture weights by EM, as the maximum a posteriori estimate on held-out labels.

    A component whose errors differ from the others' gets weight even if it is the worst alone. With
    about a dozen rare rows, the weights stay close to `priors`.
    """
    y, rows = ground_truth.y, np.ones(len(ground_truth))
    if ground_truth.weights is not None:
        is_rare = y != np.bincount(y, ground_truth.weights).argmax()
        rows = ground_truth.weights / compute_typical_weight(ground_truth.weights[is_rare])
    likelihoods = np.array([scores[np.arange(len(y)), y] + 1e-12 for scores in probabilities])
    prior = shares = np.array(priors) / sum(priors)
    for _ in range(N_EM_STEPS):
        responsibilities = shares * (likelihoods @ (rows / (shares @ likelihoods)))
        shares = (responsibilities + PRIOR_ROWS * prior) / (rows.sum() + PRIOR_ROWS)
    shares = np.where(shares < min(MIN_WEIGHT, shares.max()), 0, shares)
    return (shares / shares.sum()).tolist()
