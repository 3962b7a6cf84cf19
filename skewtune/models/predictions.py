"""A model's predictions for new rows, and their conversion to a DataFrame."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from skewtune.data.columns.schema import ParsedRows, Schema
from skewtune.models.inference.ensemble import TunedModel

BATCH_ROWS = 50_000


@dataclass(frozen=True)
class Predictions:
    """Classes are in the schema's order. In a binary problem, the positive class is last."""

    schema: Schema
    rows: ParsedRows
    probabilities: np.ndarray
    predicted: np.ndarray  # class indices

    @classmethod
    def from_rows(cls, model: TunedModel, schema: Schema, rows: ParsedRows) -> Self:
        scores = np.empty((len(rows.x), len(schema.classes)))
        for start in range(0, len(scores), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            scores[batch] = model.predict_scores(rows.x[batch])
        probabilities = model.decision.calibrate(scores)
        return cls(schema, rows, probabilities, model.decision.predict_labels(probabilities))

    @property
    def scored(self) -> np.ndarray:
        """Whether each row has a prediction. Blank and unparsable rows have none."""
        scored = ~self.rows.blank
        scored[list(self.rows.problems)] = False
        return scored

    @property
    def problems(self) -> np.ndarray:
        """Each row's parse errors, or None."""
        problems = np.full(len(self.predicted), None)
        problems[list(self.rows.problems)] = list(self.rows.problems.values())
        return problems

    def get_labels(self) -> np.ndarray:
        """Return each row's predicted label, or None where the row is not `scored`."""
        labels, scored = get_typed_labels(self.schema)[self.predicted], self.scored
        return labels if scored.all() else np.where(scored, labels.astype(object), np.array(None))

    def get_probabilities(self) -> np.ndarray:
        """Return `probabilities`, with NaN where the row is not `scored`."""
        return np.where(self.scored[:, None], self.probabilities, np.nan)

    def to_frame(self, **extra_columns: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.to_columns(**extra_columns), index=self.rows.get_table().index)

    def to_columns(self, **extra_columns: np.ndarray) -> dict[str, Any]:
        labels, probabilities = self.get_labels(), self.get_probabilities()
        names = [f"probability_{name}" for name in self.schema.classes]
        columns = {"prediction": labels, **dict(zip(names, probabilities.T, strict=True))}
        columns |= extra_columns
        identifiers = {
            f"{name} (input)" if name in (*columns, "problem") else name: values
            for name, values in self.rows.identifiers.items()
        }
        return identifiers | columns


def get_typed_labels(schema: Schema) -> np.ndarray:
    """Return the class labels with the type that they had in the training table."""
    labels = schema.labels or schema.classes
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


def get_positive_class(model: TunedModel, schema: Schema) -> int | None:
    """Return the index of the positive class, or None if there is none."""
    return 1 if len(schema.classes) == 2 else model.decision.positive
