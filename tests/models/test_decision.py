import numpy as np
import pytest

from skewtune.metrics import WeightedLabels, brier, compute_metric, roc_auc
from skewtune.models.inference import ensemble
from skewtune.models.inference.decision import Calibrator, Decision
from skewtune.models.inference.goal import Goal
from skewtune.models.network import softmax


def make_scores(n_rows, seed, prior=0.05, separation=2.0):
    """Return labels, and the scores of a Bayes-optimal model that assumes equal class priors."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < prior).astype(int)
    positive = 1 / (1 + np.exp(-separation * (rng.normal(size=n_rows) + separation * (y - 0.5))))
    return y, np.column_stack([1 - positive, positive])


def score_on_new_rows(goal, metric, n_rows=6000, seed=0):
    decision = Decision.fit(*make_scores(n_rows, seed), goal)
    y, scores = make_scores(20_000, 999)
    return compute_metric(metric, y, scores, decision.predict_labels(decision.calibrate(scores)))


def test_calibration_restores_the_prior_and_keeps_the_ranking():
    y, scores = make_scores(20_000, 1)
    calibrated = Calibrator.fit(*make_scores(6000, 0))(scores)
    assert calibrated[:, 1].mean() == pytest.approx(0.05, abs=0.006)
    assert brier(y, calibrated) < min(brier(y, scores), 0.05 * 0.95)
    assert roc_auc(y, calibrated) == pytest.approx(roc_auc(y, scores))


def test_calibration_has_positive_slope_and_smoothed_targets():
    y, scores = make_scores(300, 0)
    assert Calibrator.fit(y, scores[:, ::-1]).slope > 0
    assert Calibrator.fit(y, np.eye(2)[y])(np.eye(2))[1, 1] < 0.99


@pytest.mark.parametrize("metric", ["g_mean", "f1", "mcc", "accuracy"])
def test_threshold_maximizes_the_metric(metric):
    y, scores = make_scores(20_000, 999)
    thresholds = np.linspace(0.02, 0.995, 100)
    best = max(
        compute_metric(metric, y, scores, (scores[:, 1] > threshold).astype(int))
        for threshold in thresholds
    )
    assert score_on_new_rows(Goal(metric), metric) > best - 0.025


def test_a_requested_recall_or_precision_holds_on_new_rows():
    recalls = [score_on_new_rows(Goal(min_recall=0.9), "recall", 600, seed) for seed in range(30)]
    assert 0.89 < np.mean(recalls) < 0.94
    precisions = [
        score_on_new_rows(Goal(min_precision=0.6), "precision", 3000, s) for s in range(10)
    ]
    assert 0.58 < np.mean(precisions) < 0.68


def test_a_cost_ratio_gives_bayes_threshold():
    decision = Decision.fit(*make_scores(500, 0), Goal(cost_ratio=9))
    assert decision.predict_labels(np.array([[0.91, 0.09], [0.89, 0.11]])).tolist() == [0, 1]


def test_paper_metric_uses_uncalibrated_scores():
    assert Decision.fit(*make_scores(500, 0), Goal("paper_scl_auc")) == Decision()


def test_class_weights_are_balanced_unless_the_metric_is_accuracy():
    y = np.repeat([0, 1, 2], [80, 15, 5])
    scores = np.random.default_rng(0).dirichlet(np.ones(3), 100)
    weights = Decision.fit(y, scores, Goal("g_mean")).weights
    assert weights[2] > 2 * weights[1] > 6 * weights[0]
    assert np.ptp(Decision.fit(y, scores, Goal("accuracy")).weights) == 0


def test_ensemble_weights_leave_the_prior_as_row_count_grows():
    def fit_better_weight(n_rows, noise=0.5):
        y, good = make_scores(n_rows, 0, prior=0.1)
        noisy = good * np.random.default_rng(1).lognormal(0, noise, good.shape)
        blends, scores = ensemble.fit_ensemble_weights(
            y, [[good], [noisy / noisy.sum(1, keepdims=True)]], [1, 1]
        )
        assert np.allclose(scores.sum(1), 1)
        return blends[0].weight

    assert 0.35 < fit_better_weight(100) < 0.85
    assert fit_better_weight(50_000) > 0.85
    assert fit_better_weight(50_000, noise=1.5) == 1


def test_top_flags_that_share_of_new_rows():
    decision = Decision.fit(*make_scores(6000, 0), Goal(top=0.05))
    _, scores = make_scores(20_000, 999)
    assert decision.predict_labels(decision.calibrate(scores)).mean() == pytest.approx(
        0.05, abs=0.005
    )
    assert decision.describe()["goal"] == {"top": 0.05}


@pytest.mark.parametrize("constraint", [{"top": 0.3}, {"min_recall": 0.9}, {"min_precision": 0.7}])
def test_a_goal_holds_for_one_class_of_several(constraint):
    def make_three_classes(seed):
        rng = np.random.default_rng(seed)
        y = rng.choice(3, 6000, p=[0.1, 0.6, 0.3])
        return y, softmax(rng.normal(size=(len(y), 3)) + 2 * np.eye(3)[y])

    goal = Goal(positive=0, **constraint)
    decision, (y, scores) = Decision.fit(*make_three_classes(0), goal), make_three_classes(1)
    probabilities = decision.calibrate(scores)
    predicted = decision.predict_labels(probabilities)
    metrics = goal.compute_metrics(WeightedLabels(y), probabilities, predicted)
    ((name, expected),) = constraint.items()
    assert metrics[name.removeprefix("min_").replace("top", "flagged")] == pytest.approx(
        expected, abs=0.04
    )
    assert metrics["lift"] == pytest.approx((y[predicted == 0] == 0).mean() / (y == 0).mean())
    assert ((predicted == 0) == (probabilities[:, 0] > decision.describe()["threshold"])).all()
    assert set(predicted) == {0, 1, 2}


@pytest.mark.parametrize(
    "goal", [Goal(), Goal("f1"), Goal(top=0.05), Goal(min_recall=0.8), Goal(min_precision=0.5)]
)
def test_row_weights_match_duplicated_rows(goal):
    y, scores = make_scores(3000, 0, prior=0.3)
    weights = np.where(y == 1, 1, 1 + np.arange(len(y)) % 9)
    rows = np.arange(len(y)).repeat(weights)
    duplicated = Decision.fit(y[rows], scores[rows], goal)
    for unit in (1, 1e-4):
        weighted = Decision.fit(y, scores, goal, unit * weights)
        assert np.allclose(weighted.calibrate(scores), duplicated.calibrate(scores), atol=1e-4)
        assert weighted.weights == pytest.approx(duplicated.weights, abs=0.005)
