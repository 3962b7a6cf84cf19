"""Finds the rows of stacked tables that also occur in an earlier table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

# Matches across tables that are this many times as frequent as within one are not chance.
MIN_MATCH_RATIO = 2


def find_overlap(rows: pd.DataFrame, table_ends: Sequence[int]) -> np.ndarray:
    """Return the index labels of the rows to drop. Table k has those below `table_ends[k]`.

    A row that each of two tables has twice is kept twice. Tables of a few coarse columns share rows
    by chance, so there only a table that begins with an earlier one overlaps it.
    """
    hashes = pd.util.hash_pandas_object(rows, index=False)
    table_indices = np.searchsorted(table_ends, rows.index, "right")
    first, *later = (table for _, table in hashes.groupby(table_indices))
    kept, dropped = first, [rows.index[:0]]
    for table in later:
        earlier_counts = table.map(kept.value_counts()).fillna(0)
        is_repeated = table.groupby(table).cumcount() < earlier_counts
        chance_rate = max(part.duplicated(keep=False).mean() for part in (table, kept))
        shared_count = min(len(table), len(kept))
        is_extension = np.array_equal(table.iloc[:shared_count], kept.iloc[:shared_count])
        if not (is_extension or is_repeated.sum() > MIN_MATCH_RATIO * chance_rate * shared_count):
            is_repeated &= False
        dropped.append(table.index[is_repeated])
        kept = pd.concat([kept, table[~is_repeated]])
    return np.concatenate(dropped)
