import numpy as np
import pytest
from numpy.testing import assert_allclose

from skewtune.models.svm.memberships import (
    BinaryProblem,
    compute_memberships,
    compute_sphere_affinity,
)


def compute_weights(name, minority, majority, **changes):
    """Return the memberships of one-dimensional points, the minority class's first."""
    x = np.array([*minority, *majority], dtype=float)[:, None]
    fields = {
        "x": x,
        "minority": np.arange(len(x)) < len(minority),
        "gamma": 0.5,
        "minority_weight": None,
        "compute_unweighted_margins": None,
        "max_reference_rows": 5000,
        "rng": np.random.RandomState(0),
    }
    return compute_memberships(name, BinaryProblem(**fields | changes))


def normalize(*values):
    return np.array(values) / sum(values)


def test_class_membership_defaults_to_the_imbalance_ratio():
    assert_allclose(compute_weights("class", [0], [1, 2, 3]), [3, 1, 1, 1])
    assert_allclose(compute_weights("class", [0], [1, 2, 3], minority_weight=1.5), [1.5, 1, 1, 1])


def test_centre_decays_linearly_from_each_class_mean():
    # The means are 2 and 14, the largest distances 3 and 4, and the ratio 2.
    weights = compute_weights("centre", [0, 1, 5], [10, 12, 14, 14, 16, 18])
    assert_allclose(weights, [1 / 3, 2 / 3, 0, 0, 1 / 4, 1 / 2, 1 / 2, 1 / 4, 0], atol=2e-6)
    assert weights.min() > 0


def test_hyperplane_decays_with_the_size_of_the_decision_value():
    decision = np.array([-0.5, 2, 0, -1, 2, -4])
    weights = compute_weights(
        "hyperplane", [0, 1], [2, 3, 4, 5], compute_unweighted_margins=lambda: decision
    )
    assert_allclose(weights, [3 / 4, 0, 1 / 2, 3 / 8, 1 / 4, 0], atol=2e-6)


def test_within_density_shares_half_the_weight_within_each_class():
    # K = 2 in both classes. The second neighbours are at 3, 2, 3 and at 2, 1, 2, 5.
    weights = compute_weights("within-density", [0, 1, 3], [10, 11, 12, 16])
    expected = [*normalize(1 / 3, 1 / 2, 1 / 3), *normalize(1 / 2, 1, 1 / 2, 1 / 5)]
    assert_allclose(weights, 3.5 * np.array(expected))


def test_duplicates_do_not_take_all_of_the_weight():
    # The second neighbours are at 0, 0, 0, 2; zero counts as the smallest real distance.
    assert_allclose(compute_weights("within-density", [0.1, 0.1, 0.1, 2.1], [5, 6, 7, 8])[:4], 1)


def test_between_density_upweights_the_border_and_downweights_noise():
    # K = 2. The majority row at 2 is 9 from its own class and 2 from the other: noise.
    weights = compute_weights("between-density", [0, 1], [2, 10, 11, 12])
    expected = [*normalize(1 / 10, 1 / 9), 1e-4 / 4, *normalize(1 / 10, 1 / 11, 1 / 12)]
    assert_allclose(weights, 3 * np.array(expected))


def test_between_density_scales_the_minority_noise_limit_by_the_ratio():
    # For the rows at 0, 1 and 21: w = 21, 20, 21 and b = 20, 19, 2. Only the last has w > 2b.
    weights = compute_weights("between-density", [0, 1, 21], [11, 12, 20, 22, 23, 24])
    assert_allclose(weights[:3], 4.5 * np.array([*normalize(1 / 20, 1 / 19), 1e-4 / 3]))


def test_between_density_never_marks_a_whole_class_as_noise():
    assert_allclose(compute_weights("between-density", [0, 100], [-1, 1, 99, 101])[:2], 1.5)


def test_affinity_inside_and_outside_the_sphere():
    affinity = compute_sphere_affinity(np.array([0.2, 0.4, 0.5, 1.0]), radius=0.5)
    assert_allclose(affinity, [1, 0.95, 0.8, 0.8 * np.exp(-5)])


def test_affinity_is_multiplied_by_the_vote_and_divided_by_the_ratio():
    # Two equal clusters lie on their sphere, where a = 0.8, or 1 if rounding puts them inside.
    weights = compute_weights("affinity", [-0.1, -0.2], [0] * 4 + [3] * 4)
    assert_allclose(weights[:2], 1)
    affinity = weights[2:] * 4 / np.repeat([3 / 5, 1], 4)
    assert np.all((affinity > 0.79) & (affinity < 1.001))


def test_affinity_of_coinciding_rows_is_one():
    assert_allclose(compute_weights("affinity", [5, 6], [0] * 4), [1, 1] + [3 / 5 / 2] * 4)


def test_affinity_downweights_an_outlier():
    weights = compute_weights("affinity", [-9, -9.5], [*np.linspace(-1, 1, 60), 6], gamma=0.05)
    assert weights[-1] < 0.01 * np.median(weights[2:])


@pytest.mark.parametrize("name", ["within-density", "between-density", "affinity"])
def test_sampled_reference_rows_approximate_exact_weights(name):
    rng = np.random.default_rng(0)
    points = rng.normal(3, 1, 300), rng.normal(0, 1, 1500)
    exact, sampled = (
        compute_weights(name, *points),
        compute_weights(name, *points, max_reference_rows=750),
    )
    assert np.corrcoef(exact[300:], sampled[300:])[0, 1] > 0.7
    assert sampled.sum() == pytest.approx(exact.sum(), rel=0.05)
