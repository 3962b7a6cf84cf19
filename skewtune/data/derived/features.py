"""Fitted features. Each maps unencoded rows to finite numbers, by traceable operations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, Literal, NamedTuple

import numpy as np

from skewtune.data.lookup import look_up_rows

Operation = Literal["difference", "ratio", "product"]
# Any product or ratio of such numbers is finite.
MAX_OPERAND = 1e15


class FittedFeature(NamedTuple):
    feature: Callable[[np.ndarray], np.ndarray]
    training_values: np.ndarray  # cross-fitted, if the feature depends on the labels


@singledispatch
def count_smaller(values: Any, sorted_keys: np.ndarray) -> np.ndarray:
    """Return how many of `sorted_keys` are below each value. The result for NaN is arbitrary."""
    return np.searchsorted(sorted_keys, values)


@dataclass(frozen=True)
class Partition:
    """Maps a column's values to cell indices. Missing values have the last cell.

    With `is_exact`, each key has a cell and all other values share one. Otherwise the keys are the
    upper edges of intervals.
    """

    column: int
    keys: np.ndarray
    is_exact: bool

    @property
    def cell_count(self) -> int:
        return len(self.keys) + 2

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values = x[:, self.column]
        cells = count_smaller(values, self.keys)
        if self.is_exact:
            is_key = look_up_rows(cells, self.keys[:, None])[:, 0] == values
            cells = np.where(is_key, cells, len(self.keys))
        return np.where(np.isnan(values), len(self.keys) + 1, cells)


@dataclass(frozen=True)
class CellStatistics:
    """The target encoding and the log count of a row's cell in one partition, or in a cross."""

    partitions: list[Partition]
    table: np.ndarray  # (n_cells, n_outputs)

    @property
    def columns(self) -> np.ndarray:
        return np.array([partition.column for partition in self.partitions])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return look_up_rows(self.find_cells(self.partitions, x), self.table)

    @staticmethod
    def find_cells(partitions: list[Partition], x: np.ndarray) -> np.ndarray:
        cells = partitions[0](x)
        for partition in partitions[1:]:
            cells = cells * partition.cell_count + partition(x)
        return cells


@dataclass(frozen=True)
class Arithmetic:
    """One operation on pairs of numeric columns."""

    operation: Operation
    operands: np.ndarray  # (2, n_pairs): column indices
    medians: np.ndarray  # (2, n_pairs): replace missing operands
    smallest_divisors: np.ndarray  # replace a divisor of 0

    @property
    def columns(self) -> np.ndarray:
        return self.operands.ravel()

    def __call__(self, x: np.ndarray) -> np.ndarray:
        left, right = (
            np.where(np.isnan(x[:, columns]), medians, x[:, columns]).clip(
                -MAX_OPERAND, MAX_OPERAND
            )
            for columns, medians in zip(self.operands, self.medians, strict=True)
        )
        if self.operation == "difference":
            return left - right
        if self.operation == "product":
            return left * right
        is_near_zero = np.abs(right) < self.smallest_divisors
        return left / np.where(is_near_zero, self.smallest_divisors, right)
