"""Adjusts the threshold so that the final model flags the share of rows that `top` requests.

The out-of-fold threshold applies to a single fold model. A refitted model's scores have a larger
spread, and the scores of an average of fold models have a smaller one.
"""

from collections.abc import Mapping

import numpy as np

from skewtune.metrics import WeightedLabels, roc_auc
from skewtune.models.inference import thresholds
from skewtune.models.inference.decision import Decision
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.goal import Goal

LabelledScores = tuple[WeightedLabels, np.ndarray]
Probe = Mapping[str, np.ndarray]

# A probe has about as many rows as the out-of-fold threshold was fitted on. More add little.
MIN_SYNTHETIC_ROWS, MAX_PROBED_ROWS = 3000, 50_000
SWAPPED_SHARE = 0.3
MIN_FLAGGED_ROWS = 10


def probe_model(model: TunedModel, x: np.ndarray, ground_truth: WeightedLabels) -> Probe:
    """Return sample scores from which any `top` can be fitted. `x` holds the training rows."""
    n_rows, n_folds = min(len(x), MAX_PROBED_ROWS), len(model.blends[0].members)
    if n_folds == 1:
        rows = np.random.default_rng(0).permutation(len(x))[:n_rows]
        in_sample = {
            "y": ground_truth.y[rows],
            "scores": model.predict_scores(x[rows]).astype(np.float32),
        }
        return (
            in_sample
            if ground_truth.weights is None
            else in_sample | {"weights": ground_truth.weights[rows]}
        )
    # Most fold models were trained on any given training row, but none on a synthetic sample.
    scores = model.predict_member_scores(
        _generate_synthetic_rows(x, ground_truth.weights, max(n_rows, MIN_SYNTHETIC_ROWS))
    )
    fold_scores = [
        model.combine_scores([[member_scores[fold]] for member_scores in scores])
        for fold in range(n_folds)
    ]
    return {
        "scores": model.combine_scores(scores).astype(np.float32),
        "scores_by_fold": np.array(fold_scores, np.float32),
    }


def fit_top_share_threshold(
    decision: Decision, top: float, held_out: LabelledScores, probe: Probe
) -> Decision:
    """Return `decision`, which was fitted on `held_out`, with its threshold adjusted."""
    if "scores_by_fold" in probe:
        return decision.with_threshold(_fit_for_average(decision, top, held_out, probe))
    in_sample = WeightedLabels(probe["y"], probe.get("weights")), probe["scores"].astype(float)
    return decision.with_threshold(_fit_for_refit(decision, top, held_out, in_sample))


def _fit_for_refit(
    decision: Decision, top: float, held_out: LabelledScores, in_sample: LabelledScores
) -> float:
    """Interpolate between the in-sample and the held-out threshold, by the degree of overfitting.

    That degree is the relative decrease in 1 - ROC AUC from the held-out to the in-sample scores.
    """
    candidates, errors = [], []
    for ground_truth, scores in (held_out, in_sample):
        against_rest, positive = decision.to_one_vs_rest(ground_truth, decision.calibrate(scores))
        candidates.append(thresholds.fit_threshold(against_rest, positive, Goal(top=top)))
        both = np.column_stack([1 - positive, positive])
        errors.append(1 - roc_auc(against_rest.y, both, ground_truth.weights))
    overfitting = max(0.0, 1 - errors[1] / errors[0]) if errors[0] > 0 else 1.0
    return overfitting * candidates[0] + (1 - overfitting) * candidates[1]


def _fit_for_average(
    decision: Decision, top: float, held_out: LabelledScores, probe: Probe
) -> float:
    """Match the share of synthetic samples that the fold models flag individually."""

    def predict_positive(scores: np.ndarray) -> np.ndarray:
        return decision.calibrate(scores.astype(float))[:, decision.positive_index]

    ground_truth, scores = held_out
    against_rest, out_of_fold = decision.to_one_vs_rest(ground_truth, decision.calibrate(scores))
    threshold = thresholds.fit_threshold(against_rest, out_of_fold, Goal(top=top))
    share = float(
        np.mean(
            [predict_positive(fold_scores) > threshold for fold_scores in probe["scores_by_fold"]]
        )
    )
    averaged = predict_positive(probe["scores"])
    if share * len(averaged) < MIN_FLAGGED_ROWS or share == 1:  # too few to estimate
        return threshold
    unlabelled = WeightedLabels(np.zeros(len(averaged), int))
    return thresholds.fit_threshold(unlabelled, averaged, Goal(top=share))


def _generate_synthetic_rows(x: np.ndarray, weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Return training rows in which a random share of cells comes from another row."""
    rng, probabilities = (
        np.random.default_rng(0),
        None if weights is None else weights / weights.sum(),
    )
    indices = rng.choice(len(x), (2, n_rows), p=probabilities)
    rows, donors = x[indices[0]], x[indices[1]]
    return np.where(rng.random(rows.shape) < SWAPPED_SHARE, donors, rows)
