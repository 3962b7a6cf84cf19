"""The balanced random forest (Chen, Liaw and Breiman 2004): the baseline of every study.

It matches imbalanced-learn's defaults, but omits the pipeline that the library builds and validates
for each tree. That pipeline takes most of the fit time, and calibration needs one forest per inner
fold.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skewtune.models.deadline import check_deadline
from skewtune.models.members import TrainingSet


@dataclass(frozen=True)
class BalancedForest:
    trees: list[Any]
    classes: np.ndarray  # the class indices that occur in the training rows
    n_classes: int

    @classmethod
    def fit(cls, data: TrainingSet, n_trees: int) -> "BalancedForest":
        """Fit each tree on a weighted bootstrap sample with the rarest class's size per class."""
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier

        rng, x = np.random.RandomState(data.seed), data.x.astype(np.float32)
        classes = np.flatnonzero(data.counts)
        row_samplers = [_build_row_sampler(data, label, rng) for label in classes.tolist()]
        rows_per_class = data.counts[classes].min()
        trees = []
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for _ in range(n_trees):
                check_deadline()
                rows = np.concatenate([sample_rows(rows_per_class) for sample_rows in row_samplers])
                tree = DecisionTreeClassifier(max_features="sqrt", random_state=rng)
                trees.append(tree.fit(x[rows], data.y[rows], check_input=False).tree_)
        return cls(trees, classes, data.n_classes)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(x, dtype=np.float32)
        scores = np.zeros((len(x), self.n_classes))
        scores[:, self.classes] = sum(tree.predict(rows) for tree in self.trees) / len(self.trees)
        return scores


def _build_row_sampler(
    data: TrainingSet, label: int, rng: np.random.RandomState
) -> Callable[[int], np.ndarray]:
    """Return a function that samples a number of the class's rows, with replacement."""
    rows = np.flatnonzero(data.y == label)
    if data.weights is None:  # the same rows as `rng.choice` gives, in half the time
        return lambda count: rows[rng.randint(len(rows), size=count)]
    probabilities = data.weights[rows] / data.weights[rows].sum()
    return lambda count: rng.choice(rows, count, p=probabilities)
