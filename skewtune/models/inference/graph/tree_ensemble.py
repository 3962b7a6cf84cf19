"""Converts a stack of `Trees` to one `TreeEnsemble` node."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skewtune.models.inference.graph.builder import ML_DOMAIN
from skewtune.models.inference.graph.layout import TensorLayout
from skewtune.models.inference.graph.trace import Operation
from skewtune.models.inference.predictors.trees import Trees

_BRANCH_LEQ = 0


class LeafSums(NamedTuple):
    """The parameter of an operation: each tree adds its leaf's weight to one output."""

    trees: Trees
    targets: np.ndarray  # (n_trees,) each tree's output index
    weights: np.ndarray  # (n_nodes,)


def add_tree_ensemble(layout: TensorLayout, stack: Sequence[Operation]) -> str:
    tensor, offsets, _ = layout.join(np.concatenate([one.operands[0] for one in stack]))
    fields = defaultdict(list)
    split_count = leaf_count = target_count = 0
    for operation in stack:
        trees, targets, weights = operation.parameter
        columns, offsets = np.split(offsets, [trees.n_columns])
        is_leaf = trees.children == np.arange(len(trees.children))
        # A root is always a split. If it is a leaf too, then both of its branches lead to that.
        is_split = ~is_leaf | (np.arange(len(is_leaf)) < trees.n_trees)
        split_ids = split_count + np.cumsum(is_split) - 1
        ids = np.where(is_leaf, leaf_count + np.cumsum(is_leaf) - 1, split_ids)
        left = trees.children[is_split]
        right = left + ~is_leaf[is_split]
        attributes = {
            "tree_roots": split_ids[: trees.n_trees],
            "nodes_featureids": columns[trees.columns[is_split]],
            "nodes_missing_value_tracks_true": ~trees.gaps_go_right[is_split],
            "nodes_truenodeids": ids[left],
            "nodes_trueleafs": is_leaf[left],
            "nodes_falsenodeids": ids[right],
            "nodes_falseleafs": is_leaf[right],
            "leaf_targetids": target_count + targets[_find_tree_indices(trees)[is_leaf]],
        }
        for name, values in attributes.items():
            fields[name].append(values.astype(np.int64))
        fields["nodes_splits"].append(trees.thresholds[is_split].astype(np.float64))
        fields["leaf_weights"].append(weights[is_leaf].astype(np.float64))
        split_count, leaf_count = split_count + is_split.sum(), leaf_count + is_leaf.sum()
        target_count += len(operation.outputs)
    sums = layout.builder.add_node(
        "TreeEnsemble",
        layout.builder.add_node("Transpose", tensor),
        domain=ML_DOMAIN,
        n_targets=target_count,
        nodes_modes=np.full(split_count, _BRANCH_LEQ, np.uint8),
        **{name: np.concatenate(parts) for name, parts in fields.items()},
    )
    return layout.builder.add_node("Transpose", sums)


def _find_tree_indices(trees: Trees) -> np.ndarray:
    """Return the index of each node's tree."""
    indices = np.zeros(len(trees.children), np.int64)
    level = indices[: trees.n_trees] = np.arange(trees.n_trees)
    while len(splits := level[trees.children[level] != level]):
        level = np.append(trees.children[splits], trees.children[splits] + 1)
        indices[level] = np.tile(indices[splits], 2)
    return indices
