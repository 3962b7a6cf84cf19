import math

import numpy as np
import pytest
from imblearn.metrics import classification_report_imbalanced, geometric_mean_score
from sklearn import metrics as theirs

from skewtune.metrics import OBJECTIVES, compute_metric


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_metrics_match_the_libraries(n_classes, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.append(np.arange(n_classes).repeat(8), np.zeros(40, dtype=int)))
    scores = rng.integers(1, 5, (len(y), n_classes)) + np.eye(n_classes)[y]  # with many ties
    scores /= scores.sum(1, keepdims=True)
    predicted, binary = scores.argmax(1), n_classes == 2
    given, average = (scores[:, 1], "binary") if binary else (scores, "macro")
    report = classification_report_imbalanced(y, predicted, output_dict=True)
    expected = {
        "roc_auc": theirs.roc_auc_score(y, given, multi_class="ovo"),
        "average_precision": theirs.average_precision_score(y, given),
        "g_mean": geometric_mean_score(y, predicted),
        "f1": theirs.f1_score(y, predicted, average=average),
        "recall": theirs.recall_score(y, predicted, average=average),
        "precision": theirs.precision_score(y, predicted, average=average),
        "balanced_accuracy": theirs.balanced_accuracy_score(y, predicted),
        "mcc": theirs.matthews_corrcoef(y, predicted),
        "accuracy": theirs.accuracy_score(y, predicted),
        "paper_scl_f_measure": theirs.f1_score(y, predicted, average="weighted"),
        "paper_scl_g_mean": report["avg_geo"],
        "paper_scl_auc": theirs.roc_auc_score(np.eye(n_classes)[y], np.eye(n_classes)[predicted]),
    }
    assert {name: compute_metric(name, y, scores, predicted) for name in expected} == pytest.approx(
        expected
    )


def test_an_absent_class_is_skipped_and_a_single_class_gives_nan():
    y, scores = np.array([0, 0, 2, 2]), np.eye(3)[[0, 0, 2, 0]]
    assert compute_metric("roc_auc", y, scores, scores.argmax(1)) == 0.75
    assert compute_metric("g_mean", y, scores, scores.argmax(1)) == pytest.approx(0.5**0.5)
    y, scores = np.zeros(3, dtype=int), np.full((3, 2), 0.5)
    defined = {name for name in OBJECTIVES if not math.isnan(compute_metric(name, y, scores, y))}
    papers = {"paper_scl_accuracy", "paper_scl_f_measure", "paper_scl_g_mean"}
    assert defined == {"accuracy", "log_loss", "brier", *papers}


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_an_integer_weight_equals_repeating_the_row(n_classes, seed):
    rng = np.random.default_rng(seed)
    y, weights = rng.integers(n_classes, size=80), rng.integers(4, size=80)
    weights[y == 3] = 0
    scores = rng.integers(1, 5, (len(y), n_classes)) + np.eye(n_classes)[y]
    scores /= scores.sum(1, keepdims=True)
    rows = np.arange(len(y)).repeat(weights)
    for name in OBJECTIVES:
        written_out = compute_metric(name, y[rows], scores[rows], scores[rows].argmax(1))
        for unit in (1, 0.001):
            weighted = compute_metric(name, y, scores, scores.argmax(1), unit * weights)
            assert weighted == pytest.approx(written_out), name
    if n_classes == 2:
        expected = theirs.log_loss(y, scores, sample_weight=weights)
        assert compute_metric("log_loss", y, scores, y, weights) == pytest.approx(expected)
