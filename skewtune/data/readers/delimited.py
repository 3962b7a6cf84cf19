"""Reads delimited text: CSV, TSV and space-separated columns."""

import re
from collections.abc import Collection, Iterator
from itertools import filterfalse, islice, zip_longest

import pandas as pd

from skewtune.data import writing
from skewtune.data.columns import cells
from skewtune.data.readers import decimal_mark, layout, text
from skewtune.data.readers.dialect import Dialect, detect_dialect
from skewtune.data.readers.options import ColumnLabels, KnownColumns, ReadOptions
from skewtune.data.readers.row_parser import RowParser
from skewtune.data.readers.table import RawTable, TableMetadata
from skewtune.errors import InputError

_MAX_SAMPLE_CELLS = 20_000
_TYPE_SAMPLE_ROWS = 50
# A float represents such a number exactly: no leading zero, and at most 15 integer digits.
_SAFE_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,14})?(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?")


def read_delimited(file: text.TextFile, options: ReadOptions) -> RawTable:
    if re.match(r'\s*(\[\s*)?\{\s*"|\s*<(\?xml|!doctype|html)', file.head, re.I):
        raise InputError("the file is JSON, XML or HTML; save the table as CSV, Excel or Parquet")
    dialect = detect_dialect(file.head)
    rows, line_offsets = _parse_sample_rows(file.head, dialect)
    grid = layout.detect_layout(rows, options)
    known = options.resolve_columns(grid.columns)
    body = rows[grid.start :]
    is_training = options.schema is None
    # In a comma-separated file a decimal comma is rare, so it is detected for each column later.
    decimal_comma = dialect.separator != "," and cells.has_decimal_commas(
        _select_decimal_mark_cells(body, grid.columns, known, is_training),
        default=dialect.separator == ";",
    )
    verbatim_indices = {*known.inputs, *known.identifiers}
    # pandas is much faster than the schema, so it parses the inputs for which both agree.
    point_indices = {index for index, column in known.inputs.items() if column.decimal_mark == "."}
    text_indices = verbatim_indices if decimal_comma else verbatim_indices - point_indices
    numeric_indices, word_indices = _classify_columns(
        body, len(grid.columns), text_indices | known.categorical
    )
    parser = RowParser(
        file,
        dialect,
        line_offsets[grid.start],
        grid.columns,
        numeric_indices,
        inferred_text_indices=word_indices if is_training else (),
        decimal_mark="," if decimal_comma else ".",
    )
    notes = [*file.notes, *grid.notes]
    if decimal_comma and is_training:
        notes.append("Numbers are read with decimal commas.")
    return RawTable(
        _normalize_text_columns(parser.parse_chunks(), decimal_comma, verbatim_indices),
        TableMetadata(decimal_comma=decimal_comma, encoding=file.encoding, notes=notes),
        known.inputs,
    )


def _parse_sample_rows(head: str, dialect: Dialect) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and the count of lines before each row and after the last one."""
    rows: list[list[str]] = []
    line_offsets, cell_count = [0], 0
    for row, line_count in islice(dialect.parse_rows(text.iterate_lines(head)), layout.SAMPLE_ROWS):
        rows.append(list(map(writing.unescape_formula, row)) if "'" in "".join(row) else row)
        line_offsets.append(line_count)
        cell_count += len(row)
        if cell_count > _MAX_SAMPLE_CELLS and len(rows) > 40:
            break
    return rows, line_offsets


def _select_decimal_mark_cells(
    body: list[list[str]], columns: ColumnLabels, known: KnownColumns, is_training: bool
) -> list[str]:
    """Return the cells that determine the decimal mark: in training, those of numeric columns."""
    texts = [cell for row in body for cell in row]
    if not (is_training and any("," in cell for cell in texts)):
        return texts
    named_columns = zip(columns, zip_longest(*body, fillvalue=""), strict=False)
    numeric_columns = decimal_mark.select_numeric_columns(
        {
            str(name): values
            for index, (name, values) in enumerate(named_columns)
            if index not in known.categorical
        }
    )
    decimal_mark.check_decimal_marks(numeric_columns)
    return [cell for values in numeric_columns.values() for cell in values]


def _classify_columns(
    body: list[list[str]], column_count: int, text_indices: Collection[int]
) -> tuple[set[int], set[int]]:
    """Return the indices of the columns whose first rows have only numbers, and only words."""
    numeric_indices, word_indices = set(), set()
    columns = zip_longest([""] * column_count, *body[:_TYPE_SAMPLE_ROWS], fillvalue="")
    for index, column in enumerate(islice(columns, column_count)):
        values = set(map(str.strip, column))
        if index not in text_indices and _are_plain_numbers(values):
            numeric_indices.add(index)
        elif _are_words(values):
            word_indices.add(index)
    return numeric_indices, word_indices


def _are_plain_numbers(values: set[str]) -> bool:
    return all(map(cells.is_missing, filterfalse(_SAFE_NUMBER.fullmatch, values)))


def _are_words(values: set[str]) -> bool:
    present = [value.lower() for value in values if not cells.is_missing(value)]
    return not any(value in ("true", "false") or cells.could_be_number(value) for value in present)


def _normalize_text_columns(
    chunks: Iterator[pd.DataFrame], decimal_comma: bool, verbatim_indices: set[int]
) -> Iterator[pd.DataFrame]:
    """Unescape formulas, and convert decimal commas in the columns outside `verbatim_indices`."""
    for chunk in chunks:
        for index, dtype in enumerate(chunk.dtypes):
            if not isinstance(dtype, pd.StringDtype):
                continue
            column = chunk.iloc[:, index]
            if column.str.startswith("'").any():
                column = column.map(writing.unescape_formula, na_action="ignore")
                chunk.isetitem(index, column)
            converts_commas = decimal_comma and index not in verbatim_indices
            if converts_commas and column.str.contains("[.,]").any():
                codes, texts = cells.factorize_texts(column)
                converted = pd.array(list(map(cells.with_decimal_point, texts)), dtype="str")
                chunk.isetitem(index, converted.take(codes, allow_fill=True))
        yield chunk
