"""An oversampler that trains a small generative adversarial network on each rare class.

It has its own backward pass and Adam, in NumPy. The engine amortizes torch's overhead over a stack
of networks. A GAN's two networks alternate, so they would be slower there, and would need torch.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit

from skewtune.models.parameter_checks import check_integer
from skewtune.models.samplers.base import SamplingStrategy, Seed, SyntheticOverSampler

_NOISE_WIDTH = 32
_BATCH_ROWS = 64
_LEARNING_RATE, _BETA1, _BETA2 = 2e-4, 0.5, 0.999
_SAMPLE_ROWS = 10_000  # rows generated per batch, which bounds memory use


class GANOverSampler(SyntheticOverSampler):
    """Draws new rows from a small generative adversarial network, trained on each rare class.

    The input need not be scaled. New rows lie within their class's range in every column, so a
    class of one row is copied.

    Parameters
    ----------
    sampling_strategy : float, str, dict or callable, default="auto"
        Which classes grow, and to what size, as in imbalanced-learn's SMOTE. "auto" makes every
        class as large as the largest.
    random_state : int, RandomState or None, default=None
        An integer gives the same rows each time.
    n_steps : int, default=2000
        Training steps of the generator and of the discriminator, on 64 rows each.

    Attributes
    ----------
    sampling_strategy_ : dict
        For each class that grew, its number of new rows.
    n_features_in_ : int
        The number of columns seen in `fit_resample`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` had names that are all strings.

    References
    ----------
    .. [1] S. Tao, P. Peng, Q. Li and H. Wang, "Supervised Contrastive Learning with Tree-Structured
       Parzen Estimator Bayesian Optimization for Imbalanced Tabular Data", arXiv:2210.10824.
       It compares with a GAN, but does not describe it: this design is skewtune's.

    Examples
    --------
    >>> import numpy as np
    >>> from skewtune import GANOverSampler
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.9], flip_y=0, class_sep=2, random_state=0)
    >>> X_new, y_new = GANOverSampler(n_steps=100, random_state=0).fit_resample(X, y)
    >>> np.bincount(y).tolist(), np.bincount(y_new).tolist()
    ([271, 29], [271, 271])
    """

    def __init__(
        self,
        *,
        sampling_strategy: SamplingStrategy = "auto",
        random_state: Seed = None,
        n_steps: int = 2000,
    ) -> None:
        super().__init__(sampling_strategy=sampling_strategy, random_state=random_state)
        self.n_steps = n_steps

    def _generate_rows(
        self, x: np.ndarray, y: np.ndarray, counts: dict[Any, int], rng: np.random.Generator
    ) -> list[np.ndarray]:
        check_integer("n_steps", self.n_steps, minimum=1)
        return [self._sample_class(x[y == label], n_new, rng) for label, n_new in counts.items()]

    def _sample_class(self, rows: np.ndarray, n_new: int, rng: np.random.Generator) -> np.ndarray:
        low, span = rows.min(axis=0), np.ptp(rows, axis=0)
        if not span.any():
            return np.tile(low, (n_new, 1))
        scaled = ((rows - low) / np.where(span > 0, span, 1)).astype(np.float32)
        generator = _train_generator(scaled, self.n_steps, rng)
        sizes = [min(_SAMPLE_ROWS, n_new - start) for start in range(0, n_new, _SAMPLE_ROWS)]
        return low + span * np.concatenate([_run_generator(generator, n, rng) for n in sizes])


class LeakyMLP:
    """Linear layers with leaky ReLUs. It stores the activations of its last forward pass.

    All parameters are views of one vector, so that Adam updates every layer in a few operations.
    """

    def __init__(
        self, widths: tuple[int, ...], negative_slope: float, rng: np.random.Generator
    ) -> None:
        shapes = [(d_in + 1, d_out) for d_in, d_out in pairwise(widths)]  # the last row is the bias
        start = [rng.uniform(-1, 1, math.prod(shape)) / math.sqrt(shape[0] - 1) for shape in shapes]
        self.parameters = np.concatenate(start, dtype=np.float32)
        self.gradient = np.zeros_like(self.parameters)
        boundaries = np.cumsum([len(layer) for layer in start])[:-1]
        self._layers, self._layer_gradients = (
            [
                part.reshape(shape)
                for part, shape in zip(np.split(flat, boundaries), shapes, strict=True)
            ]
            for flat in (self.parameters, self.gradient)
        )
        self._negative_slope = np.float32(negative_slope)
        self._inputs: list[np.ndarray] = []
        self._mean = np.zeros_like(self.parameters)
        self._square = np.zeros_like(self.parameters)
        self._n_updates = 0

    def forward(self, rows: np.ndarray) -> np.ndarray:
        self._inputs = []
        for depth, layer in enumerate(self._layers):
            if depth > 0:
                np.maximum(rows, self._negative_slope * rows, out=rows)
            self._inputs.append(rows)
            rows = rows @ layer[:-1]
            rows += layer[-1]
        return rows

    def backward(self, upstream: np.ndarray, *, update: bool) -> np.ndarray:
        """Return the input gradient, given the output gradient. With `update`, also run Adam."""
        for depth in reversed(range(len(self._layers))):
            rows = self._inputs[depth]
            if update:
                np.matmul(rows.T, upstream, out=self._layer_gradients[depth][:-1])
                upstream.sum(axis=0, out=self._layer_gradients[depth][-1])
            upstream = np.dot(upstream, self._layers[depth][:-1].T)
            if depth > 0:
                upstream *= np.maximum(rows > 0, self._negative_slope)
        if update:
            self._apply_adam()
        return upstream

    def _apply_adam(self) -> None:
        self._n_updates += 1
        self._mean += (1 - _BETA1) * (self.gradient - self._mean)
        self._square += (1 - _BETA2) * (self.gradient**2 - self._square)
        denominator = np.sqrt(self._square / (1 - _BETA2**self._n_updates)) + 1e-8
        self.parameters -= _LEARNING_RATE / (1 - _BETA1**self._n_updates) * self._mean / denominator


def _run_generator(generator: LeakyMLP, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    return expit(generator.forward(rng.standard_normal((n_rows, _NOISE_WIDTH), dtype=np.float32)))


def _train_generator(real: np.ndarray, n_steps: int, rng: np.random.Generator) -> LeakyMLP:
    """Train for `n_steps` on rows scaled to [0, 1], and return the generator."""
    generator = LeakyMLP((_NOISE_WIDTH, 64, 64, real.shape[1]), negative_slope=0.0, rng=rng)
    discriminator = LeakyMLP((real.shape[1], 64, 32, 1), negative_slope=0.2, rng=rng)
    is_real = np.repeat(np.array([[1], [0]], dtype=np.float32), _BATCH_ROWS, axis=0)
    for _ in range(n_steps):
        fake = _run_generator(generator, _BATCH_ROWS, rng)
        batch = np.concatenate([real[rng.integers(len(real), size=_BATCH_ROWS)], fake])
        # The cross-entropy gradient with respect to a logit is the probability minus the target.
        error = expit(discriminator.forward(batch)) - is_real
        discriminator.backward(error / _BATCH_ROWS, update=True)
        # The non-saturating loss: the generator's target label is "real".
        error = expit(discriminator.forward(fake)) - 1
        fake_gradient = discriminator.backward(error / _BATCH_ROWS, update=False)
        generator.backward(fake_gradient * fake * (1 - fake), update=True)
    return generator
