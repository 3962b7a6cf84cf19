"""Notes on leakage, which makes a study's metrics better than they will be on new rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skewtune.data.dataset import Dataset
from skewtune.data.formatting import format_count

# A column leaks the target if it leaves at most this share of the majority class rule's errors.
MAX_ERROR_RATIO = 0.1
_MAX_LEVELS = 50
_SAMPLE_ROWS_PER_CLASS = 1000


def describe_leakage(dataset: Dataset, source_columns: Sequence[str]) -> list[str]:
    """`source_columns` has the table's column name for each feature of `dataset`."""
    return [
        *_describe_leaking_columns(dataset, source_columns),
        *_describe_duplicates(dataset),
        *_describe_shared_groups(dataset),
    ]


def _describe_leaking_columns(dataset: Dataset, source_columns: Sequence[str]) -> list[str]:
    train_count = len(dataset.y) - dataset.n_test
    x, y = dataset.x[:train_count], dataset.y[:train_count]
    by_class = [np.flatnonzero(y == label) for label in range(len(dataset.classes))]
    sample = np.concatenate([rows[:: len(rows) // _SAMPLE_ROWS_PER_CLASS + 1] for rows in by_class])
    hint = "if it is only known afterwards, leave it out with --ignore."
    notes = {}
    sample_y, max_sample_errors = y[sample], 3 * MAX_ERROR_RATIO * _count_majority_errors(y[sample])
    for name, values, sampled in zip(source_columns, x.T, x[sample].T, strict=True):
        # The sample rules out most columns, which avoids sorting all their rows.
        if (
            _compute_error_lower_bound(sampled, sample_y) > max_sample_errors
            or _count_rule_errors(sampled, sample_y) > max_sample_errors
        ):
            continue
        error_count = _count_rule_errors(values, y)
        if error_count == 0:
            notes[name] = f"{name!r} alone predicts the target perfectly; {hint}"
        elif error_count <= MAX_ERROR_RATIO * _count_majority_errors(y) and name not in notes:
            notes[name] = f"{name!r} alone gives the target in all but {error_count:,} rows; {hint}"
    return list(notes.values())


def _count_majority_errors(y: np.ndarray) -> int:
    return int(len(y) - np.bincount(y, minlength=1).max())


def _compute_error_lower_bound(values: np.ndarray, y: np.ndarray) -> float:
    """Return a lower bound of `_count_rule_errors`, from label changes along sorted `values`.

    A rule changes its class at few thresholds, and each error explains at most two more changes.
    """
    labels = y[np.argsort(values)]
    change_count = np.count_nonzero(labels[1:] != labels[:-1])
    return (change_count - max(_MAX_LEVELS, y.max() + 1)) / 2


def _count_rule_errors(values: np.ndarray, y: np.ndarray) -> int:
    """Count the errors of the best rule that maps each value, or each range, to a class."""
    is_present = ~np.isnan(values)
    codes, levels = pd.factorize(values[is_present], sort=True)
    if len(levels) <= min(_MAX_LEVELS, len(y) / 5):
        class_count = y.max() + 1
        counts = np.bincount(
            codes * class_count + y[is_present], minlength=len(levels) * class_count
        )
        correct_count = counts.reshape(-1, class_count).max(axis=1).sum().item()
    else:
        correct_count = _count_correct_by_ranges(codes, y[is_present])
    return int(is_present.sum() - correct_count) + _count_majority_errors(y[~is_present])


def _count_correct_by_ranges(codes: np.ndarray, y: np.ndarray) -> int:
    """Assign one range of values to each class, in the order of the classes' medians."""
    level_count = codes.max() + 1
    by_class = sorted((codes[y == label] for label in np.unique(y)), key=np.median)
    best = np.zeros(level_count + 1)  # for each threshold, the most correct rows below it
    for class_codes in by_class:
        below = np.append(0, np.bincount(class_codes, minlength=level_count).cumsum())
        best = below + np.maximum.accumulate(best - below)
    return int(best[-1])


def _describe_duplicates(dataset: Dataset) -> list[str]:
    if dataset.copies is None:
        return []
    train, test = np.split(dataset.copies, [len(dataset.y) - dataset.n_test])
    notes = []
    if duplicate_count := len(train) - len(pd.unique(train)):
        verb = "repeats" if duplicate_count == 1 else "repeat"
        remedy = "Duplicates stay on one side of every split, except under a paper's protocol."
        if dataset.folds is not None or dataset.groups is not None:
            remedy = "A test row with a duplicate in another fold is left out of the test metrics."
        notes.append(
            f"{duplicate_count:,} of {len(train):,} rows {verb} another row, "
            "more than chance explains. " + remedy
        )
    if seen_count := np.isin(test, train).sum():
        notes.append(
            f"{seen_count:,} of the test file's {len(test):,} rows are duplicates of training "
            "rows, and are left out of the test metrics."
        )
    return notes


def _describe_shared_groups(dataset: Dataset) -> list[str]:
    if dataset.groups is None or not dataset.n_test:
        return []
    train, test = np.split(dataset.groups, [len(dataset.y) - dataset.n_test])
    shared = test[np.isin(test, train)]
    if not len(shared):
        return []
    return [
        "The training and the test file share "
        f"{format_count(len(np.unique(shared)), 'group')}, with "
        f"{format_count(len(shared), 'test row')}. The test metrics may not hold for new groups."
    ]
