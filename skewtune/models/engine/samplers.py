"""Batch samplers. Each yields row indices indefinitely, in chunks of shape (n_steps, n_rows).

The batches depend only on `y`, `weights` and `rng`, so a member gets the same batches in any stack.
A row of weight 2 is sampled twice as often as a row of weight 1.
"""

from collections.abc import Iterator

import numpy as np

from skewtune.metrics import Weights

CHUNK_STEPS = 50


def sample_epochs(
    y: np.ndarray, rng: np.random.Generator, size: int, weights: Weights = None
) -> Iterator[np.ndarray]:
    """Yield shuffled epochs. A row occurs once per epoch, or in proportion to its weight.

    An epoch's last batch may have fewer than `size` rows.
    """
    n_full_batch_rows, classes = len(y) // size * size, _ClassIndex(y, weights)
    while True:
        order = rng.permutation(len(y))
        if weights is not None:
            evenly_spaced = (order + rng.random()) / len(y)
            order = classes.rows[classes.find_positions(0, len(y), evenly_spaced)]
        if n_full_batch_rows:
            yield order[:n_full_batch_rows].reshape(-1, size)
        if n_full_batch_rows < len(y):
            yield order[None, n_full_batch_rows:]


def sample_rebalanced(
    y: np.ndarray, rng: np.random.Generator, size: int, balance: float, weights: Weights = None
) -> Iterator[np.ndarray]:
    """Sample with replacement. `balance=0` keeps class frequencies; `balance=1` equalizes them."""
    classes = _ClassIndex(y, weights)
    shares = classes.totals ** (1.0 - balance)
    bounds = np.cumsum(shares) / shares.sum()
    while True:
        # Systematic sampling gives every batch its share of each class, to within one row.
        quantiles = (np.arange(size) + rng.random((CHUNK_STEPS, 1))) / size
        sampled = np.searchsorted(bounds, quantiles).clip(max=len(shares) - 1)
        start, count = classes.starts[sampled], classes.counts[sampled]
        yield classes.rows[classes.find_positions(start, count, rng.random(sampled.shape))]


def sample_triplets(
    y: np.ndarray, rng: np.random.Generator, size: int, weights: Weights = None
) -> Iterator[np.ndarray]:
    """Yield batches of `size` anchors, then their positives, then their negatives.

    Anchors are sampled equally from every class except the largest.
    """
    classes = _ClassIndex(y, weights)
    minorities = np.delete(np.arange(len(classes.totals)), classes.totals.argmax())
    while True:
        sampled = rng.choice(minorities, (CHUNK_STEPS, size))
        start, count = classes.starts[sampled], classes.counts[sampled]
        anchor = classes.find_positions(start, count, rng.random(sampled.shape))
        if weights is None:
            other = classes.find_positions(anchor + 1, count - 1, rng.random(sampled.shape))
            positive = start + (other - start) % count
        else:  # may equal the anchor, as it could if weights were expanded to duplicates
            positive = classes.find_positions(start, count, rng.random(sampled.shape))
        negative = classes.find_positions(start + count, len(y) - count, rng.random(sampled.shape))
        yield classes.rows[np.hstack([anchor, positive, negative % len(y)])]


class _ClassIndex:
    """Row indices sorted by class, with the start and count of each class that occurs."""

    def __init__(self, y: np.ndarray, weights: Weights) -> None:
        counts = np.bincount(y)
        self.rows = np.argsort(y, kind="stable")
        self.counts, self.totals = counts[counts > 0], np.bincount(y, weights)[counts > 0]
        self.starts = np.cumsum(self.counts) - self.counts
        # The weights are repeated, because a range may wrap around the end.
        self._cumulative_weights = None
        if weights is not None:
            self._cumulative_weights = np.append(0, np.cumsum(np.tile(weights[self.rows], 2)))

    def find_positions(
        self, start: np.ndarray | int, count: np.ndarray | int, shares: np.ndarray
    ) -> np.ndarray:
        """Return the indices into `rows` at the weighted quantiles `shares` of each range."""
        if self._cumulative_weights is None:
            return start + (shares * count).astype(np.int64)
        first, last = self._cumulative_weights[start], self._cumulative_weights[start + count]
        positions = (
            self._cumulative_weights.searchsorted(first + shares * (last - first), "right") - 1
        )
        return positions.clip(start, start + count - 1)
