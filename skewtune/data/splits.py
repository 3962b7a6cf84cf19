"""Splits of a dataset's rows, which keep groups whole and train on earlier times."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from skewtune.data.dataset import Dataset
from skewtune.errors import InputError

Split = tuple[np.ndarray, np.ndarray]  # training rows and held-out rows


class NoPeriodError(InputError):
    """No later period has two classes to test on and two before it to train on."""


def count_possible_folds(dataset: Dataset, rows: np.ndarray, max_count: int) -> int:
    """Return the largest fold count up to `max_count` for which each fold has two classes."""
    y = dataset.y[rows]
    if dataset.groups is not None:  # count each class's groups, not its rows
        class_count = len(dataset.classes)
        y = np.unique(dataset.groups[rows] * class_count + y) % class_count
    counts = np.bincount(y, minlength=2)
    return min(max_count, int(np.sort(counts)[-2]))


def make_folds(dataset: Dataset, rows: np.ndarray, n_folds: int, seed: int) -> list[Split]:
    """Return stratified folds of `rows`. With times, each is a period, trained on earlier rows.

    Coarse times, such as years, may give fewer periods than `n_folds`.
    """
    if dataset.times is not None:
        # The first half of the rows is used only for training.
        return _split_periods(dataset, rows, np.linspace(0.5, 1, n_folds + 1)[:-1].tolist())
    from sklearn.model_selection import StratifiedKFold

    if dataset.groups is not None:
        folds = _assign_group_folds(dataset.y[rows], dataset.groups[rows], n_folds, seed)
        return [(rows[folds != k], rows[folds == k]) for k in range(n_folds)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of very small classes
        splits = StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(
            rows, dataset.y[rows]
        )
        return [(rows[train], rows[test]) for train, test in splits]


def make_holdout(dataset: Dataset, rows: np.ndarray, share: float, seed: int) -> Split:
    """Return a stratified split that holds out about `share` of `rows`: with times, the latest."""
    if dataset.times is not None:
        return _split_periods(dataset, rows, [1 - share])[0]
    if dataset.groups is not None:
        return make_folds(
            dataset, rows, count_possible_folds(dataset, rows, round(1 / share)), seed
        )[0]
    y = dataset.y[rows]
    counts = np.bincount(y)
    exact_counts = counts * np.ceil(share * len(y) - 1e-9) / len(y)
    held_out_counts = np.floor(exact_counts).astype(int)
    remainder = round(exact_counts.sum() - held_out_counts.sum())
    by_fraction = np.argsort(held_out_counts - exact_counts, kind="stable")
    held_out_counts[by_fraction[:remainder]] += 1
    max_counts = (counts - 1).clip(min=0)
    held_out_counts = held_out_counts.clip(1, max_counts)  # a row on either side
    is_held_out = np.zeros(len(y), dtype=bool)
    order = np.random.default_rng(seed).permutation(len(y))
    for label, held_out_count in enumerate(held_out_counts):
        is_held_out[order[y[order] == label][:held_out_count]] = True
    return rows[~is_held_out], rows[is_held_out]


def validate_splits(dataset: Dataset, pairs: Iterable[Any], kept: np.ndarray) -> tuple[Split, ...]:
    """Validate the user's `cv`. `kept` masks the rows that it indexes which are in `dataset`."""
    dataset_indices = np.where(kept, np.cumsum(kept) - 1, -1)
    validated = []
    for number, pair in enumerate(pairs, start=1):
        try:
            train, held_out = (dataset_indices[np.asarray(part)] for part in pair)
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"cv: split {number} should be two arrays of row indices, to train on and to hold "
                f"out ({error})"
            ) from None
        split = train[train >= 0], held_out[held_out >= 0]
        if np.isin(*split).any():
            raise InputError(f"cv: split {number} trains on rows that it holds out")
        check_classes(dataset, split, f"cv: split {number}")
        validated.append(split)
    if not validated:
        raise InputError("cv has no splits; a generator can be used only once")
    return tuple(validated)


def check_classes(dataset: Dataset, split: Split, name: str) -> None:
    """Raise unless both sides of a user-defined `split` have two classes."""
    for rows, side in zip(split, ("to train on", "to test on"), strict=True):
        present = np.unique(dataset.y[rows])
        if len(present) < 2:
            content = f"only the class {dataset.classes[present[0]]!r}" if len(rows) else "no rows"
            raise InputError(f"{name} has {content} {side}; every fold needs rare rows")


def undersample_majority(y: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Return about `n_rows` sorted row indices, undersampling the large classes to one size.

    The rarest class is never undersampled, so the result can exceed `n_rows`.
    """
    counts = np.bincount(y)
    limits = np.arange(1, counts.max() + 1)
    totals = np.asarray(sum(np.minimum(count, limits) for count in counts))
    limit = np.searchsorted(totals, n_rows, "right")
    limit = max(limit, counts[counts > 0].min())
    order = rng.permutation(len(y))
    by_class = [order[y[order] == label][:limit] for label in np.flatnonzero(counts)]
    rows = np.concatenate(by_class)
    return np.sort(rows)


def _assign_group_folds(y: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Return each row's fold. scikit-learn's StratifiedGroupKFold takes minutes for 1e5 groups.

    Groups are assigned in the order of the rarest class that they contain, largest first, each to
    the fold that has the fewest rows of that class.
    """
    class_ranks = np.bincount(y).argsort(kind="stable").argsort()[y]
    _, group_indices = np.unique(groups, return_inverse=True)
    rarest_ranks = np.full(group_indices.max() + 1, class_ranks.max())
    np.minimum.at(rarest_ranks, group_indices, class_ranks)
    sizes = np.bincount(group_indices, class_ranks == rarest_ranks[group_indices])
    tie_breakers = np.random.default_rng(seed).random(len(sizes))
    folds = np.full(len(sizes), n_folds)
    for rank in np.unique(rarest_ranks):
        fold_sizes = np.bincount(folds[group_indices[class_ranks == rank]], minlength=n_folds)[
            :n_folds
        ].tolist()
        members = np.flatnonzero(rarest_ranks == rank)
        for group in members[np.lexsort((tie_breakers[members], -sizes[members]))].tolist():
            fold = folds[group] = fold_sizes.index(min(fold_sizes))
            fold_sizes[fold] += sizes[group]
    return folds[group_indices]


def list_period_starts(times: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Return the distinct times at the quantiles `shares`, each later than the earliest time."""
    ordered = np.append(np.sort(times), np.inf)
    second_time = ordered[np.searchsorted(ordered, ordered[0], "right")]
    return np.unique(ordered[[round(share * len(times)) for share in shares]].clip(min=second_time))


def _split_periods(dataset: Dataset, rows: np.ndarray, shares: Sequence[float]) -> list[Split]:
    assert dataset.times is not None
    times, periods = dataset.times[rows], []
    for start, end in pairwise([*list_period_starts(times, shares), np.inf]):
        train, test = rows[times < start], rows[(times >= start) & (times < end)]
        if dataset.groups is not None:
            test = test[~np.isin(dataset.groups[test], dataset.groups[train])]
        if len(test) and _has_two_classes(dataset, train):
            periods.append((train, test))
    if any(_has_two_classes(dataset, test) for _, test in periods):
        return periods
    cause = "there is no later period with rows to test on and two classes before it"
    if periods:
        cause = "the later periods have no positive row, or only one class"
    raise NoPeriodError(f"{dataset.name} cannot be split by --time: {cause}")


def _has_two_classes(dataset: Dataset, rows: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.bincount(dataset.y[rows])) > 1)
