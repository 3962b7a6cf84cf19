"""The whole search as a scikit-learn estimator."""

import tempfile
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from skewtune.api.progress_bar import ProgressBar
from skewtune.api.study import Study
from skewtune.data import splits
from skewtune.data.formatting import format_count
from skewtune.data.frames import convert_dataframe
from skewtune.data.loading import LoadedDataset, load_from_frame
from skewtune.data.records import convert_records
from skewtune.errors import (
    DataWarning,
    IgnoredColumnWarning,
    InputError,
    LeakageWarning,
    warn_caller,
)
from skewtune.models.saved import Model, load_model
from skewtune.storage.spec import Preset, StudySpec

NAME = "table"


@dataclass(eq=False, repr=False)
class SkewTuneClassifier(ClassifierMixin, BaseEstimator):
    """Searches in `fit`, on inner folds only: put it in `cross_val_score` to estimate its score.

    It takes pandas, polars and other dataframes, with text columns and missing values. `fit` issues
    a `DataWarning` for each note that the command line prints on the table. It uses the caller's
    Ray if there is one, and otherwise starts its own, unless the search is short.

    Parameters
    ----------
    model : str
        "scl", "dfsvm", "auto", or any other name that `skewtune tune --model` takes.
    searcher : str or Optuna sampler, default "portfolio", or "tpe" for a model that has none
    n_trials : int, default the model's
    metric : str or callable
        What the search optimises, and the threshold serves: a built-in one, a scikit-learn scorer
        or its name, or a function of `(y_true, y_pred)` or `(y_true, y_score)`.
    random_state : int, RandomState or None
    preset : str, optional
        The search space: "default", "paper", "tau", or "wide", which is the default of "transfer".
    params : dict
        By parameter: a value, a range such as `"log(0.01, 1)"`, a list, or a domain of Tune's.
    time_budget : float or str
        Seconds, or text such as "2m".
    ensemble : bool
        Average the best configs.
    positive : label, default the rarer of two
        The class to find. Of several, the one that the threshold is for.
    min_recall, min_precision, cost_ratio : float
        What the threshold serves in place of the metric. Give at most one of these and `top`.
    workers : int, default all that fit
        0 searches in this process. Any other number searches on Ray.
    out : str or Path
        Where to keep the study directory, with its MLflow record and report.
    patience : int
        The search ends after this many trials with no better score.
    points_to_evaluate : list of dict
        Configs to try first.
    gpus_per_trial : float
        The share of a GPU that each worker trains on.
    verbose : bool
        Show a progress bar, in a terminal or a notebook.
    top : str, float or int
        The share of rows to flag, as "5%" or 0.05. A count stands for its share of `X`.
    cv : int, splitter or list of index pairs, optional
        The folds that trials are scored on, and the threshold is fitted on. They need not hold out
        every row. By default five stratified ones, three or one, as the rare rows grow.
    split : {"auto", "random"}
        "auto" makes those folds by group or by time, where a dataframe's columns show that random
        ones would leak.
    prevalence : float, optional
        The share of positives among new rows, if `X` was down-sampled.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    best_params_ : dict
        The best single config.
    best_score_ : float
        Its metric on the inner folds, which is better than new data will get.
    threshold_ : float or None
        The positive class is predicted above this probability.
    trials_ : DataFrame
    ensemble_ : list of dict
        For each family: its weight, its score alone and its refitted configs.
    model_ : Model
        The delivered model, as `load_model` gives it.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> search = SkewTuneClassifier("logistic", n_trials=4, workers=0).fit(X, y)
    >>> search.predict_proba(X).shape
    (569, 2)
    """

    model: str = "scl"
    searcher: Any = None
    n_trials: int | None = None
    metric: str | Callable[..., float] = "roc_auc"
    random_state: int | np.random.RandomState | None = 0
    preset: Preset | None = None
    params: dict[str, Any] | None = None
    time_budget: float | str | None = None
    ensemble: bool = True
    positive: Any = None
    min_recall: float | None = None
    min_precision: float | None = None
    cost_ratio: float | None = None
    workers: int | None = None
    out: str | Path | None = None
    patience: int | None = None
    points_to_evaluate: list[dict[str, Any]] | None = None
    gpus_per_trial: float | None = None
    verbose: bool = True
    top: str | float | None = None
    cv: Any = None
    split: Literal["auto", "random"] = "auto"
    prevalence: float | None = None

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search, and make one model of the best configs.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
        groups : array of shape (n_rows,), optional
            Rows that share a value stay on one side of every split. A splitter in `cv` gets them.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts, in training, scoring, calibration and the threshold.
        """
        frame = self._validate_frame(X, reset=True)
        if y is None:
            raise ValueError("SkewTuneClassifier requires y to be passed, but the target y is None")
        labels = check_array(
            column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y"
        )
        check_classification_targets(labels)
        if len(np.unique(labels)) < 2:
            raise ValueError("a classifier needs two classes; got 1 class")
        positive = None if self.positive is None else str(self.positive)
        # Folds of the user's own are the split.
        split = self.split if self.cv is None or isinstance(self.cv, Integral) else "random"
        fields = {"source": NAME, "positive": positive, "prevalence": self.prevalence}
        (options,) = StudySpec.parse({"datasets": [fields | {"split": split}]}).datasets
        loaded = load_from_frame(frame, labels, options, groups, sample_weight)
        _warn_about_table(loaded)
        self.classes_ = np.unique(labels[loaded.identities.index])  # a weight of 0 may drop one
        study = self._build_study(self._with_splits(loaded, frame, labels, groups))
        with tempfile.TemporaryDirectory(prefix="skewtune-") as temporary_directory:
            metric = study.spec.objective
            with ProgressBar(metric, logs=False) if self.verbose else nullcontext() as bar:
                listener = bar.show if bar else None
                summary = study.run(
                    self.out or temporary_directory, listener, record=self.out is not None
                )
            if not summary["model_file"]:
                raise InputError(f"no trial gave a model: {summary['error']}")
            assert study.folder is not None
            # The file was written a moment ago, by this very search.
            self.model_: Model = load_model(study.folder.path, trusted=True)
            self.trials_ = study.trials()
        if summary["best_config"] is None:
            warnings.warn(
                "no trial finished within time_budget; the model is untuned", stacklevel=2
            )
        self.best_params_, self.best_score_ = summary["best_config"], summary["best_score"]
        self.ensemble_ = summary["ensemble"]
        self.threshold_ = summary["decision"].get("threshold", self.model_.threshold_)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated, in the order of `classes_`."""
        check_is_fitted(self)
        return self.model_.predict_proba(self._validate_frame(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """At the fitted threshold, so not always the likeliest class."""
        check_is_fitted(self)
        return self.model_.predict(self._validate_frame(X, reset=False)).astype(self.classes_.dtype)

    def save(self, path: str | Path) -> None:
        """Write the fitted model to a file that `load_model` and `skewtune predict` read."""
        check_is_fitted(self)
        self.model_.save(path)

    def export(self, path: str | Path) -> list[str]:
        """Write the fitted model to an ONNX file, as `Model.export` does."""
        check_is_fitted(self)
        return self.model_.export(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_frame(self, X: Any, reset: bool) -> Any:
        X = convert_dataframe(X)
        if not reset and (records := convert_records(X)):
            return records
        if not isinstance(X, pd.DataFrame):
            return pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite=False))
        if reset:  # afterwards the model matches columns by name, in any order
            validate_data(self, X, skip_check_array=True)
        return X

    def _with_splits(
        self, loaded: LoadedDataset, X: pd.DataFrame, y: np.ndarray, groups: Any
    ) -> LoadedDataset:
        if isinstance(self.cv, Integral) and int(self.cv) < 2:
            raise InputError(f"cv needs at least two folds; got {self.cv}")
        if self.cv is None or isinstance(self.cv, Integral):
            return loaded
        if isinstance(self.cv, str) or not (hasattr(self.cv, "split") or np.iterable(self.cv)):
            raise InputError(
                f"cv takes a number of folds, a splitter or a list of index pairs; got {self.cv!r}"
            )
        pairs = self.cv.split(X, y, groups) if hasattr(self.cv, "split") else self.cv
        kept = np.isin(np.arange(len(y)), loaded.identities.index)
        dataset = replace(
            loaded.dataset, splits=splits.validate_splits(loaded.dataset, pairs, kept)
        )
        return replace(loaded, dataset=dataset)

    def _build_study(self, loaded: LoadedDataset) -> Study:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        return Study(
            {NAME: loaded},
            models=[self.model],
            searchers=None if self.searcher is None else [self.searcher],
            seeds=[int(seed)],
            protocol="none",
            inner_folds=int(self.cv) if isinstance(self.cv, Integral) else None,
            metric=self.metric,
            preset=self.preset,
            set=self.params,
            trials=self.n_trials,
            time_budget=self.time_budget,
            patience=self.patience,
            points_to_evaluate=self.points_to_evaluate,
            ensemble=self.ensemble,
            min_recall=self.min_recall,
            min_precision=self.min_precision,
            cost_ratio=self.cost_ratio,
            top=self.top,
            baseline=False,
            explain=self.out is not None,
            resources={"workers": self.workers, "gpus_per_trial": self.gpus_per_trial},
        )


def _warn_about_table(loaded: LoadedDataset) -> None:
    description = loaded.description
    if ignored := [f"{name!r} ({reason})" for name, reason in description["ignored"].items()]:
        message = f"{format_count(len(ignored), 'column')} ignored: {', '.join(ignored)}"
        warn_caller(message, IgnoredColumnWarning)
    for note in description["notes"]:
        warn_caller(note, LeakageWarning if note in loaded.leak_notes else DataWarning)
