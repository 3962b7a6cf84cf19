"""Converts the dataframes of any library to pandas, with their column names."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skewtune.data.records import convert_records
from skewtune.errors import InputError

_NULLABLE_INTEGERS = {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}


def get_nullable_dtype(arrow_type: object) -> Any:
    """A `types_mapper` for Arrow: with one null, the default rounds long codes to floats."""
    return _NULLABLE_INTEGERS.get(str(arrow_type))


def convert_dataframe(table: Any) -> Any:
    """Return a polars, Arrow or other dataframe as a pandas one, and any other object unchanged."""
    if isinstance(table, pd.DataFrame | np.ndarray | str | Path | dict | list | tuple | None):
        return table
    import narwhals
    from narwhals.exceptions import DuplicateError

    try:
        frame = narwhals.from_native(table, pass_through=True)
    except DuplicateError as error:
        raise InputError(f"duplicate column names: {' '.join(str(error).split())}") from None
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        return table
    return frame.to_arrow().to_pandas(types_mapper=get_nullable_dtype)


def convert_table(table: Any) -> pd.DataFrame:
    """Return a dataframe, records or a two-dimensional array as a pandas dataframe."""
    if records := convert_records(table):
        return records.frame
    table = convert_dataframe(table)
    if isinstance(table, pd.DataFrame):
        return table
    if np.ndim(table) != 2:
        raise InputError(f"expected rows and columns, but got the shape {np.shape(table)}")
    return pd.DataFrame(table)
