"""A forest, whose trees' class shares are averaged. A decision tree is a forest of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skewtune.models.inference.checks import require
from skewtune.models.inference.predictors.base import Predictor
from skewtune.models.inference.predictors.trees import Tree, Trees


@dataclass(frozen=True)
class Forest(Predictor):
    trees: Trees

    @classmethod
    def from_forest(cls, forest: Any) -> Self | None:
        return cls._from_estimators(forest, forest.estimators_)

    @classmethod
    def from_tree(cls, tree: Any) -> Self | None:
        return cls._from_estimators(tree, [tree])

    @classmethod
    def _from_estimators(cls, estimator: Any, estimators: Sequence[Any]) -> Self | None:
        if getattr(estimator, "categorical_features", None) is not None:
            return None  # Its nodes split on sets of categories, which a threshold cannot express.
        trees = [_convert_tree(member.tree_) for member in estimators]
        return cls(estimator.classes_, Trees.concatenate(trees, estimator.n_features_in_))

    def check(self) -> None:
        shares = self.trees.values
        require(shares.shape[1] == len(self.classes), "a leaf needs a share for each class")

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        # scikit-learn rounds to float32, which decides the branch of a value near a threshold.
        return self.trees.sum_leaf_values(x.astype(np.float32)) / self.trees.n_trees


def _convert_tree(tree: Any) -> Tree:
    return Tree(
        is_leaf=tree.children_left < 0,
        left=tree.children_left,
        right=tree.children_right,
        columns=tree.feature,
        thresholds=tree.threshold,
        missing_goes_left=tree.missing_go_to_left,
        values=tree.value[:, 0],
    )
