"""Training sets, members (one config on one training set), and the `Scorer` protocol."""

import time
import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from skewtune.data.preprocessing import Scaler, Scaling
from skewtune.data.splits import undersample_majority

BLOCK_ROWS = 1024
# Batches are sampled by class, so further rows of a majority class do not help a network.
MAX_NETWORK_ROWS = 100_000
# Larger scaled arrays are not cached, because a stack holds its own copy of them.
MAX_CACHED_CELLS = 5_000_000
SAMPLE_CLASS_ROWS = 200


class Scorer(Protocol):
    """A fitted model: any object that has `predict_proba`.

    Examples
    --------
    >>> class UniformScorer:
    ...     def predict_proba(self, x):
    ...         return np.full((len(x), 2), 0.5)
    """

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_classes) scores that sum to 1 per row. They may be uncalibrated."""


@dataclass(eq=False)
class TrainingSet:
    """The rows that a model is fitted on: one fold's training rows, or all of them for a refit.

    Parameters
    ----------
    x : ndarray of shape (n_rows, n_columns)
        Unscaled numbers without missing values, unless `categorical` is given.
    y : ndarray of shape (n_rows,)
        Class indices, from 0.
    n_classes : int
        The number of classes in the whole table. A very small class may be absent from `y`.
    seed : int
        Seeds all randomness in a fit, so that a study is reproducible.
    classes : tuple of str
        In a study, the label of each class index, as text.
    categorical : ndarray of bool of shape (n_columns,), optional
        Set for a trainable that takes unencoded columns. `x` then has NaN for a missing value, and
        category codes in the columns where this mask is true.
    weights : ndarray of shape (n_rows,), optional
        Row weights: positive, with mean 1. None unless the user gave row weights, which only a
        trainable that declares `takes_weights` receives.

    Attributes
    ----------
    counts : ndarray of shape (n_classes,)
        Each class's number of rows.

    Examples
    --------
    >>> data = TrainingSet(np.array([[1.0], [2.0], [5.0]]), np.array([0, 0, 1]), 2, seed=0)
    >>> data.counts.tolist()
    [2, 1]
    >>> data.scaled("minmax").ravel().tolist()
    [0.0, 0.25, 1.0]
    """

    x: np.ndarray
    y: np.ndarray
    n_classes: int
    seed: int
    # Results that members share, each with the CPU seconds that it took to compute.
    cache: dict[Hashable, tuple[Any, float]] = field(default_factory=dict, repr=False)
    # Added to a trial's time, so that the trial which fills the cache does not appear slower.
    seconds_saved: float = 0.0
    categorical: np.ndarray | None = None
    classes: tuple[str, ...] = ()
    weights: np.ndarray | None = None

    def once[Value](self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return the result of `make()`, cached under `key` for all trials on these rows."""
        if key in self.cache:
            self.seconds_saved += self.cache[key][1]
        else:
            start = time.process_time()
            self.cache[key] = make(), time.process_time() - start
        return self.cache[key][0]

    def scaler(self, kind: Scaling) -> Scaler:
        """Return a scaler fitted on `x`. `kind` is "minmax", "standard" or "bins"."""
        return self._get_or_compute(("scaler", kind), lambda: Scaler.fit(self.x, kind))

    def scaled(self, kind: Scaling) -> np.ndarray:
        """Return `x` transformed by `scaler(kind)`, as float32."""
        scaler = self.scaler(kind)
        make = partial(apply_in_blocks, lambda block: scaler(block).astype(np.float32), self.x)
        is_cacheable = len(self.y) * scaler.width <= MAX_CACHED_CELLS
        return self._get_or_compute(("scaled", kind), make) if is_cacheable else make()

    def thinned(self, n_rows: int) -> "TrainingSet":
        """Undersample to about `n_rows` rows, keeping every row of the rarest class."""

        def make() -> TrainingSet:
            rows = undersample_majority(self.y, n_rows, np.random.default_rng(self.seed))
            x, y = self.x[rows], self.y[rows]
            weights = (
                None if self.weights is None else self.weights[rows] / self.weights[rows].mean()
            )
            return replace(self, x=x, y=y, weights=weights, cache={}, seconds_saved=0.0)

        return self if len(self.y) <= n_rows else self._get_or_compute(("thinned", n_rows), make)

    def thinned_by(self, kept: "TrainingSet") -> np.ndarray | None:
        """Return each class's row count over its count in `kept`; None if all were kept."""
        return None if kept is self else self.counts / kept.counts.clip(min=1)

    def sample(self, kind: Scaling) -> tuple[np.ndarray, np.ndarray]:
        """Return scaled rows and their labels: at most 200 random rows of each class."""

        def make() -> tuple[np.ndarray, np.ndarray]:
            order = np.random.default_rng(self.seed).permutation(len(self.y))
            by_class = [order[self.y[order] == label] for label in range(self.n_classes)]
            rows = np.concatenate([rows[:SAMPLE_CLASS_ROWS] for rows in by_class])
            return self.scaler(kind)(self.x[rows]).astype(np.float32), self.y[rows]

        return self._get_or_compute(("sample", kind), make)

    def _get_or_compute[Value](self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Cache like `once`, but without adding to `seconds_saved`."""
        if key not in self.cache:
            self.cache[key] = make(), 0.0
        return self.cache[key][0]

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.y, minlength=self.n_classes)

    @property
    def weights_within_class(self) -> np.ndarray | None:
        """`weights`, scaled to mean 1 within each class, for a model that rebalances classes."""
        if self.weights is None:
            return None
        return self.weights * self.counts[self.y] / np.bincount(self.y, self.weights)[self.y]


@dataclass(frozen=True)
class Member[Settings]:
    """One model to fit: a trial's settings on one fold's rows.

    Parameters
    ----------
    settings : dict or dataclass
        The hyper-parameters. A trainable's `fit` receives the trial's config, a plain dict.
    data : TrainingSet
        The rows to fit on.

    Examples
    --------
    >>> data = TrainingSet(np.array([[1.0], [2.0]]), np.array([0, 1]), 2, seed=0)
    >>> member = Member({"width": 8}, data)
    >>> member.rng("weights").normal(size=member.settings["width"]).shape
    (8,)
    """

    settings: Settings
    data: TrainingSet

    def rng(self, *identity: object) -> np.random.Generator:
        """Return a generator that depends only on `data.seed` and `identity`."""
        return np.random.default_rng([self.data.seed, zlib.crc32(repr(identity).encode())])


def apply_in_blocks(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """Return `function(x)`, computed in row blocks so that temporaries fit in the CPU cache."""
    first = function(x[:BLOCK_ROWS])
    result = np.empty_like(first, shape=(len(x), first.shape[1]), order="C")
    result[:BLOCK_ROWS] = first
    for start in range(BLOCK_ROWS, len(x), BLOCK_ROWS):
        result[start : start + BLOCK_ROWS] = function(x[start : start + BLOCK_ROWS])
    return result
