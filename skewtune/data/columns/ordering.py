"""Parses the columns that constrain splits: groups, times and predefined folds."""

import numpy as np
import pandas as pd

from skewtune.data.columns import cells, dates
from skewtune.errors import InputError

NEVER_TESTED = -1  # as in scikit-learn's PredefinedSplit


def encode_groups(column: pd.Series) -> np.ndarray:
    """Return a group code for each row. A row with a missing group gets a unique code."""
    codes, categories = cells.encode_categories(column)
    has_no_group = np.isnan(codes)
    codes[has_no_group] = len(categories) + np.arange(has_no_group.sum())
    return codes.astype(np.int64)


def encode_folds(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's fold index or `NEVER_TESTED`, and the names of the folds."""
    codes, categories = cells.encode_categories(column)
    if (is_missing := np.isnan(codes)).any():
        raise InputError(
            f"--fold-column: {column.name!r} needs a fold in every row, but row "
            f"{column.index[is_missing.argmax()] + 1:,} has none; -1 marks a row for training only"
        )
    if len(categories) < 2:
        raise InputError(
            f"--fold-column: {column.name!r} has only one fold, which leaves no rows to train on"
        )
    names = sorted(set(categories) - {str(NEVER_TESTED)}, key=lambda name: (len(name), name))
    index = {name: fold for fold, name in enumerate(names)}
    folds = np.array([index.get(name, NEVER_TESTED) for name in categories])
    return folds[codes.astype(np.int64)], tuple(names)


def parse_times(column: pd.Series) -> np.ndarray:
    """Return a number for each row that increases with time."""
    texts = [] if column.dtype.kind in "iufM" else cells.factorize_texts(column)[1]
    if column.dtype.kind == "M" or any(map(dates.is_date, texts[:100])):
        day_first = dates.infer_day_first(texts)
        if day_first is None and dates.select_year_last_dates(texts):
            raise InputError(
                f"--time: the dates in {column.name!r} could start with the day or the month; "
                "write them as 2024-01-31"
            )
        values, _ = dates.parse_seconds(column, day_first)
    else:
        values = cells.parse_number_column(column).values
    if (is_missing := np.isnan(values)).any():
        raise InputError(
            f"--time: {column.name!r} needs a date or a number in every row, but "
            f"{is_missing.sum():,} have none, such as "
            f"{str(column.iloc[is_missing.argmax()])[:40]!r}"
        )
    return values
