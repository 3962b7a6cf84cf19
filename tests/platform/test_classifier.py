"""The search as an estimator."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import make_customers

from skewtune import SkewTuneClassifier, load_model


def test_a_frame_with_text_and_gaps_whose_rare_label_sorts_first():
    frame = make_customers()
    labels = frame.pop("churn").map({"yes": "gone", "no": "stayed"})
    model = SkewTuneClassifier("logistic", n_trials=3, workers=0).fit(frame, labels)
    assert len(model.trials_) == 3
    assert model.best_params_["C"] == model.trials_.C[model.trials_.score.idxmax()]
    model = pickle.loads(pickle.dumps(model))
    assert model.classes_.tolist() == ["gone", "stayed"]
    probabilities = model.predict_proba(frame[frame.columns[::-1]])
    assert probabilities[:, 0].mean() == pytest.approx(0.2, abs=0.04)
    assert probabilities[labels == "gone", 0].mean() > 0.6
    assert (model.predict(frame) == labels).mean() > 0.8


@pytest.mark.parametrize("labels", [("stayed", "gone"), (1, 0), (False, True), (2.0, -1.0)])
def test_a_saved_model_gives_the_same_labels_and_columns(labels, tmp_path):
    frame = make_customers()
    y = np.array(labels)[(frame.pop("churn") == "yes").astype(int)]
    search = SkewTuneClassifier("logistic", n_trials=1, min_recall=0.9, workers=0).fit(frame, y)
    search.save(tmp_path / "model.skewtune")
    model = load_model(tmp_path / "model.skewtune")
    assert model.classes_.tolist() == search.classes_.tolist() == sorted(labels)
    assert model.predict(frame).tolist() == search.predict(frame).tolist()
    assert (model.predict_proba(frame) == search.predict_proba(frame)).all()
    rare = search.predict_proba(frame)[:, sorted(labels).index(labels[1])]
    assert ((rare > search.threshold_) == (search.predict(frame) == labels[1])).all()


@pytest.mark.slow
def test_inside_cross_val_score_on_the_callers_ray(ray_cluster):
    frame = make_customers()
    labels = np.array(frame.pop("churn") == "yes")
    model = SkewTuneClassifier("tree", n_trials=4, workers=1)
    assert cross_val_score(model, frame, labels, cv=2, scoring="roc_auc").min() > 0.75


@parametrize_with_checks(
    [SkewTuneClassifier("logistic", n_trials=1, params={"C": 1.0}, workers=0)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are scaled to average 1, so "
        "that their unit changes neither the regularisation nor how much evidence there is"
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
