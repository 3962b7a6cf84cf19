import subprocess
import sys

import numpy as np
import pytest
from imblearn.over_sampling import ADASYN, SMOTE, KMeansSMOTE
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs

from skewtune.errors import InputError, NotApplicableError
from skewtune.models.samplers.registry import SAMPLER_NAMES, resample

X, Y = make_blobs([80, 30, 20], centers=[[0, 0], [2.5, 0], [0, 2.5]], random_state=0)


def make_line(n_rows, rare):
    """Return evenly spaced rows, with class 1 at the indices `rare`."""
    return np.arange(n_rows)[:, None], np.isin(np.arange(n_rows), rare).astype(int)


@pytest.mark.parametrize("name", SAMPLER_NAMES)
def test_every_sampler_changes_the_balance_reproducibly(name):
    params = {"n_steps": 5} if name == "gan" else {}
    x, y = resample(name, X, Y, 3, **params)
    assert len(x) == len(y)
    assert np.mean(y == 2) > np.mean(Y == 2)
    assert_array_equal(resample(name, X, Y, 3, **params)[0], x)


def test_library_defaults_are_kept():
    assert_array_equal(resample("smote", X, Y, 3)[0], SMOTE(random_state=3).fit_resample(X, Y)[0])


@pytest.mark.parametrize(
    ("name", "table", "reason"),
    [
        ("ros", make_line(9, []), "needs two classes"),
        ("smote", make_line(30, range(5)), "needs 6 rows in each class to oversample; got 5"),
        ("adasyn", make_line(30, range(2)), "needs 6 rows"),
        ("adasyn", make_blobs([30, 9], centers=[[0], [99]], random_state=0), "no row of a rare"),
        ("adasyn", make_line(41, range(1, 41, 2)), "too nearly equal"),
        ("borderline-smote", make_line(8, range(4)), "needs 11 rows in total"),
        ("kmeans-smote", make_line(30, range(2)), "needs 3 rows"),
        ("kmeans-smote", make_line(300, [0, 150, 299]), "no cluster"),
        ("kmeans-smote", (np.zeros((40, 2)), np.arange(40) < 8), "no cluster"),
        ("kmeans-smote", make_line(30_000, range(10_001)), "at most 10,000 rows"),
        ("somo", make_line(400, [100, 200]), "no cluster"),
        ("enn", make_line(3, [0]), "needs 4 rows in total"),
        ("enn", make_line(9, [1, 3, 5, 7]), "removes every row of class 0"),
        ("cnn", make_line(5001, range(9)), "at most 5,000 rows; got 5,001"),
        ("oss", make_line(50_001, range(9)), "at most 50,000 rows"),
    ],
)
def test_inapplicable_sampler_error_gives_the_cause(name, table, reason):
    with pytest.raises(NotApplicableError, match=f"^{name} .*{reason}"):
        resample(name, *table, 0)


def test_fewer_neighbours_make_smote_apply():
    x, _ = resample("smote", *make_line(30, range(2)), 0, k_neighbors=1)
    assert np.all((x[30:] > 0) & (x[30:] < 1))


def test_kmeans_smote_is_retried_with_a_lower_threshold():
    x, y = make_line(400, range(0, 400, 8))
    with pytest.raises(RuntimeError):
        KMeansSMOTE(random_state=0).fit_resample(x, y)
    assert resample("kmeans-smote", x, y, 0)[1].sum() >= 350


@pytest.mark.parametrize(("name", "sampler"), [("adasyn", ADASYN), ("kmeans-smote", KMeansSMOTE)])
def test_unexpected_error_propagates(name, sampler, monkeypatch):
    def fail(*_):
        raise RuntimeError("a fault")

    monkeypatch.setattr(sampler, "_fit_resample", fail)
    with pytest.raises(RuntimeError, match="a fault"):
        resample(name, X, Y, 0)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'smote'"):
        resample("smoet", X, Y, 0)


def test_listing_the_names_imports_no_heavy_library():
    code = "import sys, skewtune.models.samplers.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "imblearn", "torch", "ray", "mlflow"} & set(loaded)
