"""Inner folds, and the score of predictions that were made out of fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skewtune.data.encoding import Encoder
from skewtune.metrics import SCORE_METRICS, WeightedLabels, apply_sign
from skewtune.models.inference.decision import Decision
from skewtune.models.inference.goal import Goal
from skewtune.models.members import Scorer, TrainingSet
from skewtune.storage.records import COSTS, FoldScores, Report


@dataclass(frozen=True, eq=False)
class Fold:
    train: TrainingSet
    x: np.ndarray  # the held-out rows
    y: np.ndarray
    weights: np.ndarray | None = None
    encoder: Encoder | None = None  # the encoder that produced `x` and `train.x`
    # Without the `prevalence` reweighting, which a model's raw probabilities do not have.
    unadjusted_truth: WeightedLabels | None = None

    @property
    def truth(self) -> WeightedLabels:
        return WeightedLabels(self.y, self.weights)


def predict_out_of_fold(models: Sequence[Scorer], folds: Sequence[Fold]) -> np.ndarray:
    """Each model's scores for its fold's held-out rows, fold after fold."""
    pairs = zip(models, folds, strict=True)
    return np.vstack([model.predict_proba(fold.x) for model, fold in pairs])


def score_predictions(goal: Goal, folds: Sequence[WeightedLabels], scores: np.ndarray) -> float:
    """The mean of the goal's metric over the folds that define it, negated if lower is better."""
    return average_fold_scores(score_folds(goal, folds, scores))


def score_folds(goal: Goal, folds: Sequence[WeightedLabels], scores: np.ndarray) -> FoldScores:
    """The goal's metric on each fold, negated if lower is better. `scores` runs fold by fold."""
    if not np.isfinite(scores).all():
        return (None,) * len(folds)
    predicted = np.empty(len(scores))
    if goal.metric not in SCORE_METRICS:
        truth = WeightedLabels.concatenate(folds)
        decision = Decision.fit(truth.y, scores, goal, truth.weights)
        scores = decision.calibrate(scores)
        predicted = decision.predict_labels(scores)
    boundaries = np.cumsum([len(fold) for fold in folds])[:-1]
    values = map(
        goal.evaluate_metric, folds, np.split(scores, boundaries), np.split(predicted, boundaries)
    )
    return tuple(
        float(apply_sign(goal.metric, value)) if math.isfinite(value) else None for value in values
    )


def average_fold_scores(fold_scores: FoldScores) -> float:
    """Return NaN if no fold's score is defined."""
    score = Report(1.0, fold_scores).score
    return score if math.isfinite(score) else math.nan


def score_objectives(
    goal: Goal, objectives: Sequence[str], folds: Sequence[WeightedLabels], scores: np.ndarray
) -> dict[str, float]:
    """Score each metric among `objectives` as if it were the goal's. Undefined ones are omitted."""
    values = {
        name: score_predictions(replace(goal, metric=name, custom=None), folds, scores)
        for name in objectives
        if name not in COSTS
    }
    return {name: value for name, value in values.items() if not math.isnan(value)}
