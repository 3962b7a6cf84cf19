"""The public interface of a saved model: it takes tables, and returns labels and probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
import pandas as pd

from skewtune.atomic import write_bytes_atomically
from skewtune.data.columns import cells
from skewtune.data.columns.input_warnings import InputWarnings
from skewtune.data.columns.schema import Label, Schema
from skewtune.errors import InputError, UnusualValueWarning, warn_caller
from skewtune.models.inference import archive, loading
from skewtune.models.inference.compiled import compile_model
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.profile import Profile
from skewtune.models.predictions import Predictions, get_positive_class, get_typed_labels

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame
    from sklearn.utils import Tags

    from skewtune.models.reasons import Reasons
    from skewtune.models.served import ServedModel

type Record = Mapping[str, Any] | pd.Series
type Table = pd.DataFrame | np.ndarray | IntoFrame | Record | Sequence[Record]


class _UnsortedClassesError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr` and debuggers treat `classes_` as absent."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted classifier that reads tables as its training table was read.

    Get one from `load_model`. The columns of a pandas, polars or other dataframe are matched by
    name, and an array's by position. A dict or a Series is one row. A cell that cannot be read
    raises an `InputError` that names it, and values unlike those in training issue an
    `UnusualValueWarning`. scikit-learn's scorers and `permutation_importance` accept it.

    The first prediction compiles the model for ONNX Runtime, and so takes longer than later ones.

    Attributes
    ----------
    classes : tuple
        The sorted labels, with the type that they had in training. If the model's file does not
        record that type, they are strings, with the positive class last.
    classes_ : ndarray of shape (n_classes,)
        The same, for scikit-learn.
    positive : label or None
        The class of interest: the one that the study named, or else the rarer of two.
    threshold_ : float or None
        The probability of `positive` above which a row gets that label. With more than two classes,
        it is None unless the study had a goal such as `min_recall`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skewtune import SkewTuneClassifier
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = SkewTuneClassifier("logistic", n_trials=2, workers=0).fit(X, y).model_
    >>> model.classes, model.positive
    ((0, 1), 0)
    >>> risk = model.predict_proba(X)[:, model.classes.index(model.positive)]
    >>> bool(((risk > model.threshold_) == (model.predict(X) == model.positive)).all())
    True
    """

    schema: Schema
    tuned: TunedModel
    profile: Profile | None = None

    @property
    def classes(self) -> tuple[Label, ...]:
        return tuple(self._labels[self._class_order].tolist())

    @property
    def classes_(self) -> np.ndarray:
        if self.schema.labels is None and not _is_sorted(self.schema.classes):
            # scikit-learn assumes sorted classes, and would score the wrong column.
            raise _UnsortedClassesError(
                f"this model's classes are in the order {self.schema.classes}, but scikit-learn "
                "needs them sorted; pass a column of predict_proba to the metric function instead"
            )
        return self._labels[self._class_order]

    @property
    def positive(self) -> Label | None:
        index = get_positive_class(self.tuned, self.schema)
        return None if index is None else self._labels.tolist()[index]

    @property
    def threshold_(self) -> float | None:
        default = 0.5 if len(self._labels) == 2 else None
        return self.tuned.decision.describe().get("threshold", default)

    def predict_proba(self, table: Table) -> np.ndarray:
        """Return calibrated probabilities.

        Parameters
        ----------
        table : DataFrame, ndarray of shape (n_rows, n_columns), dict, list of dict or Series

        Returns
        -------
        ndarray of shape (n_rows, n_classes), in the order of `classes`
            NaN for a blank row that has no prediction.
        """
        return self._predict_arrays(table).get_probabilities()[:, self._class_order]

    def predict(self, table: Table) -> np.ndarray:
        """Return labels at the fitted threshold, `threshold_`.

        Parameters
        ----------
        table : DataFrame, ndarray of shape (n_rows, n_columns), dict, list of dict or Series

        Returns
        -------
        ndarray of shape (n_rows,)
            None for a blank row that has no prediction.
        """
        return self._predict_arrays(table).get_labels()

    def predict_table(self, table: Table) -> pd.DataFrame:
        """Return labels and probabilities with the table's identifier columns.

        Parameters
        ----------
        table : DataFrame, ndarray of shape (n_rows, n_columns), dict, list of dict or Series

        Returns
        -------
        DataFrame
            The identifier columns, `prediction`, and `probability_CLASS` for each class, under the
            table's index. They are missing for a blank row that has no prediction.
        """
        return self._predict_rows(table).to_frame()

    def explain(self, table: Table, of: Label | None = None) -> pd.DataFrame:
        """Return `predict_table` with each row's three main reasons, such as "age 78: raises".

        Parameters
        ----------
        table : DataFrame, ndarray of shape (n_rows, n_columns), dict, list of dict or Series
        of : label, optional
            The class whose probability is explained. By default it is the positive one, or else
            each row's prediction.

        Returns
        -------
        DataFrame
            `reason_1` to `reason_3` come last, the strongest first.
        """
        predictions = self._predict_rows(table)
        return predictions.to_frame(**self._reasons.for_class(of).build_columns(predictions))

    def score(self, table: Table, y: Any, sample_weight: Any = None) -> float:
        """Return accuracy, as scikit-learn classifiers do. For a rare class, use a scorer.

        Parameters
        ----------
        table : DataFrame, ndarray of shape (n_rows, n_columns), dict, list of dict or Series
        y : array-like of shape (n_rows,)
            The true labels.
        sample_weight : array-like of shape (n_rows,), optional
        """
        from sklearn.metrics import accuracy_score

        return float(accuracy_score(y, self.predict(table), sample_weight=sample_weight))

    def save(self, path: str | Path) -> None:
        """Write the model to a file that `load_model` and `skewtune predict` read.

        Parameters
        ----------
        path : str or Path
            The conventional extension is `.skewtune`.
        """
        content = archive.serialize_model(
            self.tuned, self.schema.model_dump(mode="json"), self.profile
        )
        write_bytes_atomically(Path(path).expanduser(), content)

    def export(self, path: str | Path) -> list[str]:
        """Write one ONNX file that goes from raw columns to probabilities and labels.

        It has an input of shape (n_rows,) for each column in use: strings for categories, and
        otherwise doubles. Its outputs are `probabilities`, in the order of `classes`, and `label`.
        A model with a custom estimator raises an `InputError`.

        Parameters
        ----------
        path : str or Path
            The conventional extension is `.onnx`.

        Returns
        -------
        list of str
            Notes on what the file leaves to its caller, such as converting a date to seconds.
        """
        from skewtune.models.inference.graph.export import export_model

        path = Path(path).expanduser()
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: its directory does not exist")
        exported = export_model(self.tuned, self.schema, self._labels, self._class_order)
        write_bytes_atomically(path, exported.content)
        return exported.notes

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """Raise `InputError`. scikit-learn accepts only objects with `fit` as estimators."""
        raise InputError(
            "Model.fit is not supported; use SkewTuneClassifier or refit to train a new model"
        )

    def __repr__(self) -> str:
        return f"Model(target={self.schema.target!r}, classes={self.classes})"

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(allow_nan=True, categorical=True, string=True),
        )

    @cached_property
    def _labels(self) -> np.ndarray:
        return get_typed_labels(self.schema)

    @cached_property
    def _class_order(self) -> np.ndarray:
        if self.schema.labels is None:
            return np.arange(len(self._labels))
        return np.argsort(self._labels)

    @cached_property
    def _runtime(self) -> TunedModel:
        return compile_model(self.tuned)

    @cached_property
    def _reasons(self) -> "Reasons":
        from skewtune.models.reasons import Reasons

        return Reasons.from_model(self._runtime, self.schema, self.profile)

    def _predict_rows(self, table: Table) -> Predictions:
        input_warnings = InputWarnings(self.schema.inputs)
        rows = self.schema.read_strictly(table, input_warnings)
        if lines := input_warnings.format_lines():
            warn_caller("; ".join(lines), UnusualValueWarning)
        return Predictions.from_rows(self._runtime, self.schema, rows)

    def _predict_arrays(self, table: Table) -> Predictions:
        predictions = self._predict_rows(table)
        blank = predictions.rows.blank
        if self.schema.scores_blank_rows is None:
            return replace(predictions, rows=replace(predictions.rows, blank=np.zeros_like(blank)))
        if blank.any():
            message = f"{blank.sum():,} blank row(s) have no prediction; the first has index"
            warn_caller(f"{message} {blank.argmax()}", UnusualValueWarning)
        return predictions


def load_model(path: str | Path, trusted: Sequence[str] | Literal[True] = ()) -> Model:
    """Load a saved model. No code from the file is run.

    Parameters
    ----------
    path : str or Path
        A `.skewtune` file, or a study directory that contains exactly one.
    trusted : sequence of str, or True
        Further types to allow, such as the estimator of your own trainable. True allows any, and
        is only for a file that you wrote yourself.

    Returns
    -------
    Model

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skewtune import SkewTuneClassifier
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> search = SkewTuneClassifier("logistic", n_trials=2, workers=0).fit(X, y)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     search.save(f"{directory}/tumours.skewtune")
    ...     model = load_model(f"{directory}/tumours.skewtune")
    >>> model.predict_table(X).columns.tolist()
    ['prediction', 'probability_1', 'probability_0']
    """
    return Model(*loading.load_model_parts(loading.find_model_file(path), trusted))


def _is_sorted(classes: tuple[str, ...]) -> bool:
    """Return whether `classes` is sorted both as strings and, where they parse, as numbers."""
    numbers = [float(name) for name in classes if cells.PLAIN_NUMBER.fullmatch(name)]
    return list(classes) == sorted(classes) and numbers == sorted(numbers)


def _load_pyfunc(path: str) -> "ServedModel":
    """MLflow's loader entry point. A logged model includes its own code, so it is trusted."""
    from skewtune.models.served import ServedModel

    model = load_model(path, trusted=True)
    return ServedModel(model.schema, model._runtime, model._reasons)
