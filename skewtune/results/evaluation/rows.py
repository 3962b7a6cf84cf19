"""Reads new rows with their predictions, labels and weights, and notes the excluded ones."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skewtune.data.columns import cells
from skewtune.data.columns import weights as row_weights
from skewtune.data.columns.input_warnings import InputWarnings
from skewtune.data.columns.inputs import UNSEEN, InputColumn
from skewtune.data.columns.labels import UNLABELLED
from skewtune.errors import InputError
from skewtune.metrics import WeightedLabels, Weights
from skewtune.models.inference.compiled import select_runtime
from skewtune.models.predictions import Predictions
from skewtune.models.saved import Model
from skewtune.results.evaluation.dependence import RowDependence
from skewtune.results.evaluation.result import RowCounts
from skewtune.results.formatting import format_count, format_list
from skewtune.results.predictions import HeldOutPredictions

UNKNOWN = -2  # a label that is none of the model's classes


@dataclass(frozen=True)
class NewRows:
    """The arrays and the table hold only scored rows with a positive weight."""

    table: pd.DataFrame
    x: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray
    y: np.ndarray  # class indices, or else UNLABELLED or UNKNOWN
    weights: Weights
    dependence: RowDependence
    n_unreadable: int
    notes: list[str]

    @classmethod
    def read(
        cls, model: Model, table: pd.DataFrame, labels: Any = None, sample_weight: Any = None
    ) -> Self:
        """Labels and weights come from the table's columns, unless they are given."""
        schema = model.schema
        table, input_warnings = (
            schema.align(table).reset_index(drop=True),
            InputWarnings(schema.inputs),
        )
        runtime = select_runtime(model.tuned, len(table))
        predictions = Predictions.from_rows(runtime, schema, schema.read(table, input_warnings))
        notes = _describe_unreadable_rows(predictions, input_warnings)
        if model.profile is None:  # Without a profile, these are the only evidence of drift.
            notes += [f"In {line}." for line in input_warnings.format_lines()]

        row_indices = np.flatnonzero(predictions.scored)
        weights = None
        column = _get_column(table, schema.weight, sample_weight, "weights")
        if column is not None and column.notna().any():
            weights = row_weights.parse_weights(column.iloc[row_indices])
            row_indices, weights = row_indices[weights > 0], weights[weights > 0]
        elif schema.weight:
            notes.append(
                f"The study weighted its rows by {schema.weight!r}. This table has no weights, "
                "so its rows count alike."
            )
        if not len(row_indices):
            raise InputError(" ".join(["there is no row to score.", *notes]))

        y = np.full(len(row_indices), UNLABELLED)
        if (column := _get_column(table, schema.target, labels, "labels")) is not None:
            y = _encode_labels(column.iloc[row_indices], schema.classes)
            notes += _describe_unused_labels(column.iloc[row_indices], y, schema.classes)
        x, probabilities = predictions.rows.x[row_indices], predictions.probabilities[row_indices]
        predicted, n_unreadable = predictions.predicted[row_indices], len(predictions.rows.problems)
        table = table.iloc[row_indices]
        dependence = RowDependence.read(schema, table)
        notes += dependence.notes
        return cls(table, x, probabilities, predicted, y, weights, dependence, n_unreadable, notes)

    def select_labelled(self, mask: np.ndarray | bool = True) -> HeldOutPredictions:
        mask = (self.y >= 0) & mask
        return HeldOutPredictions(
            WeightedLabels(self.y, self.weights)[mask],
            self.probabilities[mask],
            self.predicted[mask],
            self.dependence.assign_clusters(mask),
        )

    @property
    def counts(self) -> RowCounts:
        return RowCounts(
            scored=len(self.y),
            labelled=int((self.y >= 0).sum()),
            unlabelled=int((self.y == UNLABELLED).sum()),
            unknown_label=int((self.y == UNKNOWN).sum()),
            unreadable=self.n_unreadable,
        )


def _get_column(
    table: pd.DataFrame, name: str | None, argument: Any, parameter_name: str
) -> pd.Series | None:
    """`argument`, aligned by position, or else the column `name` if `table` has it."""
    if argument is None:
        return table.get(name)
    if np.shape(argument) not in ((len(table),), (len(table), 1)):
        raise InputError(
            f"expected {len(table):,} {parameter_name}, but got the shape {np.shape(argument)}"
        )
    values = argument.array if isinstance(argument, pd.Series) else np.ravel(argument)
    return pd.Series(values, index=table.index, name=parameter_name)


def _encode_labels(labels: pd.Series, classes: tuple[str, ...]) -> np.ndarray:
    """Labels are matched as categories are, so `Yes ` is `yes`, and `1.0` and `True` are `1`."""
    codes, texts = cells.factorize_texts(labels)
    names = tuple(cells.normalize_category(name) or name for name in classes)
    reader = InputColumn(name="label", kind="categorical", categories=names)
    label_texts = pd.Series(texts, dtype="str")
    categories = reader.read(label_texts).values
    # UCI's test files end each line with a full stop that their training files lack.
    without_period = reader.read(label_texts.str.removesuffix(".")).values
    categories = np.where(categories == UNSEEN, without_period, categories)
    indices = np.select(
        [np.isnan(categories), categories == UNSEEN], [UNLABELLED, UNKNOWN], categories
    )
    # Labels passed as an argument may differ only in case, so an exact match has priority.
    for index, name in enumerate(classes):
        indices[label_texts == name] = index
    return np.append(indices, UNLABELLED).astype(int)[codes]


def _describe_unreadable_rows(predictions: Predictions, input_warnings: InputWarnings) -> list[str]:
    notes = []
    if problems := predictions.rows.problems:
        position, problem = next(iter(problems.items()))
        notes.append(
            f"Left out: {format_count(len(problems), 'row')} that cannot be read. "
            f"The first is row {position + 1:,}, {problem}."
        )
    try:
        input_warnings.check_empty_columns()
    except InputError as error:
        notes.append(f"`predict` would refuse this table ({error}).")
    return notes


def _describe_unused_labels(
    labels: pd.Series, y: np.ndarray, classes: tuple[str, ...]
) -> list[str]:
    notes = []
    n_unlabelled, n_unknown = int((y == UNLABELLED).sum()), int((y == UNKNOWN).sum())
    if 0 < n_unlabelled < len(y):
        notes.append(f"The figures leave out {format_count(n_unlabelled, 'row')} with no label.")
    if n_unknown:
        unknown_labels = format_list(
            [repr(text[:40]) for text in cells.factorize_texts(labels[y == UNKNOWN])[1]]
        )
        unknown_text = f"{format_count(n_unknown, 'row')} labelled {unknown_labels}"
        known = (
            f"the model's classes are {format_list([repr(name) for name in classes], max_count=10)}"
        )
        # That many could be a whole class under another name, which would bias the metrics.
        if n_unknown > np.sort(np.bincount(y[y >= 0], minlength=len(classes)))[-2]:
            raise InputError(
                f"it has {unknown_text}, but {known}; respell those labels, or empty them"
            )
        notes.append(f"The figures leave out {unknown_text}, since {known}.")
    return notes
