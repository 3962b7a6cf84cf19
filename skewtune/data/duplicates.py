"""Detects duplicate rows, such as those that oversampling and joins create.

Equal rows are not always duplicates: a table of few coarse columns repeats rows by chance, and new
rows will too. Each row's count is therefore tested against the count that the other rows predict.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import pandas as pd

# The share of flagged rows that may be coincidences (Benjamini and Hochberg 1995).
FALSE_DISCOVERY_RATE = 0.02
# A row this many times as frequent as its class's median is a default state ("no activity").
MAX_COUNT_RATIO = 50
# If this share of a class's distinct rows is duplicated, the table was duplicated in bulk.
BULK_DUPLICATE_SHARE = 0.1
MAX_COARSE_COMBINATIONS = 500
_UNLIKELY_COUNT, _NEGLIGIBLE_COUNT = 0.01, 1e-12  # as expected counts of a row
_MISMATCH_PRIOR_ROWS = 20  # this many non-matching rows halve an estimated share
_SAMPLE_ROWS, _MAX_PARENTS = 2000, 30
_HASH_BLOCK_CELLS = 2**16


def find_duplicates(
    x: np.ndarray, y: np.ndarray, n_test: int = 0, by_class: bool = True
) -> np.ndarray | None:
    """Return a code for each row that duplicates share, or None if there are no duplicates.

    The last `n_test` rows can be duplicates, but do not affect the result for the other rows. With
    `by_class`, a value's probability is at least its frequency in the row's class.
    """
    hashes = _hash_rows(x)
    if np.diff(np.sort(hashes)).all():  # No row repeats. Sorting is the fastest check.
        return None
    row_codes = pd.factorize(hashes)[0]
    train_count = len(y) - n_test
    is_duplicate = _flag_duplicates(
        x[:train_count], y[:train_count], row_codes[:train_count], by_class
    )
    if n_test:
        is_duplicate = np.append(
            is_duplicate, _flag_duplicates(x, y, row_codes, by_class)[train_count:]
        )
    if not is_duplicate.any():
        return None
    _, first_row = np.unique(row_codes, return_index=True)
    return np.where(is_duplicate, first_row[row_codes], np.arange(len(y)))


def _hash_rows(x: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each row, which is much faster to compare than the row."""
    multipliers = np.random.default_rng(0).integers(2**64, size=x.shape[1], dtype=np.uint64) | 1
    hashes = np.empty(len(x), np.uint64)
    step = _HASH_BLOCK_CELLS // x.shape[1] + 1
    for start in range(0, len(x), step):
        bits = np.ascontiguousarray(x[start : start + step]).view(np.uint64)
        # Integer-valued floats differ only in their high bits, which a product would overflow.
        hashes[start : start + step] = (bits ^ (bits >> 32)) @ multipliers
    return hashes


def _flag_duplicates(
    x: np.ndarray, y: np.ndarray, row_codes: np.ndarray, by_class: bool
) -> np.ndarray:
    """Return a mask of the rows that belong to a set of duplicates."""
    no_duplicates = np.zeros(len(y), bool)
    if row_codes.max() + 1 == len(y) or _has_few_possible_rows(x):
        return no_duplicates
    # From here on, one entry for each distinct row and label.
    labelled_codes = row_codes * (y.max() + 1) + y
    _, rows, counts = np.unique(labelled_codes, return_index=True, return_counts=True)
    labels = y[rows]
    expected = _estimate_expected_counts(x, rows, labels, counts, by_class)
    # A geometric tail, not Poisson's, since `expected` is itself a rough estimate.
    p_values = (expected / (1 + expected)) ** (counts - 1)

    is_significant, is_bulk_duplicated = np.zeros(len(rows), bool), False
    for label in np.unique(labels):
        in_class = labels == label
        is_default_state = counts[in_class] > MAX_COUNT_RATIO * np.median(counts[in_class])
        is_discovery = _apply_benjamini_hochberg(np.where(is_default_state, 1, p_values[in_class]))
        is_significant[in_class] = is_discovery
        duplicate_count = max(
            is_discovery.sum(), _count_excess_repeats(expected[in_class], counts[in_class])
        )
        is_bulk_duplicated |= duplicate_count >= max(5, BULK_DUPLICATE_SHARE * in_class.sum())
    is_unlikely = (expected < _UNLIKELY_COUNT) & (counts > 1)
    if _have_varying_labels(y, row_codes, row_codes[rows[is_unlikely]]):
        return no_duplicates
    if is_bulk_duplicated:  # Any repeated row is then likely to be a duplicate.
        return np.bincount(row_codes)[row_codes] > 1
    return np.isin(row_codes, row_codes[rows[is_significant & is_unlikely]])


def _has_few_possible_rows(x: np.ndarray) -> bool:
    """Return whether the columns have so few value combinations that any row may recur."""
    combination_count = 1
    for column in x.T:
        combination_count *= len(pd.unique(column))
        if combination_count > min(len(x), MAX_COARSE_COMBINATIONS):
            return False
    return True


def _estimate_expected_counts(
    x: np.ndarray, rows: np.ndarray, labels: np.ndarray, counts: np.ndarray, by_class: bool
) -> np.ndarray:
    """Return the expected count of each distinct row in its class, from the other rows only.

    The probability is a product over columns: among the other rows that match in the previous
    columns, the share that match in this one. That captures any dependence between columns while
    such rows remain. As they run out, the estimate backs off to the most predictive previous
    column.
    """

    @lru_cache(_MAX_PARENTS + 1)
    def get_column_codes(column_index: int) -> np.ndarray:
        return _factorize(x[rows, column_index])

    def count_other_matches(codes: np.ndarray) -> np.ndarray:
        return np.bincount(codes, counts)[codes] - counts

    def update_share(
        share: np.ndarray, match_counts: np.ndarray, candidate_counts: np.ndarray
    ) -> np.ndarray:
        # A few rows that mismatch by chance must not make a row seem rare.
        is_below_expected = match_counts < share * candidate_counts
        weight = np.where(is_below_expected, _MISMATCH_PRIOR_ROWS * prior, prior)
        return (match_counts + weight * share) / (candidate_counts + weight)

    counts = counts.astype(np.float64)  # or else each `bincount` converts them
    # Duplicates are one observation, so the prior's weight is the mean count of a distinct row.
    prior = (np.bincount(labels, counts) / np.bincount(labels).clip(min=1))[labels]
    other_counts = counts.sum() - counts
    prefix_codes, prefix_counts = labels, count_other_matches(labels)
    expected = prefix_counts + prior
    for column_index, parent_index in _order_columns(x[rows[:: len(rows) // _SAMPLE_ROWS + 1]]):
        column = get_column_codes(column_index)
        parent = labels if parent_index is None else get_column_codes(parent_index)
        share = (count_other_matches(column) + prior) / (other_counts + prior)
        share = update_share(
            share, count_other_matches(_combine_codes(parent, column)), count_other_matches(parent)
        )
        if by_class:  # Otherwise a value that is common in the rare class alone would look rare.
            class_size = count_other_matches(labels) + _MISMATCH_PRIOR_ROWS * prior
            share = np.maximum(
                share, count_other_matches(_combine_codes(labels, column)) / class_size
            )
        prefix_codes = _combine_codes(prefix_codes, column)
        match_counts = count_other_matches(prefix_codes)
        expected *= update_share(share, match_counts, prefix_counts)
        prefix_counts = match_counts
        if expected[counts > 1].max(initial=0) < _NEGLIGIBLE_COUNT:
            break
    return expected


def _order_columns(sample: np.ndarray) -> Iterator[tuple[int, int | None]]:
    """Yield each column's index, and that of the previous column which best predicts it.

    Columns with few distinct values come first, which keeps rows matching the longest.
    """

    def count_equal_pairs(codes: np.ndarray) -> int:
        return int((np.bincount(codes)[codes] - 1).sum())

    def compute_agreement(parent: int, child: int) -> float:
        return count_equal_pairs(_combine_codes(columns[parent], columns[child])) / (
            count_equal_pairs(columns[parent]) + 1
        )

    columns = [_factorize(column) for column in sample.T]
    order = sorted(range(len(columns)), key=lambda column_index: columns[column_index].max())
    for index, column_index in enumerate(order):
        earlier = order[max(0, index - _MAX_PARENTS) : index]
        yield (
            column_index,
            max(earlier, key=partial(compute_agreement, child=column_index), default=None),
        )


def _factorize(values: np.ndarray) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0]


def _combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a code for each pair. Codes are only counted, so small ones are not renumbered."""
    pairs = first * (second.max() + 1) + second
    return pairs if pairs.max() < 4 * len(pairs) else _factorize(pairs)


def _count_excess_repeats(expected: np.ndarray, counts: np.ndarray) -> float:
    """Return the excess of repeated rows over twice the chance count, among the least likely.

    This detects duplication where no single repeat is significant.
    """
    order = np.argsort(expected)
    chance_count = (expected / (1 + expected))[order].cumsum()
    repeated = (counts[order] > 1).cumsum()
    return float((repeated - 2 * chance_count - np.sqrt(chance_count)).max())


def _apply_benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    ordered = np.sort(p_values)
    thresholds = FALSE_DISCOVERY_RATE * np.arange(1, len(p_values) + 1) / len(p_values)
    return p_values <= ordered[ordered <= thresholds].max(initial=-1)


def _have_varying_labels(y: np.ndarray, row_codes: np.ndarray, candidate_codes: np.ndarray) -> bool:
    """Return whether equal candidate rows differ in label at least half as often as any rows.

    Duplicates share their label. Rows that only describe the same shop or product do not.
    """
    rows = np.flatnonzero(np.isin(row_codes, candidate_codes))
    rows = rows[np.argsort(row_codes[rows], kind="stable")]
    is_same_row = np.diff(row_codes[rows]) == 0
    differing_count = (np.diff(y[rows]) != 0)[is_same_row].sum()
    shares = np.bincount(y) / len(y)
    chance_count = (1 - shares @ shares) * is_same_row.sum()
    return bool(differing_count > chance_count / 2 + 2 * np.sqrt(chance_count / 2))
