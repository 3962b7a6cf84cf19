"""Reads Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Container, Iterator
from functools import partial
from io import BytesIO
from itertools import chain, islice
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from skewtune.data import limits
from skewtune.data.columns import cells, names
from skewtune.data.readers import layout
from skewtune.data.readers.options import ColumnLabels, ReadOptions
from skewtune.data.readers.table import RawTable, TableMetadata, compute_chunk_size
from skewtune.errors import InputError, make_unknown_name_error


def read_workbook(content: bytes, options: ReadOptions) -> RawTable:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            limits.check_limit("unpacked bytes", sum(part.file_size for part in archive.infolist()))
    try:
        sheet = _select_sheet(CalamineWorkbook.from_filelike(BytesIO(content)), options)
    except CalamineError as error:
        raise InputError(f"cannot read the file as a workbook: {error}") from error
    sample = chain.from_iterable(islice(sheet.iter_rows(), 50))
    decimal_comma = cells.has_decimal_commas(cell for cell in sample if isinstance(cell, str))
    first_rows = islice(sheet.iter_rows(), layout.SAMPLE_ROWS)
    grid = layout.detect_layout(
        [[_format_cell(cell, decimal_comma) for cell in row] for row in first_rows], options
    )
    rows = islice(sheet.iter_rows(), grid.start, None)
    inputs = options.resolve_columns(grid.columns).inputs
    metadata = TableMetadata(decimal_comma=decimal_comma, notes=grid.notes)
    return RawTable(_iterate_chunks(rows, grid.columns, decimal_comma, inputs), metadata, inputs)


def _format_cell(cell: object, decimal_comma: bool) -> str:
    if decimal_comma and isinstance(cell, str):
        return cells.with_decimal_point(cell)
    return cells.as_text(cell)


def _select_sheet(workbook: CalamineWorkbook, options: ReadOptions) -> CalamineSheet:
    sheet_name = options.sheet
    if sheet_name is not None:
        if indices := names.match_names([sheet_name], workbook.sheet_names):
            return workbook.get_sheet_by_index(indices[sheet_name], load_merged_cells=False)
        # New rows in a single sheet need not use the training file's sheet name.
        if options.schema is None or len(workbook.sheet_names) > 1:
            raise InputError(
                f"--sheet: {make_unknown_name_error('sheet', sheet_name, workbook.sheet_names)}"
            )
    visible_sheets = (
        sheet_metadata
        for sheet_metadata in workbook.sheets_metadata
        if sheet_metadata.visible == SheetVisibleEnum.Visible
    )
    sheets = [
        workbook.get_sheet_by_name(sheet_metadata.name, load_merged_cells=False)
        for sheet_metadata in visible_sheets
    ]
    nonempty_sheets = [sheet for sheet in sheets if sheet.start is not None]
    if not nonempty_sheets:
        raise InputError("the file is empty")
    if len(nonempty_sheets) > 1:
        sheet_names = ", ".join(repr(sheet.name) for sheet in nonempty_sheets)
        raise InputError(
            f"the workbook has several sheets ({sheet_names}); choose one with --sheet"
        )
    return nonempty_sheets[0]


def _iterate_chunks(
    rows: Iterator[list[Any]],
    columns: ColumnLabels,
    decimal_comma: bool,
    inputs: Container[int],
) -> Iterator[pd.DataFrame]:
    """Yield cells as text, except in `inputs`: there the number 8.125 differs from `"8.125"`."""
    while batch := list(islice(rows, compute_chunk_size(len(columns)))):
        chunk = {}
        for index, values in enumerate(zip(*batch, strict=True)):
            column = pd.Series(
                [cell if str(cell).strip() else None for cell in values], dtype=object
            )
            if index not in inputs:
                format_cell = partial(_format_cell, decimal_comma=decimal_comma)
                column = column.map(format_cell, na_action="ignore").astype("str")
            chunk[columns[index]] = column
        yield pd.DataFrame(chunk)
