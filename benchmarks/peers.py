"""Other tools, on one core. Each takes training rows, their labels and test rows, and gives scores.

AutoGluon needs an older pandas than skewtune does, so it runs in an environment of its own.
"""

import tempfile

import numpy as np
import pandas as pd

AUTOGLUON_FAMILIES = ("GBM", "CAT", "XGB", "RF", "XT", "NN_TORCH")


def run_catboost(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    """With its defaults."""
    from catboost import CatBoostClassifier

    text_columns = list(train.select_dtypes(exclude="number"))
    train, test = (
        part.astype(dict.fromkeys(text_columns, "string")).fillna(dict.fromkeys(text_columns, ""))
        for part in (train, test)
    )
    model = CatBoostClassifier(
        cat_features=text_columns, thread_count=1, verbose=0, allow_writing_files=False
    )
    return model.fit(train, y).predict_proba(test)[:, 1]


def run_autogluon(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    """The weighted ensemble of six families, each bagged over five folds, with no time limit."""
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as directory:
        predictor = TabularPredictor("_label", eval_metric="roc_auc", path=directory, verbosity=0)
        predictor.fit(
            train.assign(_label=y),
            hyperparameters={family: {} for family in AUTOGLUON_FAMILIES},
            num_bag_folds=5,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        if failures := predictor.model_failures().get("model", pd.Series()).tolist():
            raise RuntimeError(f"AutoGluon could not fit {failures}")
        return predictor.predict_proba(test)[1].to_numpy()


PEERS = {"catboost": run_catboost, "autogluon": run_autogluon}
