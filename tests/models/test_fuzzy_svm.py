import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_classification
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from skewtune.errors import InputError
from skewtune.models.svm.fuzzy import FuzzySVMClassifier
from skewtune.models.svm.memberships import MEMBERSHIPS
from skewtune.models.svm.newton import LinearSVM
from skewtune.trainables.registry import find_trainable

X, Y = make_classification(400, 4, weights=[0.85], flip_y=0.05, random_state=0)
both_solvers = pytest.mark.parametrize("max_exact_rows", [5000, 0], ids=["exact", "approximate"])
every_membership = pytest.mark.parametrize("membership", MEMBERSHIPS)


@parametrize_with_checks(
    [FuzzySVMClassifier(), FuzzySVMClassifier("between-density", max_exact_rows=20)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": (
            "repeating a row changes the memberships and the kernel's width; weighting it does not"
        )
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_membership
def test_dual_variables_lie_between_zero_and_membership_times_c(membership):
    model = FuzzySVMClassifier(membership, C=3.0).fit(X, Y)
    rows = [np.flatnonzero((vector == X).all(axis=1))[0] for vector in model.support_vectors_]
    alpha = model.dual_coef_[0] * np.where(Y[rows] == 1, 1, -1)
    bound = 3.0 * model.memberships_[rows]
    assert np.all((alpha >= 0) & (alpha <= bound * (1 + 1e-9)))
    assert np.isclose(alpha, bound).any()
    assert model.dual_coef_.sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("sigma", "gamma"), [(2.0, 1 / 8), ("scale", "scale")])
def test_uniform_memberships_match_libsvm(sigma, gamma):
    weights = np.linspace(0.5, 2, len(Y))
    actual = FuzzySVMClassifier("none", C=2.0, sigma=sigma).fit(X, Y, sample_weight=weights)
    expected = SVC(C=2.0, gamma=gamma).fit(X, Y, sample_weight=weights)
    assert_allclose(actual.decision_function(X), expected.decision_function(X), atol=1e-2)


def test_hyperplane_measures_from_a_plain_svm_with_the_same_c_and_kernel():
    distances = np.abs(SVC(C=2.0, gamma=0.5).fit(X, Y).decision_function(X))[Y == 1]
    model = FuzzySVMClassifier("hyperplane", C=2.0, sigma=1.0).fit(X, Y)
    assert_allclose(model.memberships_[Y == 1], 1 - distances / distances.max(), atol=1e-2)


def test_sample_weight_multiplies_memberships_and_zero_leaves_a_row_out():
    x, y = np.arange(6.0)[:, None], ["a", "b", "b", "b", "b", "c"]
    model = FuzzySVMClassifier("class").fit(x, y, sample_weight=[2, 1, 1, 1, 3, 0])
    assert_allclose(model.memberships_, [8, 1, 1, 1, 3, 0])
    assert_array_equal(model.classes_, ["a", "b"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("membership", "center"),
        ("C", 0),
        ("C", np.nan),
        ("C", "1"),
        ("sigma", "auto"),
        ("sigma", np.inf),
        ("minority_weight", -1),
        ("max_exact_rows", 1.5),
        ("random_state", -1),
    ],
)
def test_invalid_parameter_error_gives_its_name_and_value(name, value):
    with pytest.raises(InputError, match=f"^{name} should be .*; got {value!r}$"):
        FuzzySVMClassifier(**{name: value}).fit(X, Y)
    with pytest.raises(InputError, match=f"^{name} should be "):
        find_trainable("weighted-svm").check({name: value})


def test_sample_weight_may_be_a_scalar_and_may_not_be_negative():
    assert_array_equal(FuzzySVMClassifier("none").fit(X, Y, sample_weight=2).memberships_, 2)
    with pytest.raises(ValueError, match=r"Negative values.*sample_weight"):
        FuzzySVMClassifier().fit(X, Y, sample_weight=Y - 0.5)


@both_solvers
def test_each_class_has_its_own_memberships(max_exact_rows):
    x, y = make_blobs([60, 30, 10], centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    model = FuzzySVMClassifier("class", max_exact_rows=max_exact_rows).fit(x, y)
    assert_allclose(model.memberships_.max(axis=1), [60 / 40, 70 / 30, 90 / 10])
    assert_array_equal(model.predict(x), y)


@pytest.mark.parametrize(("membership", "C"), [("class", 1.0), ("hyperplane", 100.0)])
def test_the_approximation_is_close_to_the_exact_svm(membership, C):
    x, y = make_classification(2000, 6, n_informative=4, weights=[0.9], random_state=0)
    exact, approximate = (
        FuzzySVMClassifier(membership, C, max_exact_rows=limit, random_state=0).fit(
            x[:1200], y[:1200]
        )
        for limit in (1200, 1199)
    )
    assert exact.exact_ and not approximate.exact_ and approximate.converged_
    scores = [model.decision_function(x[1200:]) for model in (exact, approximate)]
    assert np.corrcoef(scores)[0, 1] > 0.99
    assert np.mean(exact.predict(x[1200:]) == approximate.predict(x[1200:])) > 0.985


def test_landmarks_cover_a_rare_class():
    x = np.random.default_rng(0).normal(size=(3000, 1))
    x[:3] += 50
    model = FuzzySVMClassifier("class", sigma=1.0, max_exact_rows=0).fit(x, x[:, 0] > 25)
    assert np.count_nonzero(model.support_vectors_ > 25) == 3


def test_rows_far_from_the_origin_lose_no_precision():
    near, far = (
        FuzzySVMClassifier(sigma=1.0, max_exact_rows=0, random_state=0)
        .fit(x, Y)
        .decision_function(x)
        for x in (X, X + 1e8)
    )
    assert_allclose(far, near, atol=1e-2)


@pytest.mark.filterwarnings("error")
@both_solvers
@every_membership
@pytest.mark.parametrize(
    ("x", "n_minority"),
    [(np.full((40, 3), 0.3), 8), (X[:40], 2), (X[:40], 1), (X[:2], 1)],
    ids=["collapsed", "two-rows", "one-row", "one-row-each"],
)
def test_degenerate_input_gives_a_usable_model(x, n_minority, membership, max_exact_rows):
    model = FuzzySVMClassifier(membership, C=1e4, max_exact_rows=max_exact_rows, random_state=0)
    model.fit(x, np.arange(len(x)) < n_minority)
    assert np.all(model.memberships_ > 0)
    assert_allclose(model.predict_proba(x).sum(axis=1), 1)


@pytest.mark.filterwarnings("error")
def test_large_c_on_inseparable_rows_stops_at_the_iteration_limit():
    x = np.random.default_rng(0).normal(size=(300, 2))
    model = FuzzySVMClassifier("none", C=1e12, sigma=4.0).fit(x, np.arange(300) % 2)
    assert not model.converged_
    assert np.isfinite(model.decision_function(x)).all()


@both_solvers
def test_fitted_state_is_arrays_and_plain_values(max_exact_rows):
    model = FuzzySVMClassifier("affinity", max_exact_rows=max_exact_rows).fit(X, Y)
    plain = {np.ndarray, str, float, int, bool, type(None)}
    assert {type(value) for value in vars(model).values()} <= plain


@pytest.mark.parametrize("C", [0.05, 30.0])
def test_newton_with_approximate_hessian_reaches_zero_gradient(C):
    rng = np.random.default_rng(0)
    decaying = rng.normal(size=(1500, 40)) * 0.7 ** np.arange(40)
    features = np.column_stack([np.ones(1500), decaying]).astype(np.float32)
    costs = C * rng.uniform(0.5, 2, 1500)
    svm = LinearSVM(features, costs)
    for column in (0, 2):  # the second problem must not inherit the first's state
        positive = decaying[:, column] + rng.normal(0, 0.3, 1500) > 0.5
        weights, converged = svm.solve(positive)
        signs = np.where(positive, 1, -1)
        alpha = costs * np.clip(0.5 + (1 - signs * (features @ weights)) / 0.2, 0, 1)
        assert converged
        assert_allclose((signs * alpha) @ decaying, weights[1:], atol=2e-4 * alpha.sum())


def test_wide_kernel_keeps_few_landmarks_and_matches_exact_solver():
    exact, approximate = (
        FuzzySVMClassifier("class", sigma=8.0, max_exact_rows=limit, random_state=0).fit(X, Y)
        for limit in (400, 0)
    )
    assert len(approximate.support_vectors_) < 40
    assert_allclose(approximate.decision_function(X), exact.decision_function(X), atol=0.1)
