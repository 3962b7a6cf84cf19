import numpy as np
from numpy.testing import assert_array_equal

from skewtune.models.samplers.centre_distance import (
    CentreDistanceOverSampler,
    passes_filter,
    synthesize,
)


def test_the_filter_is_the_chain_of_three_distances():
    rows = np.random.default_rng(0).normal(size=(500, 3))
    centre, other_centre = np.array([1.0, 0, 0.5]), np.array([-1.0, 0.2, 0])
    to_other, to_all, to_own = (
        np.linalg.norm(rows - point, axis=1)
        for point in (other_centre, 0.2 * centre + 0.8 * other_centre, centre)
    )
    chain = (to_other > to_all) & (to_all > to_own)
    assert_array_equal(passes_filter(rows, centre, other_centre, 0.2), chain)


def test_features_are_mixed_and_then_filtered():
    # The centres are (0, 0), (2, 0) and (8, 0), so the first coordinate must exceed 5.
    minority, others = np.array([[4.5, -1], [11.5, 1]]), np.zeros((6, 2))
    rows, n_unfiltered = synthesize(minority, others, 100, np.random.default_rng(0))
    assert (len(rows), n_unfiltered) == (100, 0)
    assert set(map(tuple, rows)) == {(11.5, -1), (11.5, 1)}


def test_filter_is_bypassed_after_the_round_limit():
    minority = np.zeros((1000, 1))
    minority[0] = 1000
    rows, n_unfiltered = synthesize(minority, np.zeros((2000, 1)), 500, np.random.default_rng(0))
    assert len(rows) == 500
    assert 400 < n_unfiltered < 500
    assert np.all(rows[:-n_unfiltered] == 1000)


def test_coinciding_centres_bypass_the_filter_and_are_counted():
    sampler = CentreDistanceOverSampler(random_state=0)
    x, _ = sampler.fit_resample(np.full((30, 4), 0.1), np.repeat([0, 1, 2], [20, 7, 3]))
    assert_array_equal(x, np.full((60, 4), 0.1))
    assert sampler.n_unfiltered_ == 13 + 17
