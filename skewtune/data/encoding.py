"""Encodes missing values and categories as numbers. It is fitted on training rows only."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skewtune.data.derived.features import FittedFeature
from skewtune.data.lookup import look_up_rows
from skewtune.data.preprocessing import sample_statistic_rows
from skewtune.data.target_encoding import EncodingTargets, fit_target_encoding

# Only this many of a column's most frequent categories get a one-hot column.
MAX_LEVELS = 32
# For trees, more one-hot columns than this would dominate the random feature subsets.
MAX_TREE_LEVELS = 4
# Squares of anything smaller stay finite in float32.
MAX_MAGNITUDE = 1e15


@dataclass(frozen=True)
class Encoder:
    """Imputes the median, adds missing-value indicators, and one-hot encodes categories.

    An encoder for trees keeps missing values. With two classes it also target-encodes each
    categorical column, since one threshold on that encoding is the best split of the categories.
    """

    numeric: np.ndarray  # column indices
    medians: np.ndarray
    marked: np.ndarray  # the columns that had missing values
    level_columns: np.ndarray  # for each one-hot output, its column
    level_codes: np.ndarray  # and its category index
    # For each column with over `MAX_LEVELS` categories, the log frequency of each category.
    counted: list[tuple[int, np.ndarray]]
    # For each target-encoded column, a table of shape (n_categories, n_encoded_classes).
    rated: list[tuple[int, np.ndarray]] = field(default_factory=list)
    keeps_gaps: bool = False
    word_column_count: int = 0  # of the input columns with word codes, which only `derived` reads
    derived: list[Any] = field(default_factory=list)  # features of `skewtune.data.derived`

    @classmethod
    def fit(
        cls, x: np.ndarray, categorical: np.ndarray, is_word: np.ndarray | None = None
    ) -> "Encoder":
        """Fit an encoder without target encoding."""
        is_word = np.zeros_like(categorical) if is_word is None else is_word
        numeric = np.flatnonzero(~categorical)
        nullable_columns = numeric[np.isnan(x).any(0)[numeric]]
        medians = np.zeros(x.shape[1])
        medians[numeric] = np.median(sample_statistic_rows(x)[:, numeric], axis=0)
        for column in nullable_columns:
            present_values = x[~np.isnan(x[:, column]), column]
            medians[column] = (
                np.median(sample_statistic_rows(present_values)) if len(present_values) else 0
            )
        levels, frequency_tables = [], []
        for column in np.flatnonzero(categorical & ~is_word):
            counts = np.bincount(_to_category_indices(x[:, column]))
            seen_count = np.count_nonzero(counts)
            selected = np.argsort(-counts, kind="stable")[: min(MAX_LEVELS, seen_count)]
            if seen_count == 2:  # One column distinguishes two categories.
                selected = selected[1:]
            levels += [(column, category_index) for category_index in np.sort(selected)]
            if seen_count > MAX_LEVELS:
                frequency_tables.append((int(column), np.log1p(counts)))
        level_columns, level_codes = np.array(levels, dtype=np.int64).reshape(-1, 2).T
        return cls(
            numeric,
            medians[numeric],
            nullable_columns,
            level_columns,
            level_codes,
            frequency_tables,
            word_column_count=int(is_word.sum()),
        )

    @classmethod
    def fit_transform(
        cls,
        x: np.ndarray,
        categorical: np.ndarray,
        targets: EncodingTargets,
        for_trees: bool = False,
        is_word: np.ndarray | None = None,
        derived: Sequence[FittedFeature] = (),
    ) -> tuple["Encoder", np.ndarray]:
        """Return the encoder for new rows, and `x` encoded with cross-fitted target encoding."""
        encoder = replace(cls.fit(x, categorical, is_word), keeps_gaps=for_trees)
        target_encoded_columns = [column for column, _ in encoder.counted]
        if for_trees and targets.is_class.shape[1] == 1:
            columns, level_counts = np.unique(encoder.level_columns, return_counts=True)
            target_encoded_columns = columns[level_counts > 1].tolist()
            encoder = encoder._drop_one_hot_columns(
                columns[level_counts > MAX_TREE_LEVELS].tolist()
            )
        target_tables, parts = [], [encoder(x)]
        for column in target_encoded_columns:
            target_table, row_encodings = fit_target_encoding(
                _to_category_indices(x[:, column]), targets
            )
            target_tables.append((column, target_table))
            parts.append(row_encodings)
        parts += [_clip_magnitudes(fitted.training_values) for fitted in derived]
        encoder = replace(encoder, rated=target_tables, derived=[one.feature for one in derived])
        return encoder, np.hstack(parts) if len(parts) > 1 else parts[0]

    @property
    def n_columns(self) -> int:
        """The count of input columns."""
        categorical = {*self.level_columns.tolist(), *(column for column, _ in self.rated)}
        return len(self.numeric) + len(categorical) + self.word_column_count

    def __call__(self, x: np.ndarray) -> np.ndarray:
        numbers = x[:, self.numeric]
        fill_values = self.medians
        if self.keeps_gaps:  # Trees handle NaN only in columns that had it in training.
            fill_values = np.where(np.isin(self.numeric, self.marked), np.nan, fill_values)
        np.copyto(numbers, fill_values, where=np.isnan(numbers))
        parts = [numbers.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE, out=numbers)]
        if not self.keeps_gaps:
            parts.append(np.isnan(x[:, self.marked]))
        for column in np.unique(self.level_columns):
            codes = self.level_codes[self.level_columns == column]
            parts.append(_to_category_indices(x[:, column])[:, None] == codes)
        for column, log_counts in self.counted:
            parts.append(_look_up_categories(log_counts[:, None], x[:, column]))
        for column, target_table in self.rated:
            parts.append(_look_up_categories(target_table, x[:, column]))
        parts += [_clip_magnitudes(feature(x)) for feature in self.derived]
        return np.hstack(parts)

    def _drop_one_hot_columns(self, columns: list[int]) -> "Encoder":
        selected = ~np.isin(self.level_columns, columns)
        return replace(
            self, level_columns=self.level_columns[selected], level_codes=self.level_codes[selected]
        )


def _clip_magnitudes(values: np.ndarray) -> np.ndarray:
    return values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)


def _to_category_indices(codes: np.ndarray) -> np.ndarray:
    """Return 0 for an unseen category, 1 for a missing one, and otherwise the code plus 2."""
    indices = np.where(codes < 0, 0, codes + 2)
    return np.where(np.isnan(codes), 1, indices).astype(np.int64)


def _look_up_categories(table: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the row of `table` for each code, or zeros for a category unseen in training."""
    indices = _to_category_indices(codes)
    return look_up_rows(indices, np.vstack([table, np.zeros_like(table[:1])]))
