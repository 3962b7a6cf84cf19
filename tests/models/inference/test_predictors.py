"""A reloaded estimator predicts the same as the fitted one."""

import pickle

import numpy as np
import pytest

from skewtune.models.inference import archive
from skewtune.models.inference.compiled import compile_model
from skewtune.models.inference.predictors import trees
from skewtune.models.inference.predictors.base import Predictor
from skewtune.models.members import Member
from skewtune.trainables.comparison import COMPARISON_METHODS
from skewtune.trainables.registry import find_trainable

SMALL = {
    "mlp": {"hidden_layer_sizes": [6, 5], "max_iter": 20},
    "forest": {"n_estimators": 5},
    "balanced-forest": {"n_estimators": 5},
    "extra-trees": {"n_estimators": 5},
    "boosted-trees": {"max_iter": 5, "min_samples_leaf": 3},
}
CASES = [
    *((family, {}) for family in COMPARISON_METHODS),
    *(("mlp", {"activation": name}) for name in ("identity", "logistic", "tanh")),
    *(("svm", {"kernel": name, "coef0": 0.5}) for name in ("linear", "poly", "sigmoid")),
    ("svm", {"probability": True}),
    ("svm", {"probability": True, "recentre": True}),
    ("svm", {"gamma": 1e5, "scaling": None}),
    ("smote+svm", {"gamma": 30.0}),
    ("knn", {"weights": "distance", "p": 1.5, "scaling": None}),
    ("knn", {"metric": "cosine"}),
    ("knn", {"metric": "seuclidean", "metric_params": {"V": [1, 2, 3, 4]}}),
    ("tree", {"scaling": None}),
    ("tree", {"min_samples_split": 1000}),
    ("boosted-trees", {"recentre": True, "scaling": None}),
    ("boosted-trees", {"categorical_features": [1, 3], "scaling": None}),
    ("logistic", {"recentre": True, "fit_intercept": False}),
    ("weighted-svm", {"max_exact_rows": 10, "recentre": True, "scaling": "bins"}),
]


def load_first_member(path):
    return archive.load_archive(path)[0].blends[0].members[0]


@pytest.mark.parametrize("labels", [(0, 1), (0, 1, 2, 4)], ids=["two", "several, one absent"])
@pytest.mark.parametrize(("family", "config"), CASES, ids=str)
def test_reloaded_predictor_matches_estimator_in_any_batch(
    make_training_set, save_scorers, family, config, labels
):
    data = make_training_set(labels, n_classes=max(labels) + 1)
    (fitted,) = find_trainable(family).fit([Member(SMALL.get(family, {}) | config, data)], "cpu")
    loaded = load_first_member(save_scorers(fitted, n_classes=data.n_classes))
    assert isinstance(loaded.estimator, Predictor)

    # Halves lie on thresholds. Just above them, float32 and float64 take different sides.
    x = np.vstack([data.x, data.x + 0.5, data.x + 0.5 + 1e-10, data.x * 1.37])
    expected = fitted.predict_proba(x)
    np.testing.assert_allclose(loaded.predict_proba(x), expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(loaded.predict_proba(x[-1:]), expected[-1:], rtol=0, atol=1e-9)
    path = save_scorers(pickle.loads(pickle.dumps(loaded)), n_classes=data.n_classes)
    compiled = compile_model(archive.load_archive(path).model)
    np.testing.assert_allclose(compiled.predict_scores(x), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("family", ["forest", "boosted-trees"])
def test_trees_handle_missing_values_and_multiple_batches(
    make_training_set, save_scorers, monkeypatch, family
):
    monkeypatch.setattr(trees, "BATCH_ROWS", 64)
    monkeypatch.setattr(trees, "BATCH_PAIRS", 128)
    data = make_training_set((0, 1, 2), n_classes=3)
    data.x[np.random.default_rng(0).random(data.x.shape) < 0.2] = np.nan
    (fitted,) = find_trainable(family).fit([Member(SMALL[family] | {"scaling": None}, data)], "cpu")
    loaded = load_first_member(save_scorers(fitted, n_classes=3))
    np.testing.assert_allclose(loaded.predict_proba(data.x), fitted.predict_proba(data.x))


@pytest.mark.parametrize(("family", "config"), [("scl", {"steps": 5}), ("dfsvm", {"steps": 5})])
def test_reloaded_networks_are_bit_identical(make_training_set, save_scorers, family, config):
    data = make_training_set((0, 1, 2), n_classes=3)
    (fitted,) = find_trainable(family).fit([Member(config, data)], "cpu")
    path = save_scorers(fitted, n_classes=3)
    assert set(archive.list_requirements(path)) == set(archive.BASE_REQUIREMENTS)
    loaded = load_first_member(path)
    np.testing.assert_array_equal(loaded.predict_proba(data.x), fitted.predict_proba(data.x))
    np.testing.assert_array_equal(loaded.embed(data.x), fitted.embed(data.x))
