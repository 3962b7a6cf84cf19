"""Rows as Python objects. For a few rows, pandas' overhead would exceed the model's own time."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError

# With more rows, reading whole columns in pandas is faster than reading each cell.
MAX_SHORT_ROWS = 64
_COLUMN_TYPES = (list, tuple, np.ndarray, pd.Series)


@dataclass(frozen=True)
class Records:
    labels: tuple[Hashable, ...]  # of the columns
    columns: Sequence[Sequence[Any]]
    row_count: int
    index: Sequence[Hashable] | None = None

    @cached_property
    def frame(self) -> pd.DataFrame:
        columns = {position: self.build_series(position) for position in range(len(self.labels))}
        frame = pd.DataFrame(columns, index=range(self.row_count)).set_axis(self.labels, axis=1)
        return frame if self.index is None else frame.set_axis(self.index)

    def build_series(self, position: int) -> pd.Series:
        series = pd.Series(self.columns[position], dtype=object)
        # With a missing value, inference would round long integer codes to floats.
        return series if any(type(cell) is int for cell in series) else series.infer_objects()


def convert_records(table: Any) -> Records | None:
    """Return a dict, a Series, a list of dicts or a dict of columns as `Records`, or else None."""
    if isinstance(table, Records):
        return table
    if isinstance(table, pd.Series):
        index = None if table.name is None else [table.name]
        return Records(tuple(table.index.tolist()), list(zip(table.tolist())), 1, index)
    if isinstance(table, Mapping):
        if any(isinstance(values, _COLUMN_TYPES) for values in table.values()):
            return _convert_columns(table)
        return Records(tuple(table), list(zip(table.values())), 1)
    if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping):
        for position, record in enumerate(table):
            if not isinstance(record, Mapping):
                raise InputError(
                    f"record {position} must be a dict, as record 0 is; got {record!r}"
                )
        labels = tuple(dict.fromkeys(label for record in table for label in record))
        columns = [[record.get(label) for record in table] for label in labels]
        return Records(labels, columns, len(table))
    return None


def convert_short_frame(frame: pd.DataFrame) -> Records | None:
    if not 0 < len(frame) <= MAX_SHORT_ROWS:
        return None
    return Records(tuple(frame.columns.tolist()), frame.to_numpy(object).T.tolist(), len(frame))


def _list_cells(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        values = np.atleast_1d(values)  # MLflow passes a record's cells as zero-dimensional arrays.
    return list(values) if isinstance(values, _COLUMN_TYPES) else [values]


def _convert_columns(table: Mapping[Hashable, Any]) -> Records:
    columns = list(map(_list_cells, table.values()))
    lengths = dict(zip(table, map(len, columns), strict=True))
    shortest, longest = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
    if lengths[shortest] != lengths[longest]:
        raise InputError(
            f"column {shortest!r} has {lengths[shortest]} value(s), but {longest!r} has "
            f"{lengths[longest]}; pass one value for each column, or lists of equal length"
        )
    return Records(tuple(table), columns, lengths[longest])
