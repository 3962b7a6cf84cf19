"""Detects cells of new rows that can be scored, but are unlike any training value."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from skewtune.data.columns.inputs import UNSEEN, InputColumn, ParsedColumn
from skewtune.errors import InputError

# In fewer rows than this, a column can be empty by chance.
_MIN_ROWS_FOR_EMPTY_CHECK = 30
# A column with at least this share of missing training values may be empty in new rows.
_MAX_MISSING_SHARE = 0.5


def find_unusual_cells(
    column: InputColumn, parsed: ParsedColumn, is_blank: np.ndarray
) -> dict[str, np.ndarray]:
    """Return a row mask for each description of an unusual cell."""
    values, masks = parsed.values, {}
    if column.gap_share == 0:
        is_empty = np.isnan(values) & ~is_blank
        is_empty[list(parsed.problems)] = False
        for mask in parsed.unusual.values():
            is_empty &= ~mask
        masks["empty, where training had no missing values"] = is_empty
    if column.kind == "categorical":
        masks["with a category not seen in training"] = values == UNSEEN
    if column.span is not None:
        low, high = column.usual_range
        masks["far outside the training range"] = (values < low) | (values > high)
    return masks | parsed.unusual


def describe_unusual_rows(
    inputs: Sequence[InputColumn], parsed_columns: Mapping[int, ParsedColumn], is_blank: np.ndarray
) -> list[tuple[int, str]]:
    """Return the row index and a description of each unusual cell."""
    return [
        (row, f"column {inputs[index].name!r}: {description}")
        for index, parsed in parsed_columns.items()
        for description, mask in find_unusual_cells(inputs[index], parsed, is_blank).items()
        for row in np.flatnonzero(mask).tolist()
    ]


class InputWarnings:
    """Counts the unusual cells of each column over all the chunks of a file."""

    def __init__(self, inputs: Sequence[InputColumn]) -> None:
        self._inputs = inputs
        self._counts: dict[int, Counter[str]] = defaultdict(Counter)
        self._row_count = 0
        self._has_value = np.zeros(len(inputs), bool)

    @property
    def empty_columns(self) -> list[str]:
        """The columns that were mostly non-missing in training, and have had no value yet."""
        columns = (self._inputs[index] for index in np.flatnonzero(~self._has_value).tolist())
        return [
            column.name
            for column in columns
            if column.gap_share is not None and column.gap_share < _MAX_MISSING_SHARE
        ]

    def add(
        self,
        parsed_columns: Mapping[int, ParsedColumn],
        is_blank: np.ndarray,
        has_value: np.ndarray,
    ) -> None:
        """`has_value` tells for each input whether any of its cells is not missing."""
        self._row_count += len(is_blank) - int(np.count_nonzero(is_blank))
        self._has_value |= has_value
        for index, parsed in parsed_columns.items():
            self._has_value[index] |= bool(parsed.problems)
            masks = find_unusual_cells(self._inputs[index], parsed, is_blank)
            for description, mask in masks.items():
                self._counts[index][description] += int(np.count_nonzero(mask))

    def check_empty_columns(self) -> None:
        if self._row_count >= _MIN_ROWS_FOR_EMPTY_CHECK and self.empty_columns:
            column_names = ", ".join(map(repr, self.empty_columns[:5]))
            raise InputError(
                f"empty column: the model needs {column_names}, which had values in training, "
                f"but none of these {self._row_count:,} rows has a value there; "
                "check the source of the table"
            )

    def format_lines(self) -> list[str]:
        return [
            f"column {self._inputs[index].name!r}: {count:,} row(s) {description}"
            for index, counts in sorted(self._counts.items())
            for description, count in counts.items()
            if count
        ]
