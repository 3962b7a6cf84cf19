import numpy as np
import pytest

from skewtune.data.encoding import Encoder
from skewtune.data.target_encoding import EncodingTargets, fit_target_encoding
from skewtune.metrics import roc_auc


def compute_auc(y, values):
    return roc_auc(y, np.column_stack([-values, values]))


def test_a_training_encoding_does_not_leak_its_own_label():
    rng = np.random.default_rng(0)
    slots, y = rng.integers(2, 1000, 4000), rng.integers(0, 2, 4000)
    rates, of_rows = fit_target_encoding(slots, EncodingTargets.from_labels(y, 2, seed=0))
    assert compute_auc(y, rates[slots, 0]) > 0.7
    assert compute_auc(y, of_rows[:, 0]) == pytest.approx(0.5, abs=0.03)


def test_a_training_encoding_does_not_leak_the_label_of_a_duplicate():
    rng = np.random.default_rng(0)
    originals = np.tile(np.arange(2000), 2)
    slots, y = rng.integers(2, 1000, 2000)[originals], rng.integers(0, 2, 2000)[originals]
    _, of_rows = fit_target_encoding(
        slots, EncodingTargets.from_labels(y, 2, seed=0, groups=originals)
    )
    assert compute_auc(y, of_rows[:, 0]) == pytest.approx(0.5, abs=0.04)


def test_a_rare_category_is_shrunk_and_an_unseen_one_is_zero():
    codes = np.repeat([0, 1, 2, 3], [200, 200, 200, 2])
    y = np.concatenate([np.arange(200) < 100, np.arange(200) < 10, np.zeros(200), [1, 0]])
    categorical, x = np.array([True]), codes[:, None].astype(float)
    encoder, _ = Encoder.fit_transform(
        x, categorical, EncodingTargets.from_labels(y.astype(int), 2, 0), for_trees=True
    )
    many, few, unseen, later = encoder(np.array([[0.0], [3.0], [-1.0], [9.0]]))[:, -1]
    assert many > 1.3 * few > 0
    assert unseen == later == 0


def test_trees_keep_missing_values_in_columns_that_had_them_in_training():
    x, labels = (
        np.array([[1.0, 1], [np.nan, 2], [3, 6]]),
        EncodingTargets.from_labels(np.array([0, 1, 0]), 2, 0),
    )
    encoder, encoded = Encoder.fit_transform(x, np.zeros(2, bool), labels, for_trees=True)
    np.testing.assert_array_equal(encoded, x)
    np.testing.assert_array_equal(encoder(np.full((1, 2), np.nan)), [[np.nan, 2]])
