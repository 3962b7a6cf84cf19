import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold
from tables import make_blobs, make_dataset

from skewtune.data import splits
from skewtune.errors import InputError
from skewtune.platform.pipeline.protocols import Holdout, Nested, Splitter

X, Y = make_blobs((170, 27, 3))
ROWS = np.arange(len(Y))


def list_splits(data, protocol):
    splitting = Splitter({"nested": Nested(), "holdout": Holdout()}[protocol], 0, "0")
    return splitting.split_outer(data), splitting.split_inner(data)


@pytest.mark.filterwarnings("ignore:The least populated")
def test_folds_equal_those_of_scikit_learn():
    expected = StratifiedKFold(5, shuffle=True, random_state=3).split(X, Y)
    actual = splits.make_folds(make_dataset(X, Y), ROWS, 5, 3)
    assert [test.tolist() for _, test in actual] == [test.tolist() for _, test in expected]


@pytest.mark.parametrize(
    ("counts", "held"), [((144, 70), [29, 14]), ((1449, 35), [290, 7]), ((50, 2, 1), [10, 1, 0])]
)
def test_holdout_is_stratified(counts, held):
    x, y = make_blobs(counts)
    _, test = splits.make_holdout(make_dataset(x, y), np.arange(len(y)), 0.2, 0)
    assert np.bincount(y[test], minlength=len(counts)).tolist() == held


@pytest.mark.parametrize("protocol", ["nested", "holdout"])
def test_inner_folds_never_hold_a_test_row(protocol):
    (train, test), inner = list_splits(make_dataset(X, Y), protocol)
    assert sorted([*train, *test]) == ROWS.tolist()
    assert all(sorted([*fit, *held]) == train.tolist() for fit, held in inner)


@pytest.mark.parametrize("protocol", ["nested", "holdout"])
def test_a_group_stays_on_one_side(protocol):
    groups = np.random.default_rng(0).integers(40, size=len(Y))
    outer, inner = list_splits(make_dataset(X, Y, groups=groups), protocol)
    for train, test in [outer, *inner]:
        assert not set(groups[train]) & set(groups[test])
        assert 1 in Y[test]


@pytest.mark.parametrize("protocol", ["nested", "holdout"])
def test_splits_train_on_earlier_rows(protocol):
    times = np.random.default_rng(0).integers(60, size=len(Y)).astype(float)
    outer, inner = list_splits(make_dataset(X, Y, times=times), protocol)
    assert all(times[train].max() < times[test].min() for train, test in [outer, *inner])


def test_a_constant_time_is_rejected():
    with pytest.raises(InputError, match="--time"):
        list_splits(make_dataset(X, Y, times=np.zeros(len(Y))), "nested")


def test_test_file_rows_are_never_trained_on():
    train, test = Splitter(Holdout(), 0, "0").split_outer(make_dataset(X, Y, n_test=30))
    assert (train.max(), test.tolist()) == (169, list(range(170, 200)))


def test_undersampling_keeps_every_minority_row():
    y = np.repeat([0, 1, 2], [1000, 300, 40])
    rng = np.random.default_rng(0)
    assert np.bincount(y[splits.undersample_majority(y, 440, rng)]).tolist() == [200, 200, 40]
    assert np.bincount(y[splits.undersample_majority(y, 10, rng)]).tolist() == [40, 40, 40]
