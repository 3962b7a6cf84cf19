"""The training, validation and test splits of each evaluation protocol."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from skewtune.data import splits
from skewtune.data.dataset import Dataset
from skewtune.data.splits import Split
from skewtune.errors import InputError
from skewtune.storage.records import FINAL, PAPER
from skewtune.storage.spec import GroupCopies, StudySpec

TEST_SHARE = 0.2
# With this many rows in the rarest class, one split is precise enough.
AMPLE_RARE_ROWS = 1000
# Nested searches take minutes on a large table, so the limit is lower there.
LARGE_TABLE_ROWS, AMPLE_RARE_ROWS_IN_LARGE_TABLE = 50_000, 250
# Below this many rare rows, each inner fold trains on four fifths of them.
SCARCE_RARE_ROWS = 40
# Bagged fold models should each train on most of the rows, unless the table is large.
BAG_FOLDS, LARGE_BAG_FOLDS, LARGE_BAG_ROWS = 5, 3, 10_000
MIN_RARE_ROWS_PER_FOLD = 4
# From this size, one split and a refit cost less than cross-validation.
HUGE_TABLE_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class Protocol(ABC):
    """Unless a subclass says otherwise, trials are scored on folds of the training rows."""

    name: ClassVar[str]
    selects_on_test: ClassVar[bool] = False
    group_copies: GroupCopies = True
    inner_folds: int | None = None  # by default, fewer as the rare rows grow
    fold_factor: int = 1  # multiplies the default count of bagged folds
    bagged: bool = False  # the inner folds' models are kept, in place of a refit

    @abstractmethod
    def list_test_folds(self, dataset: Dataset) -> list[str]:
        """Return the names of the outer folds that give the test metrics."""

    def get_export_fold(self, dataset: Dataset) -> str:
        return FINAL

    def get_min_rare_rows(self, dataset: Dataset) -> int:
        return 2

    def split_outer(self, dataset: Dataset, fold: str, seed: int) -> Split:
        """Return the training rows and the test rows of `fold`."""
        rows = _get_training_file_rows(dataset)
        return rows, rows[:0]

    def split_inner(self, dataset: Dataset, rows: np.ndarray, seed: int) -> list[Split]:
        """Return the splits of `rows` that trials are scored on."""
        if dataset.splits:
            return list(dataset.splits)
        n_folds = self.count_inner_folds(dataset.y[rows])
        try:
            if n_folds == 1:
                return [self._make_holdout(dataset, rows, seed)]
            return self._make_folds(dataset, rows, n_folds, seed)
        except splits.NoPeriodError:  # such as in a table's first year. The test rows are later.
            return self.split_inner(replace(dataset, times=None), rows, seed)

    def count_inner_folds(self, y: np.ndarray) -> int:
        if self.inner_folds:
            return self.inner_folds
        n_rare = count_rarest_class(y)
        if n_rare < SCARCE_RARE_ROWS:
            return 5
        if self.bagged:
            fold_count = BAG_FOLDS if len(y) < LARGE_BAG_ROWS else LARGE_BAG_FOLDS
            return min(self.fold_factor * fold_count, n_rare // MIN_RARE_ROWS_PER_FOLD)
        return 3 if n_rare < AMPLE_RARE_ROWS else 1

    def can_bag(self, dataset: Dataset) -> bool:
        """Whether every training row is in the training set of some inner fold."""
        if self.selects_on_test or dataset.times is not None or dataset.splits:
            return False
        return len(dataset.y) < HUGE_TABLE_ROWS or self.count_inner_folds(dataset.y) > 1

    def apply_groups(self, dataset: Dataset) -> Dataset:
        """Return the dataset with the groups that no split may divide.

        Duplicates do not link a table's own groups, since a few could chain them all into one.
        """
        is_linked = self.group_copies == "merge" or (self.group_copies and dataset.groups is None)
        return dataset.group_duplicates() if is_linked else dataset

    def check(self, dataset: Dataset) -> None:
        if dataset.n_test and not isinstance(self, Holdout):
            raise InputError(
                f"--test is a holdout split, and cannot go with the {self.name} protocol"
            )
        needed, grouped = self.get_min_rare_rows(dataset), self.apply_groups(dataset)
        if splits.count_possible_folds(grouped, _get_training_file_rows(dataset), needed) < needed:
            unit = "rows" if grouped.groups is None else "distinct rows"
            if dataset.groups is not None:
                unit = "groups"
            raise InputError(f"{dataset.name} needs two classes of at least {needed} {unit} each")

    def _drop_duplicates_of_training_rows(
        self, dataset: Dataset, test: np.ndarray, train: np.ndarray
    ) -> np.ndarray:
        """Return `test` without duplicates of a row in `train`, which a model could memorise."""
        if not self.group_copies or dataset.copies is None:
            return test
        return test[~np.isin(dataset.copies[test], dataset.copies[train])]

    def _make_folds(
        self, dataset: Dataset, rows: np.ndarray, requested: int, seed: int
    ) -> list[Split]:
        grouped = self.apply_groups(dataset)
        n_folds = splits.count_possible_folds(grouped, rows, requested)
        if n_folds < 2:
            raise InputError(
                f"{dataset.name} has too few rows of its rarer class to choose a model on"
            )
        folds = splits.make_folds(grouped, rows, n_folds, seed)
        return [self._drop_held_out_duplicates(dataset, fold) for fold in folds]

    def _make_holdout(self, dataset: Dataset, rows: np.ndarray, seed: int) -> Split:
        split = splits.make_holdout(self.apply_groups(dataset), rows, TEST_SHARE, seed)
        return self._drop_held_out_duplicates(dataset, split)

    def _drop_held_out_duplicates(self, dataset: Dataset, split: Split) -> Split:
        """Drop the held-out rows that duplicate a training row of another group."""
        if dataset.groups is None:
            return split
        train, test = split[0], self._drop_duplicates_of_training_rows(dataset, split[1], split[0])
        if not len(test):
            raise InputError(f"in {dataset.name}, every row of a fold duplicates another group's")
        return train, test


@dataclass(frozen=True, kw_only=True)
class Untested(Protocol):
    """One search on all rows and no test split, for a caller that tests the model itself."""

    name = "none"

    def list_test_folds(self, dataset: Dataset) -> list[str]:
        return []


@dataclass(frozen=True, kw_only=True)
class Nested(Protocol):
    name = "nested"
    n_folds: int = 5

    def list_test_folds(self, dataset: Dataset) -> list[str]:
        rows = _get_training_file_rows(dataset)
        if dataset.times is not None:
            periods = self._make_folds(dataset, rows, self.n_folds, seed=0)
            return [str(fold) for fold in range(len(periods))]
        n_folds = splits.count_possible_folds(self.apply_groups(dataset), rows, self.n_folds)
        return [str(fold) for fold in range(n_folds)]

    def get_min_rare_rows(self, dataset: Dataset) -> int:
        return 3

    def split_outer(self, dataset: Dataset, fold: str, seed: int) -> Split:
        if fold == FINAL:
            return super().split_outer(dataset, fold, seed)
        return self._make_folds(dataset, _get_training_file_rows(dataset), self.n_folds, seed)[
            int(fold)
        ]


@dataclass(frozen=True, kw_only=True)
class GivenFolds(Nested):
    """The test folds are those of the user's column."""

    def list_test_folds(self, dataset: Dataset) -> list[str]:
        return [str(fold) for fold in range(len(dataset.fold_names))]

    def split_outer(self, dataset: Dataset, fold: str, seed: int) -> Split:
        if fold == FINAL:
            return super().split_outer(dataset, fold, seed)
        is_tested = dataset.folds == int(fold)
        train, test = np.flatnonzero(~is_tested), np.flatnonzero(is_tested)
        return train, self._drop_duplicates_of_training_rows(dataset, test, train)

    def check(self, dataset: Dataset) -> None:
        super().check(dataset)
        for fold, name in enumerate(dataset.fold_names):
            train, test = self.split_outer(dataset, str(fold), seed=0)
            subject = f"--fold-column: the fold {name!r}"
            groups = dataset.groups
            if groups is not None and np.isin(groups[test], groups[train]).any():
                raise InputError(
                    f"{subject} shares a group with another; under --group, all of a group's rows "
                    "need the same fold"
                )
            if len(train) + len(test) < len(dataset.y):
                subject += ", without the rows that copy another fold's,"
            splits.check_classes(dataset, (train, test), subject)


@dataclass(frozen=True, kw_only=True)
class Holdout(Protocol):
    """One split: a fifth of the rows, or the user's test file."""

    name = "holdout"

    def list_test_folds(self, dataset: Dataset) -> list[str]:
        return ["0"]

    def get_export_fold(self, dataset: Dataset) -> str:
        return "0" if dataset.n_test else FINAL  # a test file is never learned from

    def get_min_rare_rows(self, dataset: Dataset) -> int:
        return 2 if dataset.n_test else 3

    def split_outer(self, dataset: Dataset, fold: str, seed: int) -> Split:
        rows = _get_training_file_rows(dataset)
        if dataset.n_test:
            return rows, self._get_test_file_rows(dataset, rows)
        if fold == FINAL:
            return super().split_outer(dataset, fold, seed)
        return self._make_holdout(dataset, rows, seed)

    def _get_test_file_rows(self, dataset: Dataset, train: np.ndarray) -> np.ndarray:
        rows = self._drop_duplicates_of_training_rows(
            dataset, np.arange(len(train), len(dataset.y)), train
        )
        if not len(rows):
            raise InputError("every row of the --test file is a copy of a training row")
        return rows


@dataclass(frozen=True, kw_only=True)
class _Paper(Protocol):
    """The inner splits are the test sets, so there is one selection, on all rows."""

    selects_on_test = True
    group_copies: GroupCopies = False

    def list_test_folds(self, dataset: Dataset) -> list[str]:
        return [PAPER]

    def get_export_fold(self, dataset: Dataset) -> str:
        return PAPER


@dataclass(frozen=True, kw_only=True)
class PaperSCL(_Paper):
    name = "paper-scl"
    TEST_SHARES: ClassVar = {"glass": 0.3, "pageblocks": 0.3}

    def split_inner(self, dataset: Dataset, rows: np.ndarray, seed: int) -> list[Split]:
        share = self.TEST_SHARES.get(dataset.name, TEST_SHARE)
        return [splits.make_holdout(dataset, rows, share, seed)]

    def count_inner_folds(self, y: np.ndarray) -> int:
        return 1


@dataclass(frozen=True, kw_only=True)
class PaperDFSVM(_Paper):
    name = "paper-dfsvm"
    N_RUNS: ClassVar = 5
    N_FOLDS: ClassVar = 5

    def split_inner(self, dataset: Dataset, rows: np.ndarray, seed: int) -> list[Split]:
        seeds = [(seed * self.N_RUNS + run) % 2**32 for run in range(self.N_RUNS)]
        return [split for s in seeds for split in self._make_folds(dataset, rows, self.N_FOLDS, s)]

    def count_inner_folds(self, y: np.ndarray) -> int:
        return self.N_RUNS * self.N_FOLDS


def resolve_protocol(name: str, dataset: Dataset, spec: StudySpec) -> Protocol:
    """Return the protocol called `name`. Raise `InputError` if `dataset` cannot be split so."""
    has_folds = dataset.folds is not None
    if name == "auto":
        enough = (
            AMPLE_RARE_ROWS_IN_LARGE_TABLE
            if len(dataset.y) >= LARGE_TABLE_ROWS
            else AMPLE_RARE_ROWS
        )
        needs_one_split = dataset.n_test or count_rarest_class(dataset.y) >= enough
        name = Holdout.name if needs_one_split and not has_folds else Nested.name
    if has_folds and name not in (Nested.name, Untested.name):
        raise InputError(f"--fold-column gives the test folds, so it cannot go with {name}")
    shared: dict[str, Any] = {"group_copies": spec.group_copies, "inner_folds": spec.inner_folds}
    protocols = [
        Untested(**shared),
        GivenFolds(**shared) if has_folds else Nested(n_folds=spec.folds, **shared),
        Holdout(**shared),
        PaperSCL(),
        PaperDFSVM(),
    ]
    protocol = next(protocol for protocol in protocols if protocol.name == name)
    protocol.check(dataset)
    return protocol


@dataclass(frozen=True)
class Splitter:
    """One selection's splits, which any worker can recompute from the dataset."""

    protocol: Protocol
    seed: int
    fold: str
    training_seed: int | None = None  # where several seeds train on the same splits

    def split_outer(self, dataset: Dataset) -> Split:
        return self.protocol.split_outer(dataset, self.fold, self.seed)

    def split_inner(self, dataset: Dataset) -> list[Split]:
        rows, _ = self.split_outer(dataset)
        return self.protocol.split_inner(dataset, rows, self.seed)

    def get_fit_seed(self, index: int) -> int:
        """Index 0 is the refit, and the inner folds count from 1.

        The outer fold is ignored, so that a fold's search equals the one that SkewTuneClassifier
        would run on that fold's training rows.
        """
        seed = self.seed if self.training_seed is None else self.training_seed
        return int(np.random.SeedSequence([seed, index]).generate_state(1)[0] >> 1)


def count_rarest_class(y: np.ndarray) -> int:
    counts = np.bincount(y)
    return int(counts[counts > 0].min())


def _get_training_file_rows(dataset: Dataset) -> np.ndarray:
    return np.arange(len(dataset.y) - dataset.n_test)
