"""Decision trees as flat arrays, with a vectorized traversal.

ONNX Runtime is faster, but must first load the trees. This traversal has no such cost, so it serves
one-off predictions: short files, and the checks when a model is saved or loaded.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatchmethod
from typing import NamedTuple, Self

import numpy as np

from skewtune.models.inference.checks import (
    require,
    require_array,
    require_indices,
    require_numbers,
)

BATCH_ROWS = 4096
# (row, tree) pairs per batch: enough to amortize Python's overhead, and few enough for the cache.
BATCH_PAIRS = 16_384
# Removing the pairs that have reached a leaf costs about as much as one step.
COMPACTION_INTERVAL = 4


class Tree(NamedTuple):
    """One tree in the usual library layout: one entry per node, starting with the root."""

    is_leaf: np.ndarray
    left: np.ndarray
    right: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    missing_goes_left: np.ndarray
    values: np.ndarray  # (n_nodes, n_values)


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees in flat arrays. The roots come first, and siblings are adjacent.

    A traversal step is `children[node] + (value > thresholds[node])`. A leaf is its own child and
    has an infinite threshold, so it is a fixed point of that step.
    """

    n_trees: int
    n_columns: int
    children: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    gaps_go_right: np.ndarray  # whether a missing value takes the right branch
    values: np.ndarray  # (n_nodes, n_values), and 0 except in leaves

    @classmethod
    def concatenate(cls, trees: Sequence[Tree], n_columns: int) -> Self:
        sizes = [len(tree.is_leaf) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        nodes = Tree(*(np.concatenate(field) for field in zip(*trees, strict=True)))
        splits = np.flatnonzero(~nodes.is_leaf)
        siblings = np.column_stack([nodes.left, nodes.right]) + np.repeat(roots, sizes)[:, None]
        order = np.append(roots, siblings[splits])  # each new node's original index
        require(np.array_equal(np.sort(order), np.arange(sum(sizes))), "each node must occur once")

        first_children = np.zeros(len(order), dtype=np.int64)
        first_children[splits] = len(trees) + 2 * np.arange(len(splits))
        is_leaf = nodes.is_leaf[order]
        return cls(
            len(trees),
            n_columns,
            children=np.where(is_leaf, range(len(order)), first_children[order]).astype(np.int32),
            columns=np.where(is_leaf, 0, nodes.columns[order]).astype(np.int32),
            thresholds=np.where(is_leaf, np.inf, nodes.thresholds[order]),
            gaps_go_right=~is_leaf & (nodes.missing_goes_left[order] == 0),
            values=np.where(is_leaf[:, None], nodes.values[order], 0),
        )

    def check(self) -> None:
        n_nodes = len(self.children)
        require_indices("children", self.children, (n_nodes,), below=n_nodes)
        require_indices("columns", self.columns, (n_nodes,), below=self.n_columns)
        require_array("thresholds", self.thresholds, (n_nodes,), "f")
        require_array("gaps_go_right", self.gaps_go_right, (n_nodes,), "b")
        require_numbers("values", self.values, (n_nodes, None))
        require(0 < self.n_trees <= n_nodes, "each tree needs a root")

        is_leaf = self.children == np.arange(n_nodes)
        is_fixed = (self.thresholds[is_leaf] == np.inf) & ~self.gaps_go_right[is_leaf]
        require(is_fixed.all(), "a leaf cannot split")
        # If roots have no parent and every other node has one, a traversal cannot cycle.
        first_children = np.sort(self.children[~is_leaf])
        require(
            (n_nodes - self.n_trees) % 2 == 0
            and np.array_equal(first_children, np.arange(self.n_trees, n_nodes, 2)),
            "each node but a root must have one parent",
        )

    @singledispatchmethod
    def sum_leaf_values(self, x: np.ndarray, n_groups: int = 1) -> np.ndarray:
        """Sum the leaf values over every `n_groups`-th tree: (n_rows, n_groups * n_values).

        Trees are added in order, so a row's sum does not depend on its batch.
        """
        require(x.shape[1] == self.n_columns, f"the trees take {self.n_columns} columns")
        sums = np.zeros((n_groups, len(x), self.values.shape[1]))
        for start in range(0, len(x), BATCH_ROWS):
            rows = slice(start, start + BATCH_ROWS)
            for tree, leaves in enumerate(self._iterate_leaves(x[rows])):
                sums[tree % n_groups, rows] += self.values.take(leaves, axis=0)
        return np.hstack(list(sums))

    def _iterate_leaves(self, x: np.ndarray) -> Iterator[np.ndarray]:
        """Yield, for each tree, the leaf index of each row."""
        cells = x.astype(np.float64, order="C").ravel()
        has_missing = bool(np.isnan(cells).any())
        row_starts = np.arange(len(x)) * self.n_columns
        batch_trees = max(1, BATCH_PAIRS // len(x))
        for first in range(0, self.n_trees, batch_trees):
            roots = np.arange(first, min(first + batch_trees, self.n_trees))
            nodes, starts = np.repeat(roots, len(x)), np.tile(row_starts, len(roots))
            yield from self._traverse(cells, nodes, starts, has_missing).reshape(len(roots), len(x))

    def _traverse(
        self, cells: np.ndarray, nodes: np.ndarray, starts: np.ndarray, has_missing: bool
    ) -> np.ndarray:
        """Return the leaf that each (row, tree) pair reaches. Its row is `cells[start:]`."""
        children, columns = self._intp_indices
        leaves, active = np.empty_like(nodes), np.arange(len(nodes))
        while len(active):
            for _ in range(COMPACTION_INTERVAL):
                # `check` has validated the indices, and "wrap" is the fastest mode of `take`.
                offsets = columns.take(nodes, mode="wrap")
                offsets += starts
                values = cells.take(offsets, mode="wrap")
                go_right = values > self.thresholds.take(nodes, mode="wrap")
                if has_missing:
                    go_right |= np.isnan(values) & self.gaps_go_right[nodes]
                nodes = children.take(nodes, mode="wrap")
                nodes += go_right
            leaves[active] = nodes
            unfinished = np.flatnonzero(children.take(nodes, mode="wrap") != nodes)
            active, nodes, starts = active[unfinished], nodes[unfinished], starts[unfinished]
        return leaves

    @cached_property
    def _intp_indices(self) -> tuple[np.ndarray, np.ndarray]:
        """Indices as `intp`, to which `take` would otherwise cast them at every step."""
        return self.children.astype(np.intp), self.columns.astype(np.intp)
