"""The families, trial budgets and initial configs of the model `auto`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from skewtune.space import Choice, Config, Range, Space
from skewtune.trainables import scl
from skewtune.trainables.derived import DERIVED_FEATURES

# Each family's weight in the ensemble before any evidence.
PRIORS = {
    "lightgbm": 1.0,
    "additive": 0.5,
    "extra-trees": 1.0,
    "scl": 1.5,
    "weighted-svm": 0.5,
    "dfsvm": 0.25,
    "boosted-trees": 0.5,
}
FAMILIES = tuple(PRIORS)

# From here boosted trees lead. Below it, networks and kernels are as good, and cost little.
MEDIUM_TABLE_ROWS = 1000
# From here boosting can take longer steps, and a forest's trees take a sample of the rows.
LARGE_TABLE_ROWS = 10_000
FOREST_SAMPLE_ROWS = 8000
# Further configs add little to the ensemble, while each further fold adds models with more rows.
MAX_FOLD_FACTOR = 3

_BOOSTING = (
    "num_leaves",
    "learning_rate",
    "min_data_in_leaf",
    "feature_fraction",
    "bagging_fraction",
    "lambda_l2",
    "extra_trees",
)
# They differ as much as good configs can, since an ensemble gains from disagreement.
_BOOSTERS = [
    (12, 0.05, 4, 0.8, 0.8, 0.3, False),
    (4, 0.15, 5, 0.8, 1.0, 3.0, True),
    (16, 0.07, 3, 0.9, 1.0, 1.0, True),
    (6, 0.08, 20, 0.5, 1.0, 3.0, False),
]
# The first four are the default budget's. The rest added most to their ensemble in development.
_DERIVED_BOOSTERS = [
    (*_BOOSTERS[0], False),
    (*_BOOSTERS[2], True),
    (*_BOOSTERS[1], True),
    (*_BOOSTERS[3], False),
    (*_BOOSTERS[2], False),
    (*_BOOSTERS[1], False),
    (*_BOOSTERS[0], True),
    (2, 0.15, 10, 0.5, 0.8, 3.0, False, True),
]
_DERIVED_ADDITIVE_CONFIGS: list[Config] = [
    {"scaling": "bins", DERIVED_FEATURES: True},
    {"scaling": "fine-bins", DERIVED_FEATURES: False},
    {"scaling": "standard", DERIVED_FEATURES: True},
]
_WIDE_BOOSTING_RANGES: Space = {
    "learning_rate": Range(0.02, 0.3, log=True),
    "num_leaves": Range(2, 96, log=True, integer=True),
    "lambda_l2": Range(0.1, 30.0, log=True),
}
_KERNELS: list[Config] = [{"C": 1.0, "sigma": 3.0}, {"C": 10.0, "sigma": 5.0}]


@dataclass(frozen=True)
class FamilyBudget:
    """One family's trial budget and initial configs."""

    trials: int
    # Its first trials: configs that are known to do well on many tables.
    configs: list[Config] = field(default_factory=list)
    settings: Space = field(default_factory=dict)  # in place of the family's own
    opening: int = 1  # after this many trials, only the best families continue
    # Its initial configs are finalists whatever their scores, so a lucky trial displaces none.
    keeps_portfolio: bool = False


def plan_plain_portfolio(n_rows: int, n_columns: int) -> dict[str, FamilyBudget]:
    """Return the default budgets, in the order in which a smaller budget is allocated."""
    boosters = _list_boosters(_BOOSTERS, n_rows)
    additive_configs: list[Config] = [{"scaling": "bins"}, {"scaling": "fine-bins"}]
    if n_rows < MEDIUM_TABLE_ROWS:
        return {
            "scl": FamilyBudget(3, scl.PORTFOLIO_CONFIGS, opening=3),
            "extra-trees": _plan_forest(n_rows, n_columns),
            "weighted-svm": FamilyBudget(4, _KERNELS, opening=2),
            "lightgbm": FamilyBudget(3, boosters, opening=2),
            "additive": FamilyBudget(1, additive_configs),
            "dfsvm": FamilyBudget(1),
        }
    return {
        "lightgbm": FamilyBudget(4, boosters, opening=2),
        "additive": FamilyBudget(2, additive_configs),
        "extra-trees": _plan_forest(n_rows, n_columns),
        "scl": FamilyBudget(1, scl.PORTFOLIO_CONFIGS),
    }


def plan_derived_portfolio(n_rows: int, n_columns: int) -> dict[str, FamilyBudget]:
    """From `MEDIUM_TABLE_ROWS`, derived features take the time that a network would."""
    if n_rows < MEDIUM_TABLE_ROWS:
        return plan_plain_portfolio(n_rows, n_columns)
    searched: Space = {DERIVED_FEATURES: Choice((False, True))}
    boosters, forest = _list_boosters(_DERIVED_BOOSTERS, n_rows), _plan_forest(n_rows, n_columns)
    budgets = {
        "lightgbm": FamilyBudget(4, boosters, _WIDE_BOOSTING_RANGES | searched, opening=2),
        "additive": FamilyBudget(2, _DERIVED_ADDITIVE_CONFIGS, searched),
        "extra-trees": replace(forest, settings=forest.settings | {DERIVED_FEATURES: True}),
    }
    return {family: replace(budget, keeps_portfolio=True) for family, budget in budgets.items()}


PORTFOLIOS = {"derived": plan_derived_portfolio, "plain": plan_plain_portfolio}


def choose_fold_factor(trials: int) -> int:
    """Return the multiple of the usual inner folds that a budget of `trials` gets."""
    budgets = plan_derived_portfolio(MEDIUM_TABLE_ROWS, n_columns=1).values()
    return min(MAX_FOLD_FACTOR, max(1, trials // sum(budget.trials for budget in budgets)))


def divide_trials(trials: int, weights: Mapping[str, int]) -> dict[str, int]:
    """Divide `trials` by weight. A budget below the weights' sum goes to the largest first."""
    total = sum(weights.values())
    if trials >= total:
        return {family: math.ceil(trials * weight / total) for family, weight in weights.items()}
    counts = dict.fromkeys(weights, 0)
    for _ in range(trials):
        # A family's second trial adds less than another family's first, unless it weighs far more.
        next_family = max(counts, key=lambda family: weights[family] / (1 + 3 * counts[family]))
        counts[next_family] += 1
    return counts


def _list_boosters(rows: Sequence[tuple[Any, ...]], n_rows: int) -> list[Config]:
    boosters = [dict(zip((*_BOOSTING, DERIVED_FEATURES), row, strict=False)) for row in rows]
    if n_rows < LARGE_TABLE_ROWS:
        return boosters
    return [one | {"learning_rate": 1.7 * one["learning_rate"]} for one in boosters]


def _plan_forest(n_rows: int, n_columns: int) -> FamilyBudget:
    """Fully grown trees are weak alone, but keep detail that the other families smooth away."""
    settings: Space = {
        "criterion": "entropy",
        "n_estimators": 60 if n_rows < MEDIUM_TABLE_ROWS else 40,
        "max_features": Range(0.02, 0.8, log=True),
    }
    if n_rows >= LARGE_TABLE_ROWS:
        settings |= {"bootstrap": True, "max_samples": FOREST_SAMPLE_ROWS}
    max_features = min(0.4, max(0.02, 2 / math.sqrt(n_columns)))
    return FamilyBudget(1, [{"max_features": max_features, "min_samples_leaf": 1}], settings)
