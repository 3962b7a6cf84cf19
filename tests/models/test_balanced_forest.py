"""The baseline equals a plain loop over scikit-learn's trees."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier
from tables import make_training_set

from skewtune.models.balanced_forest import BalancedForest


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("counts", [(90, 20), (40, 0, 9, 15)])
def test_the_forest_equals_decision_trees_on_balanced_bootstrap_samples(counts, is_weighted):
    data = make_training_set(counts, seed=3, n_columns=10)
    if is_weighted:
        data = replace(data, weights=np.linspace(0.1, 1.9, len(data.y)))
    rng, expected = np.random.RandomState(data.seed), np.zeros((len(data.y), len(counts)))
    by_class = [np.flatnonzero(data.y == label) for label in np.unique(data.y)]
    for _ in range(10):
        samples = []
        for rows in by_class:
            shares = data.weights[rows] / data.weights[rows].sum() if is_weighted else None
            samples.append(rng.choice(rows, min(map(len, by_class)), p=shares))
        rows = np.concatenate(samples)
        tree = DecisionTreeClassifier(max_features="sqrt", random_state=rng)
        tree.fit(data.x[rows], data.y[rows])
        expected[:, tree.classes_] += tree.predict_proba(data.x) / 10
    np.testing.assert_allclose(BalancedForest.fit(data, 10).predict_proba(data.x), expected)
