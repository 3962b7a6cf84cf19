"""The numeric form of a table. It imports only NumPy, so that workers start quickly."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np


@dataclass(frozen=True)
class Dataset:
    """A table, as a family's `space` sees it.

    Attributes
    ----------
    name : str
    x : ndarray of shape (n_rows, n_columns)
        NaN is missing, and a category is its code.
    y : ndarray of shape (n_rows,)
        Indices into `classes`.
    classes : tuple of str
        With two, the positive one is last.
    categorical : ndarray of bool of shape (n_columns,)
    groups, times, copies : ndarray of shape (n_rows,), optional
        A group stays on one side of every split, and splits train on earlier times. Duplicate rows
        have the same code in `copies`.
    weights : ndarray of shape (n_rows,), optional
        Positive sample weights.
    folds : ndarray of shape (n_rows,), optional
        The user's test folds, as indices into `fold_names`. A row with -1 is never tested.
    fold_names : tuple of str
    splits : tuple of pairs of ndarray
        The user's training and held-out rows to score trials on, if any.
    prevalence_weights : ndarray of shape (n_rows,), optional
        Factors that restore a stated prevalence. They apply to scoring, and not to training.
    n_test : int
        The count of rows at the end that come from a test file.
    is_word : ndarray of bool of shape (n_columns,), optional
        For a table with free text, the categorical columns that hold word codes. A text's codes
        follow the column with its word count.

    Examples
    --------
    >>> def space(self, preset, dataset):
    ...     return {"max_features": Range(1, dataset.x.shape[1], integer=True)}
    """

    name: str
    x: np.ndarray
    y: np.ndarray
    classes: tuple[str, ...]
    categorical: np.ndarray
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    n_test: int = 0
    copies: np.ndarray | None = None
    weights: np.ndarray | None = None
    folds: np.ndarray | None = None
    fold_names: tuple[str, ...] = ()
    splits: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    prevalence_weights: np.ndarray | None = None
    is_word: np.ndarray | None = None

    @property
    def feature_indices(self) -> np.ndarray:
        """For each column of `x`, its index among the named features. A text is one feature."""
        return np.arange(self.x.shape[1]) if self.is_word is None else np.cumsum(~self.is_word) - 1

    @property
    def feature_columns(self) -> np.ndarray:
        """The indices of the columns of `x` that are not word codes."""
        return np.unique(self.feature_indices, return_index=True)[1]

    @property
    def shape(self) -> tuple[int, int]:
        """The counts of rows and of named features."""
        return len(self.y), len(self.feature_columns)

    def list_word_columns(self) -> list[np.ndarray]:
        """Return the indices of each text's word codes in `x`."""
        if self.is_word is None:
            return []
        columns = np.flatnonzero(self.is_word)
        return np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)

    @cached_property
    def scoring_weights(self) -> np.ndarray | None:
        """The sample weights for metrics, calibration and threshold selection."""
        if self.prevalence_weights is None or self.weights is None:
            return self.weights if self.prevalence_weights is None else self.prevalence_weights
        return self.weights * self.prevalence_weights

    @cached_property
    def digest(self) -> str:
        """A hash of all the data that a study trains on or is scored on."""
        digest = hashlib.sha256(repr((self.classes, self.x.shape, self.n_test)).encode())
        parts = [self.x, self.y, self.categorical, self.groups, self.times, self.weights]
        for part in (
            *parts,
            self.folds,
            self.prevalence_weights,
            *chain.from_iterable(self.splits),
        ):
            if part is not None:
                digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()[:32]

    def group_duplicates(self) -> "Dataset":
        """Return the dataset with `groups` that also keep duplicates on one side of every split."""
        if self.copies is None:
            return self
        if self.groups is None:
            return replace(self, groups=self.copies)
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        # Each training row is an edge from its group to its set of duplicates. Test rows add none.
        train_count, group_count = len(self.y) - self.n_test, self.groups.max() + 1
        node_count = group_count + self.copies.max() + 1
        edges = (self.groups[:train_count], group_count + self.copies[:train_count])
        graph = coo_array((np.ones(train_count), edges), shape=(node_count, node_count))
        _, components = connected_components(graph, directed=False)
        return replace(self, groups=components[self.groups].astype(np.int64))
