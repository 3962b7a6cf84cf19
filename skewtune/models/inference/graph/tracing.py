"""Traces a model, with a single operation for each step that is not array arithmetic."""

from typing import Any

import numpy as np

from skewtune.data.derived.features import count_smaller
from skewtune.data.lookup import look_up_rows
from skewtune.errors import InputError
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.graph.array import TracedArray
from skewtune.models.inference.graph.tree_ensemble import LeafSums
from skewtune.models.inference.predictors.neighbours import Neighbours
from skewtune.models.inference.predictors.trees import Trees


def trace_scores(model: TunedModel, x: Any) -> Any:
    """Return the traced scores of the traced rows `x`. `model` must have no custom member."""
    return TunedModel.predict_scores(model, x)


@look_up_rows.register(TracedArray)
def _look_up_rows(indices: TracedArray, table: np.ndarray) -> TracedArray:
    return _record_lookup(indices.clip(max=len(table) - 1), table)


@count_smaller.register(TracedArray)
def _count_smaller(values: Any, sorted_keys: np.ndarray) -> Any:
    return (values[:, None] > sorted_keys).sum(axis=1)


def _record_lookup(indices: TracedArray, table: np.ndarray) -> TracedArray:
    rows = indices.record("Lookup", indices.ids.size * table.shape[1], table)
    return TracedArray(rows.trace, rows.ids.reshape(*indices.shape, -1))


@vars(Trees)["sum_leaf_values"].register(TracedArray)
def _sum_leaf_values(trees: Trees, x: TracedArray, n_groups: int = 1) -> Any:
    """An ONNX leaf has one weight, so a leaf with several values has its index as the weight."""
    tree_indices = np.arange(trees.n_trees)
    if trees.values.shape[1] == 1:
        sums = LeafSums(trees, tree_indices % n_groups, trees.values[:, 0])
        return x.record("TreeEnsemble", n_groups, sums)
    is_leaf = trees.children == np.arange(len(trees.children))
    values = trees.values[is_leaf]
    if values.shape[1] == 2 and np.allclose(values.sum(1), 1, rtol=0, atol=1e-15):
        sums = LeafSums(trees, np.zeros_like(tree_indices), trees.values[:, 1])
        second: Any = x.record("TreeEnsemble", 1, sums)
        return np.hstack([trees.n_trees - second, second])
    sums = LeafSums(trees, tree_indices, np.cumsum(is_leaf) - 1)
    return _record_lookup(x.record("TreeEnsemble", trees.n_trees, sums), values).sum(axis=1)


@vars(Neighbours)["predict_proba"].register(TracedArray)
def _vote_among_neighbours(model: Neighbours, x: Any) -> Any:
    """Like scikit-learn, except that of equidistant training rows the first is nearest."""
    is_euclidean = model.metric in ("euclidean", "l2") or (model.metric, model.p) == (
        "minkowski",
        2,
    )
    if not is_euclidean or model.metric_params:
        raise InputError(
            f"cannot export knn with metric={model.metric!r} and p={model.p}; only the Euclidean "
            "distance is supported"
        )
    rows = model.rows.astype(np.float64)
    origin = rows.mean(axis=0)
    # The squared distances, less a term that is equal for all training rows.
    distances = (x - origin) @ (-2 * (rows - origin).T) + ((rows - origin) ** 2).sum(axis=1)
    nearest = distances.record("SmallestIndices", model.n_neighbours, None)
    votes: Any = _record_lookup(nearest, np.eye(len(model.classes))[model.labels])
    if model.weights == "distance":
        distances = np.linalg.norm(x[:, None] - _record_lookup(nearest, rows), axis=2)
        is_match = distances == 0
        votes *= np.where(is_match.max(1, keepdims=True) > 0, is_match, 1 / distances)[..., None]
    totals = votes.sum(axis=1)
    return totals / totals.sum(axis=1, keepdims=True)
