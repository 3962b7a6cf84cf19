"""Our model families as `tune.Trainable`s, for a Tuner of the user's own."""

import math
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from ray import tune

from skewtune import space as spaces
from skewtune.data.dataset import Dataset
from skewtune.data.loading import load_from_frame
from skewtune.data.options import DataOptions
from skewtune.errors import make_unknown_name_error
from skewtune.metrics import OBJECTIVES, apply_sign
from skewtune.models.inference.goal import Goal
from skewtune.models.members import Member
from skewtune.platform.pipeline.context import build_inner_folds
from skewtune.platform.pipeline.process import prepare_process
from skewtune.platform.pipeline.protocols import Splitter, Untested
from skewtune.searchers.domains import to_tune
from skewtune.storage.records import FINAL
from skewtune.trainables.base import Trainable
from skewtune.trainables.capabilities import Training
from skewtune.trainables.folds import predict_out_of_fold, score_predictions
from skewtune.trainables.registry import find_trainable


class CrossValidation(tune.Trainable):
    """Trains one config on every inner fold at once. An iteration trains on, and scores it."""

    model: ClassVar[str]

    def setup(  # type: ignore[override]
        self,
        config: dict[str, Any],
        X: Any,
        y: Any,
        metric: str = "roc_auc",
        preset: str = "default",
        seed: int = 0,
        n_reports: int | None = None,
        family: Trainable | None = None,
    ) -> None:
        self._family, self._goal = family or find_trainable(self.model), _resolve_goal(metric)
        dataset = _load_dataset(X, y)
        self._fixed = spaces.get_fixed(self._family.space(preset, dataset))
        self._get_folds = cache(
            partial(build_inner_folds, dataset, Splitter(Untested(), seed, FINAL))
        )
        self._n_reports = n_reports if self._family.can_pause else None
        given = self.trial_resources.required_resources if self.trial_resources else {}
        n_threads, gpus = math.ceil(given.get("CPU") or 1), min(given.get("GPU", 0), 1)
        self._process_settings = ExitStack()
        self._device = self._process_settings.enter_context(
            prepare_process(n_threads, gpus, [self._family])
        )
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        family, config = self._family, self._fixed | new_config
        family.check(config)
        self._folds = self._get_folds(family.get_input_form(config))
        self._members = [Member(config, fold.train) for fold in self._folds]
        self._shares = [share for share, _ in family.stages(config)]
        if self._n_reports:
            self._shares = [(done + 1) / self._n_reports for done in range(self._n_reports)]
        self._training: Training | None = None
        if family.can_pause:
            self._training = family.start(self._members, self._device)
        self._n_reported = 0
        return True

    def step(self) -> dict[str, Any]:
        # A checkpoint may come from a trial that has finished.
        self._n_reported = min(self._n_reported + 1, len(self._shares))
        share = self._shares[self._n_reported - 1]
        if self._training:
            models = list(self._training.advance(share).values())
        else:
            models = list(self._family.fit(self._members, self._device))
        truths = [fold.truth for fold in self._folds]
        score = score_predictions(self._goal, truths, predict_out_of_fold(models, self._folds))
        return {
            self._goal.metric: apply_sign(self._goal.metric, score),
            "steps": round(share * self._family.steps(self._members[0])),
            "device": self._device,
            "done": self._n_reported == len(self._shares),
        }

    def save_checkpoint(self, checkpoint_dir: str) -> dict[str, Any]:
        state = self._training.state() if self._training else None
        return {"n_reported": self._n_reported, "training": state}

    def load_checkpoint(self, checkpoint: dict[str, Any] | None) -> None:
        assert checkpoint is not None
        self._n_reported = checkpoint["n_reported"]
        if self._training:
            self._training.restore(checkpoint["training"])

    def cleanup(self) -> None:
        self._process_settings.close()


class SCLTrainable(CrossValidation):
    """SCL as a `tune.Trainable`, scored by cross-validation.

    It trains on the share of a GPU that its trial is given, and checkpoints. From a checkpoint it
    goes on under another `tau`, `noise`, `corruption` or learning rate, as population-based
    training needs. Each result has the metric, `steps` and `device`.

    Parameters
    ----------
    X, y, metric, preset, seed, n_reports
        As for `tune_function`. Bind them with `tune.with_parameters`.

    Examples
    --------
    >>> trainable = tune.with_parameters(SCLTrainable, X=X, y=y, n_reports=3)
    >>> space = {"tau": tune.loguniform(0.03, 1), "steps": 30}
    >>> results = tune.Tuner(trainable, param_space=space).fit()
    >>> results[0].metrics["training_iteration"]
    3
    """

    model = "scl"


class DFSVMTrainable(CrossValidation):
    """DFSVM as a `tune.Trainable`, like `SCLTrainable`. Each report fits the SVM anew.

    Parameters
    ----------
    X, y, metric, preset, seed, n_reports
        As for `tune_function`. Bind them with `tune.with_parameters`.

    Examples
    --------
    >>> trainable = tune.with_parameters(DFSVMTrainable, X=X, y=y, n_reports=2)
    >>> results = tune.Tuner(trainable, param_space={"steps": 20}).fit()
    >>> results[0].metrics["steps"]
    20
    """

    model = "dfsvm"


def tune_function(
    model: str,
    X: Any,
    y: Any,
    metric: str = "roc_auc",
    preset: str = "default",
    seed: int = 0,
    n_reports: int | None = None,
) -> tuple[type[tune.Trainable], dict[str, Any]]:
    """A `tune.Trainable` that cross-validates a model on these rows, and its `param_space`.

    Parameters
    ----------
    model : str
        Any one family, such as "scl", "dfsvm" or "smote+svm".
    X : DataFrame or array of shape (n_rows, n_columns)
    y : array of shape (n_rows,)
    metric : str
        What each result reports: a built-in one. "log_loss" and "brier" need `mode="min"`.
    preset : str
        Whose space is returned, and whose fixed parameters are used.
    seed : int
        Of the folds and the training.
    n_reports : int, optional
        Train in this many equal parts, and report after each. By default SCL reports at a ninth,
        a third and all of its length, and the others once.

    Examples
    --------
    >>> trainable, space = tune_function("logistic", X, y)
    >>> results = tune.Tuner(trainable, param_space=space).fit()
    >>> results[0].metrics["roc_auc"] > 0.7
    True
    """
    family, _ = find_trainable(model), _resolve_goal(metric)
    space = family.space(preset, _load_dataset(X, y))
    options = {"metric": metric, "preset": preset, "seed": seed, "n_reports": n_reports}
    trainable: Any = tune.with_parameters(CrossValidation, X=X, y=y, family=family, **options)
    return trainable, to_tune(space)


def _resolve_goal(metric: str) -> Goal:
    if metric not in OBJECTIVES:
        raise make_unknown_name_error("metric", metric, OBJECTIVES)
    return Goal(metric)


def _load_dataset(X: Any, y: Any) -> Dataset:
    return load_from_frame(pd.DataFrame(X), np.asarray(y), DataOptions(source="table")).dataset
