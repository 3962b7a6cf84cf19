"""Formats each row's largest column contributions as text, such as "age 78: raises"."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np

from skewtune.data.columns import cells
from skewtune.data.columns.schema import Label, Schema
from skewtune.errors import make_unknown_name_error
from skewtune.models.inference.contributions import Explainer
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.profile import (
    MISSING_VALUE_LABEL,
    Histogram,
    Profile,
    extract_input_values,
    format_number,
)
from skewtune.models.predictions import Predictions, get_positive_class

N_REASONS = 3
# A smaller contribution to the log-odds is not reported.
MIN_CONTRIBUTION = 1e-3


@dataclass(frozen=True)
class Reasons:
    """Explains the probability of one class or, if that is None, of each row's predicted class."""

    _explainer: Explainer
    _schema: Schema
    _class: int | None

    @classmethod
    def from_model(cls, model: TunedModel, schema: Schema, profile: Profile | None) -> Self:
        """Explain the positive class, if there is one."""
        explainer = Explainer(model, schema, profile or _build_median_profile(model, schema))
        return cls(explainer, schema, get_positive_class(model, schema))

    def for_class(self, label: Label | None) -> Self:
        """Return reasons for the class `label`, which share these reasons' compiled models."""
        return (
            self if label is None else replace(self, _class=_find_class_index(label, self._schema))
        )

    def build_columns(self, predictions: Predictions) -> dict[str, np.ndarray]:
        """Return the columns `reason_1` to `reason_3`."""
        table, rows = predictions.rows.get_table(), np.flatnonzero(predictions.scored)
        x, classes = predictions.rows.x[rows], predictions.predicted[rows]
        if self._class is not None:
            classes = np.full(len(rows), self._class)
        top_columns, contributions = self._explainer.compute_top_contributions(x, classes)
        top_columns, contributions = top_columns[:, :N_REASONS], contributions[:, :N_REASONS]
        is_reported = np.abs(contributions) >= MIN_CONTRIBUTION

        texts = np.full((len(table), N_REASONS), None)
        values = extract_input_values(self._schema, x)
        for position, column in enumerate(self._schema.inputs):
            matches, ranks = np.nonzero(is_reported & (top_columns == position))
            raw_cells = table[column.name].iloc[rows[matches]]
            for match, rank, cell in zip(matches, ranks, raw_cells, strict=True):
                # Free text may be long or private, so it is not copied.
                value = "text" if column.kind == "text" else _format_cell(cell)
                if np.isnan(values[position][match]):
                    value = MISSING_VALUE_LABEL
                effect = self._format_effect(contributions[match, rank], classes[match])
                texts[rows[match], rank] = f"{column.name} {value}: {effect}"
        return {f"reason_{rank + 1}": texts[:, rank] for rank in range(N_REASONS)}

    def _format_effect(self, contribution: float, class_index: int) -> str:
        verb = "raises" if contribution > 0 else "lowers"
        includes_class_name = len(self._schema.classes) > 2 or self._class != 1
        return f"{verb} {self._schema.classes[class_index]}" if includes_class_name else verb


def _find_class_index(label: Label, schema: Schema) -> int:
    text = cells.as_text(label)
    if text in schema.classes:
        return schema.classes.index(text)
    names = [cells.normalize_category(name) for name in schema.classes]
    if cells.normalize_category(text) not in names:
        raise make_unknown_name_error("class", text, schema.classes)
    return names.index(cells.normalize_category(text))


def _format_cell(cell: object) -> str:
    """Return a cell's text. Floats are rounded, and a date at midnight loses its time."""
    if isinstance(cell, float | np.floating):
        return format_number(float(cell))
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return cells.normalize_text(str(cell))


def _build_median_profile(model: TunedModel, schema: Schema) -> Profile:
    """Build the profile of a model that has none: numeric medians, and uniform categories."""
    median_row = np.zeros((1, len(schema.source_columns)))
    median_row[0, model.encoder.numeric] = model.encoder.medians
    columns = []
    for column, median in zip(schema.inputs, extract_input_values(schema, median_row), strict=True):
        if column.kind == "categorical":
            columns.append(Histogram.from_categories(np.arange(len(column.categories))))
        else:
            columns.append(Histogram.from_numbers(median))
    return Profile(columns=tuple(columns))
