import numpy as np
import pytest

from skewtune.data.encoding import MAX_LEVELS, Encoder
from skewtune.data.preprocessing import MAX_SCORE, Scaler

NAN = np.nan


def test_missing_values_and_categories_have_the_expected_encoding():
    train = np.array([[1, 0], [3, 1], [NAN, 2], [8, NAN]])
    encoder = Encoder.fit(train, np.array([False, True]))
    # The number, whether it was missing, then: missing category, and the categories 0, 1 and 2.
    new = np.array([[NAN, 1], [5, NAN], [2, -1], [2, 7]])
    expected = [[3, 1, 0, 0, 1, 0], [5, 0, 1, 0, 0, 0], [2, 0, 0, 0, 0, 0], [2, 0, 0, 0, 0, 0]]
    assert encoder(new).tolist() == expected


def test_a_high_cardinality_column_has_a_bounded_width():
    codes = np.random.default_rng(0).zipf(1.3, (5000, 1)).clip(max=3000).astype(float)
    assert Encoder.fit(codes, np.array([True]))(codes).shape == (5000, MAX_LEVELS + 1)


@pytest.mark.parametrize("kind", ["standard", "bins"])
def test_an_outlier_neither_dominates_nor_compresses_a_column(kind):
    x = np.random.default_rng(0).normal(size=(200, 1))
    x[0] = 1e12
    scores = Scaler.fit(x, kind)(x)[:, 0]
    assert scores[0] <= MAX_SCORE
    assert scores[1:].std() > 0.5


def test_bins_have_the_expected_values():
    x = np.column_stack([np.arange(9.0), np.arange(9) % 2, np.ones(9)])
    scaler = Scaler.fit(x, "bins")
    assert scaler.origins.tolist() == [0, 1, 2] + [0] * 8
    assert scaler(np.array([[2.25, 0, 1]]))[0, 3:] + 0.5 == pytest.approx(
        [1, 1, 0.25, 0, 0, 0, 0, 0]
    )


def test_minmax_uses_the_training_range():
    scaler = Scaler.fit(np.array([[2.0, 5], [4, 5]]), "minmax")
    assert scaler(np.array([[3.0, 5], [6, 5]])).tolist() == [[0.5, 0], [2, 0]]
