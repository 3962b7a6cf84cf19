"""Detects whether two tables share rows, from a few hashes that do not reveal any row.

A row's hash uses the two leading digits of each value, in any order, with any one value omitted. It
is therefore invariant to relabelling, reordering, rounding, one dropped column and lost decimal
points. Short rows and rows of small integers would collide, so they are hashed by column.
"""

from collections.abc import Sequence

import numpy as np

from skewtune.data.dataset import Dataset

FINGERPRINT_SIZE = 256
MAX_CELLS = 5_000_000
# A row with fewer columns, or fewer two-digit values, is hashed by column.
MIN_COLUMNS, MIN_INFORMATIVE_VALUES = 6, 3
# A share of the smaller table's rows. Unrelated narrow tables share some rows by chance.
MIN_COMMON_SHARE = 0.01


def compute_fingerprint(dataset: Dataset) -> list[int]:
    """Return the smallest row hashes (MinHash), which sample shared rows consistently."""
    digits = _extract_leading_digits(dataset.x[:: dataset.x.size // MAX_CELLS + 1])
    column_count = digits.shape[1]
    informative_count = np.count_nonzero(digits % 10, axis=1).mean()
    if column_count < MIN_COLUMNS or informative_count < MIN_INFORMATIVE_VALUES:
        column_offsets = np.arange(column_count, dtype=np.uint64) * np.uint64(1000)
        rows = _hash_integers(digits + column_offsets).sum(axis=1)
    else:
        # A subset of the rows may lack an all-zero column.
        values = _hash_integers(digits) * (digits > 0)
        row_sums = values.sum(axis=1, keepdims=True)
        rows = np.hstack([row_sums, row_sums - values])
    return np.unique(_hash_integers(rows) >> np.uint64(24))[:FINGERPRINT_SIZE].tolist()


def have_common_rows(first: Sequence[int], second: Sequence[int]) -> bool:
    # A full fingerprint has no information above its largest hash.
    limit = min(
        (hashes[-1] for hashes in (first, second) if len(hashes) == FINGERPRINT_SIZE),
        default=np.inf,
    )
    first_hashes, second_hashes = (
        {value for value in hashes if value <= limit} for hashes in (first, second)
    )
    return len(first_hashes & second_hashes) > MIN_COMMON_SHARE * min(
        len(first_hashes), len(second_hashes)
    )


def _extract_leading_digits(x: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(np.nan_to_num(x))
    exponents = np.floor(np.log10(np.where(magnitudes > 1e-300, magnitudes, 1)) + 1e-9)
    return np.round(magnitudes / 10.0**exponents * 10).astype(np.uint64)


def _hash_integers(numbers: np.ndarray) -> np.ndarray:
    from pandas.util import hash_array

    return hash_array(numbers.ravel() + np.uint64(1), categorize=False).reshape(numbers.shape)
