"""The hyper-parameters, under LightGBM's names. Importing this does not import LightGBM."""

from dataclasses import dataclass
from typing import Annotated

from skewtune.models.bounds import Bounds, Count, NonNegative, Positive

Fraction = Annotated[float, Bounds(gt=0, le=1)]


@dataclass(frozen=True, kw_only=True)
class BoostingSettings:
    rounds: Count = 100
    learning_rate: Positive = 0.1
    num_leaves: Annotated[int, Bounds(ge=2, le=131_072)] = 31
    min_data_in_leaf: Count = 20
    feature_fraction: Fraction = 1.0  # of the columns, for each tree
    bagging_fraction: Fraction = 1.0  # of the rows
    lambda_l2: NonNegative = 0.0
    extra_trees: bool = False  # one random threshold per column, instead of the best
