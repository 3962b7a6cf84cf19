"""The input and the result of the entity and time checks."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skewtune.data.columns import type_inference
from skewtune.data.training_table import TrainingTable

# This many rows detect any relevant dependence, in a small share of a study's run time.
MAX_CHECKED_ROWS = 100_000


@dataclass(frozen=True)
class LeakFinding:
    """A column across which a random split would leak."""

    column: str
    is_certain: bool  # False if the data also has an explanation without leakage
    reason: str
    has_cycles: bool = False  # The hour, the weekday or the month matters, so it stays a feature.


@dataclass(frozen=True)
class CandidateColumn:
    name: str
    cells: pd.Series
    kind: str | None  # None for a column that is not a feature
    values: np.ndarray | None  # as the model gets them; a date's are in days

    @property
    def words(self) -> list[str]:
        """The lower-case words of the name: `patientID` has `patient` and `id`."""
        return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).lower())


@dataclass(frozen=True)
class RowSample:
    """Training rows in the table's order, without duplicates."""

    columns: list[CandidateColumn]
    x: np.ndarray
    source_columns: np.ndarray  # the name of each feature's column
    y: np.ndarray  # 0 for the majority class, and 1 for any other

    @classmethod
    def from_training(cls, training: TrainingTable) -> "RowSample":
        dataset, schema, roles = training.dataset, training.schema, training.roles
        rows = np.arange(len(dataset.y))
        if dataset.copies is not None:  # Duplicates share every cell, and are handled separately.
            rows = np.sort(np.unique(dataset.copies, return_index=True)[1])
        rows = rows[:: len(rows) // MAX_CHECKED_ROWS + 1]
        x = dataset.x[rows].take(dataset.feature_columns, axis=1)
        source_columns = [column.name for column in schema.inputs for _ in column.feature_names]
        first_feature = {name: index for index, name in reversed(list(enumerate(source_columns)))}
        inputs = {column.name: column.kind for column in schema.inputs}
        uninformative_reasons = {type_inference.CONSTANT, type_inference.EMPTY}
        columns = [
            CandidateColumn(
                name, cells, inputs.get(name), x[:, first_feature[name]] if name in inputs else None
            )
            for name, cells in training.frame.iloc[rows].items()
            if name not in (roles.target, roles.weight)
            and training.ignored.get(name) not in uninformative_reasons
        ]
        y = dataset.y[rows] != np.bincount(dataset.y).argmax()
        return cls(columns, x, np.array(source_columns), y.astype(float))

    def get_other_features(self, column: CandidateColumn) -> np.ndarray:
        return self.x[:, self.source_columns != column.name]
