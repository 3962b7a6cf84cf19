"""Histograms of the training columns, for explanations and drift checks. No rows are stored."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, model_validator

from skewtune.data.columns.inputs import UNSEEN, InputColumn
from skewtune.data.columns.schema import Schema
from skewtune.models.inference.checks import require

MAX_BINS = 20
SECONDS_PER_DAY = 86_400
MISSING_VALUE_LABEL = "missing"


class _FrozenModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Histogram(_FrozenModel):
    """One column's category counts, or its quantile bins if it is numeric."""

    values: tuple[float, ...]  # category codes or bin medians, ascending
    counts: tuple[NonNegativeInt, ...]
    n_gaps: NonNegativeInt = 0  # the count of missing values
    # For numeric columns. Edges lie between training values, so rounding cannot change a bin.
    edges: tuple[float, ...] = ()
    median: float | None = None

    @classmethod
    def from_categories(cls, codes: np.ndarray) -> Self:
        is_missing = np.isnan(codes)
        values, counts = np.unique(codes[~is_missing], return_counts=True)
        return cls(
            values=values.tolist(), counts=tuple(counts.tolist()), n_gaps=int(is_missing.sum())
        )

    @classmethod
    def from_numbers(cls, numbers: np.ndarray) -> Self:
        ordered = np.sort(numbers[~np.isnan(numbers)])
        if not len(ordered):
            return cls(values=(), counts=(), n_gaps=len(numbers))
        starts = _find_bin_starts(ordered)
        bins = np.split(ordered, starts)
        margin = 1e-6 * (max(-ordered[0], ordered[-1]) or 1)
        between = ordered[starts - 1] / 2 + ordered[starts] / 2
        return cls(
            values=tuple(values[len(values) // 2] for values in bins),
            counts=tuple(len(values) for values in bins),
            n_gaps=len(numbers) - len(ordered),
            edges=(ordered[0] - margin, *between, ordered[-1] + margin),
            median=ordered[len(ordered) // 2],
        )

    @property
    def n_filled(self) -> int:
        return sum(self.counts)

    @property
    def n_rows(self) -> int:
        return self.n_filled + self.n_gaps

    def compute_quantiles(self, ranks: np.ndarray) -> np.ndarray:
        """Return the values at the quantile levels `ranks`. Missing values sort last."""
        ends = np.cumsum(self.counts) / self.n_rows
        return np.append(self.values, np.nan)[np.searchsorted(ends, ranks, side="right")]

    def compute_ranks(self, values: np.ndarray) -> np.ndarray:
        """Return the quantile level of the midpoint of each value's bin."""
        shares = np.append(self.counts, self.n_gaps) / self.n_rows
        midpoints = np.cumsum(shares) - shares / 2
        bins = np.searchsorted(self.edges[1:-1] if self.edges else self.values, values)
        return midpoints[np.where(np.isnan(values), -1, bins)]

    def matches(self, column: InputColumn) -> bool:
        if column.kind == "categorical":
            return all(UNSEEN <= code < len(column.categories) for code in self.values)
        return not self.values or (bool(self.edges) and self.median is not None)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        require(len(self.values) == len(self.counts), "each value needs a count")
        require(len(self.edges) in (0, len(self.values) + 1), "each bin needs two edges")
        require(self.n_rows > 0, "a histogram needs at least one row")
        return self


class Profile(_FrozenModel):
    columns: tuple[Histogram, ...]  # one for each of the schema's inputs
    # Each class's share of the out-of-fold predictions.
    predicted: tuple[float, ...] | None = None

    @classmethod
    def from_rows(cls, schema: Schema, x: np.ndarray, predicted: np.ndarray | None = None) -> Self:
        """Summarize the training rows `x`, and their out-of-fold class indices `predicted`."""
        columns = []
        for column, values in zip(schema.inputs, extract_input_values(schema, x), strict=True):
            if column.kind == "categorical":
                columns.append(Histogram.from_categories(values))
            else:
                columns.append(Histogram.from_numbers(values))
        profile = cls(columns=tuple(columns))
        return profile if predicted is None else profile.with_predicted_shares(predicted, schema)

    def with_predicted_shares(self, predicted: np.ndarray, schema: Schema) -> Self:
        shares = np.bincount(predicted, minlength=len(schema.classes)) / len(predicted)
        return self.model_copy(update={"predicted": tuple(shares.tolist())})

    def matches(self, schema: Schema) -> bool:
        if len(self.columns) != len(schema.inputs):
            return False
        if self.predicted is not None and len(self.predicted) != len(schema.classes):
            return False
        pairs = zip(self.columns, schema.inputs, strict=True)
        return all(histogram.matches(column) for histogram, column in pairs)


def map_features_to_columns(schema: Schema) -> np.ndarray:
    """Return each feature's index in `schema.inputs`. A date or a text has several."""
    widths = [column.width for column in schema.inputs]
    return np.repeat(np.arange(len(widths)), widths)


def extract_input_values(schema: Schema, x: np.ndarray) -> list[np.ndarray]:
    """Return each input column's values, from which `x` was built, or a text's word counts."""
    _, first_features = np.unique(map_features_to_columns(schema), return_index=True)
    return [
        np.round(x[:, first] * SECONDS_PER_DAY) if column.kind == "date" else x[:, first]
        for column, first in zip(schema.inputs, first_features, strict=True)
    ]


def format_value(column: InputColumn, value: float) -> str:
    """Format `value` as a category name, a date or a number."""
    if np.isnan(value):
        return MISSING_VALUE_LABEL
    if column.kind == "categorical":
        return column.categories[int(value)]
    if column.kind == "date":
        return str(np.datetime64(int(value), "s").astype("datetime64[D]"))
    return format_number(value, n_digits=4)


def format_number(number: float, n_digits: int = 6) -> str:
    """Format to `n_digits` significant digits, but keep every digit of the integer part."""
    if 10**n_digits <= abs(number) + 0.5 < 1e15:
        return f"{number:.0f}"
    return f"{number:.{n_digits}g}"


def _find_bin_starts(ordered: np.ndarray) -> np.ndarray:
    """Return the start index of each bin after the first. Equal values share a bin."""
    changes = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(changes) < MAX_BINS:
        return changes
    boundaries = np.arange(1, MAX_BINS) * len(ordered) // MAX_BINS
    # Equal values that span a bin boundary get their own bin.
    before = np.searchsorted(ordered, ordered[boundaries], side="left")
    after = np.searchsorted(ordered, ordered[boundaries - 1], side="right")
    return np.intersect1d(changes, np.append(before, after))
