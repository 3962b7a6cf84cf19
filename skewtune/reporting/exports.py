"""A table as CSV, and a picture as SVG and as PDF."""

import io

import pandas as pd

from skewtune.data.writing import write_csv
from skewtune.reporting.blocks import MISSING, Cell, Picture, ReportTable, to_cell


def export_svg(picture: Picture) -> bytes:
    return _save_figure(picture, "svg", {"Date": None, "Creator": None})


def export_pdf(picture: Picture) -> bytes:
    return _save_figure(picture, "pdf", {"CreationDate": None, "Creator": None})


def _save_figure(picture: Picture, kind: str, metadata: dict[str, None]) -> bytes:
    """Without a date, so that the same database gives the same bytes."""
    file = io.BytesIO()
    picture.figure.savefig(file, format=kind, metadata=metadata)
    return file.getvalue()


def export_csv(table: ReportTable) -> str:
    """Unrounded. Deviations and footnotes get columns of their own."""
    columns: list[tuple[str, list[object]]] = []
    for title, *entries in zip(table.column_titles, *table.rows, strict=True):
        cells = [to_cell(entry) for entry in entries]
        columns.append((title, [_get_csv_value(cell) for cell in cells]))
        for extra in ("sd", "note"):
            values = [getattr(cell, extra) for cell in cells]
            if any(value is not None for value in values):
                columns.append((f"{title} {extra}", values))
    titles, contents = zip(*columns, strict=True)
    text = io.StringIO()
    write_csv([pd.DataFrame(zip(*contents, strict=True), columns=titles, dtype=object)], text)
    return text.getvalue()


def _get_csv_value(cell: Cell) -> object:
    if cell.value is None:
        return None if cell.text == MISSING else cell.text
    return int(cell.value) if cell.value.is_integer() else cell.value
