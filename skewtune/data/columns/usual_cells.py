"""Reads a few cells without pandas, if none of them can cause a warning or an error.

This is only a shortcut for `InputColumn.read`, which gets every other column.
"""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from skewtune.data.columns import cells, missing
from skewtune.data.columns.inputs import UNSEEN, InputColumn, ParseError

_NUMBER_TYPES = (int, float, np.integer, np.floating)
_SCALAR_TYPES = (str, *_NUMBER_TYPES, np.bool_)
_NAIVE_ISO_TIME = re.compile(
    r"[12]\d{3}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,6})?)?)?", re.ASCII
)
_EPOCH = datetime(1970, 1, 1)
_FINITE_RANGE = -1e300, 1e300


def read_usual_cells(column: InputColumn, column_cells: Sequence[Any]) -> list[float] | None:
    """Return the values that `column.read` gives, or None if that must decide."""
    values, read_cell = [], _READERS.get(column.kind)
    if read_cell is None:
        return None
    for cell in column_cells:
        if cell is None or cell is pd.NA or (isinstance(cell, float) and cell != cell):
            value: float | None = math.nan
        elif column.missing_values and missing.is_declared(cell, column.missing_values):
            value = math.nan
        else:
            value = read_cell(column, cell)
        if value is None or (value != value and column.gap_share == 0):
            return None
        values.append(value)
    return values


def _read_category(column: InputColumn, cell: Any) -> float | None:
    code = (
        column.encode_category(cells.as_text(cell)) if isinstance(cell, _SCALAR_TYPES) else UNSEEN
    )
    return None if code == UNSEEN else code


def _read_number(column: InputColumn, cell: Any) -> float | None:
    if isinstance(cell, str):
        try:
            cell, units = column.parse_number(cell)
        except ParseError:
            return None
        if units and not column.units:
            return None
        if math.isnan(cell):
            return cell
    elif isinstance(cell, np.floating):
        cell = float(cell)
    elif not isinstance(cell, _NUMBER_TYPES):
        return None
    low, high = column.usual_range
    limits = column.sentinel_limits or _FINITE_RANGE
    is_usual = low <= cell <= high and limits[0] <= cell <= limits[1]
    return float(cell) + 0.0 if is_usual and cell not in column.sentinels else None


def _read_date(column: InputColumn, cell: Any) -> float | None:
    text = cell.isoformat() if isinstance(cell, date) else cell
    if not (isinstance(text, str) and _NAIVE_ISO_TIME.fullmatch(text)):
        return None
    try:
        seconds = (datetime.fromisoformat(text) - _EPOCH).total_seconds()
    except ValueError:
        return None
    low, high = column.usual_range
    return seconds if low <= seconds <= high else None


_READERS = {"categorical": _read_category, "numeric": _read_number, "date": _read_date}
