"""LightGBM as a practitioner would first write it: its defaults, with early stopping."""

import lightgbm
import numpy as np

from skewtune.models.boosting.training import DETERMINISTIC, MAX_ROWS, BoostingRounds
from skewtune.models.deadline import check_deadline
from skewtune.models.fitted import FittedEstimator
from skewtune.models.members import TrainingSet

# One row in this many of each class is held out for early stopping.
VALIDATION_STRIDE = 5
MAX_ROUNDS, STOPPING_ROUNDS = 1000, 20


def fit_early_stopped(data: TrainingSet) -> FittedEstimator:
    subset = data.thinned(MAX_ROWS)
    classes, labels = np.unique(subset.y, return_inverse=True)
    shuffled = np.random.default_rng(data.seed).permutation(len(labels))
    # The offset leaves every class its first row for training.
    by_class = [shuffled[labels[shuffled] == label] for label in range(len(classes))]
    held_out = np.concatenate([rows[1::VALIDATION_STRIDE] for rows in by_class])
    parameters = DETERMINISTIC | {"objective": "binary", "seed": data.seed, "verbose": -1}
    if len(classes) > 2:
        parameters |= {"objective": "multiclass", "num_class": len(classes)}

    def select_rows(rows: np.ndarray) -> lightgbm.Dataset:
        weights = None if subset.weights is None else subset.weights[rows]
        return lightgbm.Dataset(subset.x[rows], labels[rows], weight=weights)

    booster = lightgbm.train(
        parameters,
        select_rows(np.setdiff1d(shuffled, held_out)),
        MAX_ROUNDS,
        valid_sets=[select_rows(held_out if len(held_out) else shuffled)],
        callbacks=[
            lightgbm.early_stopping(STOPPING_ROUNDS, verbose=False),
            lambda _: check_deadline(),
        ],
    )
    rounds = BoostingRounds(booster, booster.current_iteration(), classes)
    return FittedEstimator(rounds, data.n_classes, thinned_by=data.thinned_by(subset))
