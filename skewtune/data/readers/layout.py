"""Detects the title rows, the header and the footer of a table in a grid of text."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skewtune.data import limits
from skewtune.data.columns import cells, dates, names
from skewtune.data.columns.inputs import InputColumn
from skewtune.data.columns.schema import Schema
from skewtune.data.readers.options import ColumnLabels, ReadOptions
from skewtune.errors import InputError

Row = list[str]

SAMPLE_ROWS = 500
_MAX_TITLE_ROWS = 30
_MAX_INSPECTED_COLUMNS = 100
_PLACEHOLDER = re.compile(r"[a-z]|(x|y|v|var|col|column|field|unnamed:)[ _]?[0-9]+|", re.I)
_FOOTER = re.compile(r"(grand )?(totals?|sum)( ?:.*)?|\(\d+ rows.*\)|```", re.I)


@dataclass(frozen=True)
class GridLayout:
    start: int  # the index of the first row of data
    columns: ColumnLabels
    notes: list[str]


def detect_layout(rows: list[Row], options: ReadOptions) -> GridLayout:
    """Return the layout of a table whose first rows are `rows`."""
    nonblank_indices = [index for index, row in enumerate(rows) if any(map(str.strip, row))]
    if not nonblank_indices:
        raise InputError("the file is empty")
    limits.check_limit("columns", max(map(len, rows)) - 1)
    table = [list(map(str.strip, rows[index])) for index in nonblank_indices]
    top_index = None
    if options.schema and options.header is not False:
        top_index = _find_header_row(options.schema, table)
    has_header = True if top_index is not None else options.header
    if top_index is None:
        top_index = _find_first_table_row(table)
    body = table[top_index + 1 :]
    value_indices = _find_value_columns(body)
    if has_header is None:
        has_header = _is_header(table[top_index], body, value_indices)
    if has_header is None and options.schema is None:
        row_preview = ", ".join(table[top_index][:4])[:60]
        raise InputError(
            f"cannot detect whether the row starting {row_preview!r} is a header; "
            "give --header or --no-header"
        )
    width = Counter(map(len, body or table[top_index:])).most_common(1)[0][0]
    if not has_header:
        # Without a header, rows that resemble titles may be data with many missing values.
        while (
            top_index
            and len(table[top_index - 1]) == width
            and _count_nonblank_cells(table[top_index - 1]) > 1
        ):
            top_index -= 1
    notes = [f"Skipped {top_index} row(s) above the table."] if top_index else []
    if not has_header:
        return GridLayout(
            nonblank_indices[top_index], list(range(max(width, len(table[top_index])))), notes
        )
    header = table[top_index]
    if len(header) == width - 1 > 1 and all(len(row) == width and row[-1] for row in body):
        header = ["", *header]  # R omits the row name column from the header.
    if len(body) > 2 and _is_unit_row(body[0], body[1:], value_indices):
        top_index += 1
        if options.schema is None and _is_second_row_header(
            body[0], header, options.expected_names
        ):
            header = body[0]
            notes.append("Skipped a first header; the names are those of the second.")
        else:
            notes.append("Skipped a row of units below the header.")
    return GridLayout(nonblank_indices[top_index] + 1, names.deduplicate_names(header), notes)


def has_footer(rows: pd.DataFrame, inputs: Mapping[int, InputColumn]) -> bool:
    """Return whether the last row is a total or a count, whose label would be read as a class."""
    nonblank_indices = np.flatnonzero(rows.iloc[-1].notna())
    if len(rows) < 2 or not len(nonblank_indices):
        return False
    column = rows.iloc[:, nonblank_indices[0]]
    cell = column.iloc[-1]
    if not _FOOTER.fullmatch(str(cell).strip()) or (column == cell).sum() > 1:
        return False
    input_column = inputs.get(int(nonblank_indices[0]))
    return input_column is None or cells.normalize_category(cell) not in input_column.categories


def _count_nonblank_cells(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _measure_row_width(row: Row) -> int:
    return next(length for length in range(len(row), 0, -1) if row[length - 1])


def _is_number_or_date(cell: str) -> bool:
    return cells.could_be_number(cell) or dates.is_date(cell)


def _find_header_row(schema: Schema, table: list[Row]) -> int | None:
    """Return the index of the first row that names most of the inputs of `schema`."""
    input_names = [column.name for column in schema.inputs]
    for index, row in enumerate(table[:_MAX_TITLE_ROWS]):
        matches = names.match_names(input_names, row)
        # Numeric names can occur in data rows too, so all of them must match.
        min_match_count = (
            len(input_names) if all(map(_is_number_or_date, matches)) else len(input_names) // 2 + 1
        )
        if len(matches) >= min_match_count:
            return index
    return None


def _find_first_table_row(table: list[Row]) -> int:
    """Return the index of the first row that is not a title, `key, value` line or group header."""
    table_width = Counter(map(_measure_row_width, table[len(table) // 2 :])).most_common(1)[0][0]
    last_index = min(_MAX_TITLE_ROWS, len(table) - 1)
    for index, row in enumerate(table[:last_index]):
        below = table[index + 1]
        word_count, nonblank_count = _count_words(row), _count_nonblank_cells(row)
        if _count_words(below) == _count_nonblank_cells(below) and _find_value_columns(
            table[index + 2 :]
        ):
            # The next row is the header if it matches the table's width better.
            if (
                _measure_row_width(row) != table_width == _measure_row_width(below)
                or nonblank_count < _count_nonblank_cells(below) - 1
            ):
                continue
        elif len(row) == word_count == table_width - 1 > 1 and _count_words(
            below
        ) < _count_nonblank_cells(below):
            return index  # A header that omits the row name column.
        if not (
            word_count
            and _measure_row_width(row) < table_width
            and nonblank_count <= max(2, table_width // 2)
        ):
            return index
    return last_index


def _count_words(row: Row) -> int:
    return sum(not _is_number_or_date(cell) for cell in row)


def _get_column_cells(rows: list[Row], column_index: int) -> list[str]:
    return [row[column_index] for row in rows if column_index < len(row) and row[column_index]]


def _find_value_columns(body: list[Row]) -> list[int]:
    """Return the indices of the numeric and date columns, in which a name differs from a value."""
    sample = body[1:21] if len(body) > 2 else body  # The first row may hold units.
    value_indices = []
    for column_index in range(min(max(map(len, sample), default=0), _MAX_INSPECTED_COLUMNS)):
        values = [
            cell for cell in _get_column_cells(sample, column_index) if not cells.is_missing(cell)
        ]
        if values and sum(map(_is_number_or_date, values)) >= 0.8 * len(values):
            value_indices.append(column_index)
    return value_indices


def _count_words_at(row: Row, value_indices: list[int]) -> int:
    return sum(
        not _is_number_or_date(row[column_index])
        for column_index in value_indices
        if column_index < len(row)
    )


def _is_unit_row(row: Row, below: list[Row], value_indices: list[int]) -> bool:
    if set(row) - {""} == {"-"}:
        return True
    resembles_data = (
        _is_number_or_date(cell) or cell in _get_column_cells(below, column_index)
        for column_index, cell in enumerate(row)
        if not cells.is_missing(cell)
    )
    return (
        len(value_indices) > 1
        and _count_words_at(row, value_indices) > 0
        and not any(resembles_data)
    )


def _is_second_row_header(second: Row, first: Row, expected_names: Sequence[str]) -> bool:
    """Return whether `second` has the column names, and `first` has placeholders such as X1."""
    if len(second) != len(first):
        return False
    first_match_count = len(names.match_names(expected_names, first))
    second_match_count = len(names.match_names(expected_names, second))
    if first_match_count != second_match_count:
        return second_match_count > first_match_count
    all_distinct = all(second) and len(set(second)) == len(second)
    return all_distinct and all(map(_PLACEHOLDER.fullmatch, first))


def _is_header(row: Row, body: list[Row], value_indices: list[int]) -> bool | None:
    """Return whether `row` is a header, or None if the evidence is absent or conflicting."""
    if not body:
        return _count_words(row) == _count_nonblank_cells(row)
    if len(row) > 2 and row[:-1] == [str(column_index) for column_index in range(len(row) - 1)]:
        is_numbered = row[-1] == str(len(row) - 1) or not _is_number_or_date(row[-1])
        if is_numbered and row[-1] not in _get_column_cells(body, len(row) - 1):
            return True  # pandas wrote a frame with default column labels.
    word_count = _count_words_at(row, value_indices)
    if word_count > len(value_indices) / 2:
        return True
    # In a column of few categories, a value recurs and a name does not.
    is_recurring = []
    for column_index, cell in enumerate(row):
        if cell and column_index not in value_indices:
            values = [value.casefold() for value in _get_column_cells(body, column_index)]
            if values and len(set(values)) <= max(2, len(values) / 2):
                is_recurring.append(cell.casefold() in values)
    if word_count:
        return None if any(is_recurring) else True
    if value_indices:
        return None if is_recurring and not any(is_recurring) and len(body) > 5 else False
    if not any(is_recurring):
        return True if len(is_recurring) > 1 else None
    return False if sum(is_recurring) > len(is_recurring) / 2 else None
