"""Parses and validates the column of sample weights."""

import numpy as np
import pandas as pd

from skewtune.data.columns import cells
from skewtune.errors import InputError

# Metrics use up to the fourth power of a sum of weights, which must not overflow or underflow.
MAX_MAGNITUDE = 1e50


def parse_weights(column: pd.Series) -> np.ndarray:
    """Return a non-negative weight for each row. Extreme magnitudes are scaled to at most 1."""
    values = cells.parse_number_column(column).values
    if (is_invalid := ~(values >= 0)).any():
        cell = column.iloc[is_invalid.argmax()]
        cell_text = "a missing value" if pd.isna(cell) else repr(cells.as_text(cell)[:40])
        other_count = np.count_nonzero(is_invalid) - 1
        suffix = f" (and {other_count:,} more)" if other_count else ""
        raise InputError(
            f"the weights in {column.name!r} must be numbers of 0 or more, but row "
            f"{column.index[is_invalid.argmax()] + 1:,} has {cell_text}{suffix}"
        )
    largest = values.max(initial=0)
    unit = largest if largest and not 1 / MAX_MAGNITUDE < largest < MAX_MAGNITUDE else 1
    return np.where(values > 0, (values / unit).clip(min=largest / unit / MAX_MAGNITUDE), 0)


def check_classes(weights: pd.Series, labels: pd.Series) -> None:
    """Raise if fewer than two classes have a row of nonzero weight."""
    codes, classes = cells.encode_categories(labels)
    weighted_classes = np.unique(codes[find_nonzero_weights(weights) & ~np.isnan(codes)])
    if len(weighted_classes) < 2 <= len(classes):
        row = np.flatnonzero(~np.isin(codes, weighted_classes) & ~np.isnan(codes))[0]
        raise InputError(
            f"every row of the class {cells.as_text(labels.iloc[row])!r} has a weight of zero in "
            f"{weights.name!r}; two classes need weights above zero"
        )


def find_nonzero_weights(column: pd.Series) -> np.ndarray:
    """Return a row mask. A row of weight 0 is dropped before its other cells are parsed."""
    is_nonzero = cells.parse_number_column(column).values != 0
    if not is_nonzero.any():
        raise InputError(f"every weight in {column.name!r} is zero")
    return is_nonzero
