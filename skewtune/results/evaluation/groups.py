"""Splits rows into the groups of `--by`."""

from itertools import pairwise

import numpy as np
import pandas as pd

from skewtune.data.columns import cells, type_inference
from skewtune.data.columns.inputs import InputColumn
from skewtune.models.inference.profile import MISSING_VALUE_LABEL, format_number

MAX_GROUPS, MAX_NUMBERS, RANGE_COUNT = 24, 10, 5

Groups = list[tuple[str, np.ndarray]]  # each group's name and row mask


def split_into_groups(column: pd.Series, model_input: InputColumn | None) -> Groups:
    """Categories by size, numbers in ranges, or dates by period."""
    if model_input is None:
        inferred = type_inference.infer_column_type(
            column, type_inference.InferenceContext(from_array=True)
        )
        kind, values = inferred.input and inferred.input.kind, inferred.values
    else:
        kind, values = model_input.kind, model_input.read(column).values
    if values is None or kind in ("categorical", "text"):
        groups = _group_by_category(column)
    else:
        groups = _group_by_period(values) if kind == "date" else _group_by_range(values)
    is_missing = np.ones(len(column), bool)
    for _, rows in groups:
        is_missing &= ~rows
    return [*groups, (MISSING_VALUE_LABEL, is_missing)] if is_missing.any() else groups


def _group_by_category(column: pd.Series) -> Groups:
    codes, _ = cells.encode_categories(column)
    distinct, first_indices, counts = np.unique(codes, return_index=True, return_counts=True)
    largest_first = [
        index for index in np.argsort(-counts, kind="stable") if not np.isnan(distinct[index])
    ]
    groups = [
        (
            cells.normalize_text(cells.as_text(column.iloc[first_indices[index]])),
            codes == distinct[index],
        )
        for index in largest_first[:MAX_GROUPS]
    ]
    if others := largest_first[MAX_GROUPS:]:
        groups.append((f"({len(others):,} more)", np.isin(codes, distinct[others])))
    return groups


def _group_by_range(values: np.ndarray) -> Groups:
    present = values[~np.isnan(values)]
    ends = np.unique(present)
    if len(ends) > MAX_NUMBERS:
        ends = np.unique(
            np.quantile(present, np.linspace(0, 1, RANGE_COUNT + 1)[1:], method="lower")
        )
    groups = []
    for lower_bound, end in pairwise([-np.inf, *ends]):
        rows = (values > lower_bound) & (values <= end)
        start = values[rows].min()
        name = (
            format_number(end)
            if start == end
            else f"{format_number(start)} to {format_number(end)}"
        )
        groups.append((name, rows))
    return groups


def _group_by_period(seconds: np.ndarray) -> Groups:
    """Group by day, month or year: the shortest that gives at most `MAX_GROUPS` groups."""
    timestamps = seconds.astype("datetime64[s]")
    for unit in "DMY":
        periods = timestamps.astype(f"datetime64[{unit}]")
        distinct = np.unique(periods[~np.isnat(periods)])
        if len(distinct) <= MAX_GROUPS:
            break
    return [(str(period), periods == period) for period in distinct]
