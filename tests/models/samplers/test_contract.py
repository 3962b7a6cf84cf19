"""The contract that all of skewtune's oversamplers share."""

import numpy as np
import pandas as pd
import pytest
from imblearn.utils.estimator_checks import parametrize_with_checks
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs

from skewtune.errors import InputError
from skewtune.models.samplers.centre_distance import CentreDistanceOverSampler
from skewtune.models.samplers.gan import GANOverSampler
from skewtune.models.samplers.somo import SOMO

SAMPLERS = [
    CentreDistanceOverSampler(random_state=0),
    SOMO(random_state=0),
    GANOverSampler(random_state=0, n_steps=5),
]
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda s: type(s).__name__)


def make_classes(*sizes):
    return make_blobs(list(sizes), centers=20 * np.eye(len(sizes)), random_state=0)


@parametrize_with_checks(SAMPLERS)
def test_imbalanced_learn_checks(estimator, check):
    check(estimator)


@every_sampler
def test_balances_a_frame_with_string_labels_and_tiny_classes(sampler):
    x, y = make_classes(40, 9, 2, 1)
    frame, labels = pd.DataFrame(x, columns=list("wxyz")), pd.Series(np.array(list("abcd"))[y])
    new_frame, new_labels = clone(sampler).fit_resample(frame, labels)
    assert new_labels.value_counts().to_dict() == dict.fromkeys("abcd", 40)
    pd.testing.assert_frame_equal(new_frame[:52], frame)
    assert_array_equal(
        new_frame.idxmax(axis=1).map(dict(zip("wxyz", "abcd", strict=True))), new_labels
    )


@every_sampler
def test_seed_determines_the_rows(sampler):
    first, repeated, other = (
        clone(sampler).set_params(random_state=seed).fit_resample(*make_classes(40, 15))[0]
        for seed in (1, 1, 2)
    )
    assert_array_equal(first, repeated)
    assert not np.array_equal(first, other)


@every_sampler
def test_balanced_classes_are_unchanged(sampler):
    x, y = make_classes(10, 10)
    assert_array_equal(clone(sampler).fit_resample(x, y)[0], x)


@pytest.mark.parametrize(
    ("sampler_type", "name", "value"),
    [
        (GANOverSampler, "n_steps", 0),
        (SOMO, "grid_side", 1),
        (SOMO, "k_neighbors", 2.5),
        (SOMO, "within_share", 1.5),
    ],
)
def test_invalid_parameter_error_gives_its_name_and_value(sampler_type, name, value):
    with pytest.raises(InputError, match=f"^{name} should be .*; got {value}$"):
        sampler_type(**{name: value}).fit_resample(*make_classes(40, 15))
