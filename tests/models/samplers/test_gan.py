import numpy as np
import pytest
from numpy.testing import assert_allclose

from skewtune.models.samplers.gan import GANOverSampler, LeakyMLP


@pytest.mark.parametrize("negative_slope", [0.0, 0.2])
def test_gradients_match_finite_differences(negative_slope):
    rng = np.random.default_rng(0)
    network, rows = LeakyMLP((3, 5, 4, 2), negative_slope, rng), rng.normal(size=(6, 3))
    upstream = rng.normal(size=(6, 2))

    def iterate_finite_differences(values):
        for index in np.ndindex(values.shape):
            before, start = (network.forward(rows) * upstream).sum(), values[index]
            values[index] += 1e-5
            yield ((network.forward(rows) * upstream).sum() - before) / (values[index] - start)
            values[index] = start

    by_rows, by_parameters = (
        list(iterate_finite_differences(rows)),
        list(iterate_finite_differences(network.parameters)),
    )
    start = network.parameters.copy()
    network.forward(rows)
    assert_allclose(network.backward(upstream, update=True).ravel(), by_rows, atol=1e-4)
    assert_allclose(network.gradient, by_parameters, atol=1e-4)
    # Adam's first step has the size of its rate.
    assert_allclose(network.parameters - start, -2e-4 * np.sign(network.gradient), atol=1e-6)


def test_learns_the_shape_of_unscaled_rows():
    rng = np.random.default_rng(0)
    latent = rng.beta(2, 5, 200)
    rare = np.column_stack([1e6 + 1e4 * latent, -1e-3 * latent, np.full(200, 7.0)])
    x, y = np.vstack([rare, np.zeros((700, 3))]), np.repeat([1, 0], [200, 700])
    synthetic = GANOverSampler(random_state=0).fit_resample(x, y)[0][900:]
    assert np.all((synthetic >= rare.min(axis=0)) & (synthetic <= rare.max(axis=0)))
    assert np.corrcoef(synthetic[:, 0], synthetic[:, 1])[0, 1] < -0.8
    # A GAN oscillates around the true mean and spread, so the tolerances are wide.
    assert abs(synthetic[:, 0].mean() - rare[:, 0].mean()) < 2 * rare[:, 0].std()
    assert 0.2 < synthetic[:, 0].std() / rare[:, 0].std() < 2
