"""Boosted trees, whose leaf values sum to log-odds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skewtune.models.inference.checks import require, require_indices, require_numbers
from skewtune.models.inference.predictors.base import Predictor, convert_log_odds
from skewtune.models.inference.predictors.trees import Tree, Trees
from skewtune.models.members import apply_in_blocks


@dataclass(frozen=True)
class BoostedTrees(Predictor):
    """Tree i contributes to margin i modulo `n_margins`.

    A categorical split tests whether a column's value is in a set. Each such test is appended to
    the row as an indicator column, which the trees split like a numeric one.
    """

    trees: Trees
    intercepts: np.ndarray  # (n_margins,)
    set_columns: np.ndarray
    sets: list[np.ndarray]

    @classmethod
    def from_estimator(cls, booster: Any) -> Self | None:
        if not isinstance(booster.loss, str):
            return None  # a custom loss has its own link function
        reader = _TreeReader(booster)
        trees = [
            reader.convert_tree(tree) for iteration in booster._predictors for tree in iteration
        ]
        return cls(
            booster.classes_,
            Trees.concatenate(trees, booster.n_features_in_ + len(reader.sets)),
            booster._baseline_prediction.ravel(),
            np.array(reader.set_columns, dtype=np.int64),
            reader.sets,
        )

    @classmethod
    def from_lightgbm(cls, rounds: Any) -> Self:
        """Convert a `BoostingRounds`, which has only numeric splits."""
        _, *blocks = rounds.to_text().partition("end of trees")[0].split("\nTree=")
        trees = Trees.concatenate(
            list(map(_parse_lightgbm_tree, blocks)), rounds.booster.num_feature()
        )
        intercepts = np.zeros(
            rounds.booster.num_model_per_iteration()
        )  # folded into the first trees
        return cls(rounds.classes_, trees, intercepts, np.empty(0, np.int64), [])

    def check(self) -> None:
        require(self.trees.values.shape[1] == 1, "a leaf must have one value")
        require_numbers("intercepts", self.intercepts, (self.n_margins,))
        n_inputs = self.trees.n_columns - len(self.sets)
        require_indices("set_columns", self.set_columns, (len(self.sets),), below=n_inputs)
        for values in self.sets:
            require_numbers("sets", values, (None,))

    def decision_function(self, x: np.ndarray) -> np.ndarray:
        def sum_leaf_values(rows: np.ndarray) -> np.ndarray:
            return self.trees.sum_leaf_values(self._append_indicators(rows), self.n_margins)

        # There may be thousands of indicator columns.
        return self.intercepts + (
            apply_in_blocks(sum_leaf_values, x) if self.sets else sum_leaf_values(x)
        )

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return convert_log_odds(self.decision_function(x))

    def _append_indicators(self, x: np.ndarray) -> np.ndarray:
        splits = zip(self.set_columns, self.sets, strict=True)
        return np.column_stack([x, *(np.isin(x[:, column], values) for column, values in splits)])


def _parse_lightgbm_tree(block: str) -> Tree:
    """Parse one tree of LightGBM's text, where a child index of -1 - i denotes leaf i."""
    fields = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
    values = np.array(fields["leaf_value"].split(), float)
    n_splits = len(values) - 1

    def parse_split_field(name: str, dtype: type) -> np.ndarray:
        return np.array(fields[name].split() + ["0"] * len(values), dtype)

    def parse_children(name: str) -> np.ndarray:
        numbers = parse_split_field(name, int)
        return np.where(numbers < 0, n_splits - 1 - numbers, numbers)

    thresholds, flags = (
        parse_split_field("threshold", float),
        parse_split_field("decision_type", int),
    )
    has_missing_rule, default_left = (flags & 8) > 0, (flags & 2) > 0
    return Tree(
        is_leaf=np.arange(len(flags)) >= n_splits,
        left=parse_children("left_child"),
        right=parse_children("right_child"),
        columns=parse_split_field("split_feature", int),
        thresholds=thresholds,
        missing_goes_left=np.where(
            has_missing_rule, default_left, thresholds >= 0
        ),  # otherwise NaN is treated as 0
        values=np.append(np.zeros(n_splits), values)[:, None],
    )


class _TreeReader:
    """Converts a `HistGradientBoostingClassifier`'s trees, and collects their category sets."""

    def __init__(self, booster: Any) -> None:
        self.set_columns: list[int] = []
        self.sets: list[np.ndarray] = []
        self._n_inputs = booster.n_features_in_
        self._origins = None
        if booster.is_categorical_ is not None:
            # The trees index the categorical columns first, and use category codes.
            self._origins = np.argsort(~booster.is_categorical_, kind="stable")
            _, encoder, _ = booster._preprocessor.transformers_[0]
            self._categories = encoder.categories_

    def convert_tree(self, stored: Any) -> Tree:
        nodes = stored.nodes
        columns = nodes["feature_idx"]
        tree = Tree(
            is_leaf=nodes["is_leaf"] == 1,
            left=nodes["left"].astype(np.int64),
            right=nodes["right"].astype(np.int64),
            columns=columns.copy() if self._origins is None else self._origins[columns],
            thresholds=nodes["num_threshold"].copy(),
            missing_goes_left=nodes["missing_go_to_left"],
            values=nodes["value"][:, None],
        )
        for node in np.flatnonzero(~tree.is_leaf & (nodes["is_categorical"] == 1)):
            categories = self._categories[columns[node]]
            categories = categories[~np.isnan(categories)]
            codes = np.arange(len(categories))
            words = stored.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
            goes_left = (words[codes // 32] >> (codes % 32)) & 1
            # An unknown category follows the missing values. The set therefore holds the categories
            # of the other branch, which becomes the right child.
            self.sets.append(categories[goes_left != tree.missing_goes_left[node]])
            self.set_columns.append(tree.columns[node])
            if not tree.missing_goes_left[node]:
                tree.left[node], tree.right[node] = tree.right[node], tree.left[node]
            tree.columns[node] = self._n_inputs + len(self.sets) - 1
            tree.thresholds[node] = 0.5
        return tree
