"""Adapts a `Model` to MLflow's pyfunc interface. Each row of a request is answered separately."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skewtune.data.columns import cells
from skewtune.data.columns.input_warnings import describe_unusual_rows
from skewtune.data.columns.inputs import InputColumn
from skewtune.data.columns.schema import ParsedRows, Schema, join_by_row
from skewtune.models.inference.compiled import prepare_model
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.predictions import Predictions
from skewtune.models.reasons import Reasons

# The request's parameters, with their defaults.
PARAMETERS = {"explain": False, "explain_class": ""}

# For a number that MLflow has parsed: why it is doubtful, and whether the row must be rejected.
type _Doubt = tuple[str, bool] | None


class ServedModel:
    def __init__(self, schema: Schema, model: TunedModel, reasons: Reasons) -> None:
        self._schema, self._model, self._reasons = schema, model, reasons
        self._checks = list(_iterate_checks(schema.inputs))
        prepare_model(model)  # so that the first request is as fast as the others

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """`data` is a table, or a request's JSON: columns, one record, records or rows.

        The result is that of `Model.predict_table` or `Model.explain`, with each row's unusual
        values in `warning`, and its unreadable cells in `problem`.
        """
        schema, params = self._schema, params or {}
        rows = schema.read(data)
        problems, warnings = self._check_parsed_numbers(rows)
        rows = replace(rows, problems=join_by_row([*rows.problems.items(), *problems]))
        warnings += describe_unusual_rows(schema.inputs, rows.parsed_columns, rows.blank)
        warning_texts = np.full(len(rows.x), None)
        for row, text in join_by_row(warnings).items():
            warning_texts[row] = text

        predictions, reasons = Predictions.from_rows(self._model, schema, rows), {}
        if (label := params.get("explain_class") or None) or params.get("explain"):
            reasons = self._reasons.for_class(label).build_columns(predictions)
        columns = predictions.to_columns(
            **reasons, warning=warning_texts, problem=predictions.problems
        )
        nullable = {name: _make_nullable(values) for name, values in columns.items()}
        return pd.DataFrame(nullable, index=rows.get_table().index)

    def _check_parsed_numbers(
        self, rows: ParsedRows
    ) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
        """Return problems and warnings by row. MLflow's CSV parser discards a number's spelling."""
        problems: list[tuple[int, str]] = []
        warnings: list[tuple[int, str]] = []
        for column, check in self._checks:
            if not cells.is_numeric(received := rows.get_table()[column.name]):
                continue
            for row, number in enumerate(received.tolist()):
                if doubt := check(number):
                    text = f"column {column.name!r}: {doubt[0]}; send it as text in JSON"
                    (problems if doubt[1] else warnings).append((row, text))
        return problems, warnings


def _make_nullable(values: Any) -> Any:
    """MLflow writes `pd.NA` as null, but NaN as `NaN`, which is not valid JSON."""
    is_missing = np.asarray(pd.isna(values))
    if not is_missing.any() or (values.dtype == object and is_missing.all()):
        return values
    return pd.array(np.where(is_missing, np.array(None), np.asarray(values, object)).tolist())


def _iterate_checks(
    inputs: Sequence[InputColumn],
) -> Iterator[tuple[InputColumn, Callable[[Any], _Doubt]]]:
    for column in inputs:
        if column.verbatim_categories:
            counts = Counter(map(cells.normalize_category, column.categories))
            yield column, partial(_check_numeric_code, counts)
        elif column.kind == "numeric" and column.may_have_thousands_points:
            yield column, partial(_check_thousands_point, column)


def _check_numeric_code(spelling_counts: Counter[str | None], number: Any) -> _Doubt:
    """The code 250.10 has become 250.1."""
    text = cells.as_text(number)
    if spelling_counts[cells.normalize_category(text)] < 2:
        return None
    return f"the number {text} could be any of several codes", True


def _check_thousands_point(column: InputColumn, number: Any) -> _Doubt:
    """The text 8.000 has become 8.0, where `skewtune predict` might read it as 8000."""
    if not (isinstance(number, float) and 1 <= abs(number) < 1000 and round(number, 3) == number):
        return None
    if (alternative := column.parse_number(f"{number:.3f}").value) == number:
        return None
    text = f"{number:g} may have been written with a thousands point, and mean {alternative:g}"
    return text, not column.is_in_training_range(number)
