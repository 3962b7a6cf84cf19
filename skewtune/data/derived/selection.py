"""Chooses and fits derived features on one training set."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import get_args

import numpy as np

from skewtune.data.derived.features import (
    Arithmetic,
    CellStatistics,
    FittedFeature,
    Operation,
    Partition,
)
from skewtune.data.derived.residuals import (
    compute_chi_square,
    compute_z_score,
    fit_additive_model,
)
from skewtune.data.target_encoding import EncodingTargets, fit_target_encoding

# Candidates are scored on a sample of the rows, and on the first classes.
MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS = 2000, 20_000, 2_000_000
MAX_SCORED_CLASSES = 4
# How many of the most important columns are candidates, and how many features are kept.
MAX_OPERAND_COLUMNS, MAX_CROSSED_COLUMNS, MAX_LEVEL_COLUMNS = 12, 16, 40
MAX_ARITHMETIC_FEATURES, MAX_TABLE_FEATURES = 12, 6
# A feature must explain the additive model's errors, or the labels better than its operands do.
MIN_Z_SCORE, MIN_CHI_SQUARE_GAIN = 2.0, 4.0
ADDITIVE_BINS, CROSS_BINS = 8, 4
MAX_LEVELS, MAX_CROSS_CELLS = 255, 8192


def select_features(
    x: np.ndarray, categorical: np.ndarray, columns: np.ndarray, targets: EncodingTargets
) -> list[FittedFeature]:
    """Return the useful features of `x[:, columns]`, where `x` holds unencoded training rows."""
    sample_size = np.clip(MAX_SAMPLE_CELLS // len(columns), MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS)
    rows = np.sort(np.random.default_rng(0).permutation(len(x))[:sample_size])
    candidates = _Candidates(np.asfortranarray(x[rows]), categorical, columns, targets.select(rows))
    features = [FittedFeature(one, one(x)) for one in candidates.select_arithmetic()]
    for partitions in (*candidates.select_crosses(), *candidates.select_levels()):
        features.append(_fit_cell_statistics(partitions, x, targets))
    return features


class _Candidates:
    def __init__(
        self, x: np.ndarray, categorical: np.ndarray, columns: np.ndarray, targets: EncodingTargets
    ) -> None:
        self._x, self._categorical = x, categorical
        partitions = [self._fit_partition(column, ADDITIVE_BINS) for column in columns.tolist()]
        is_class = np.ascontiguousarray(targets.is_class.T[:MAX_SCORED_CLASSES], dtype=float)
        self._labels, self._residuals, importances = fit_additive_model(
            [partition(x) for partition in partitions], is_class, targets.weights
        )
        self._ranked = [partitions[index] for index in np.argsort(-importances, kind="stable")]

    def select_arithmetic(self) -> Iterator[Arithmetic]:
        """Yield differences, ratios and products. Each criterion takes one operation per pair."""
        columns = [
            one.column
            for one in self._ranked
            if not self._categorical[one.column] and len(one.keys) > 2
        ][:MAX_OPERAND_COLUMNS]
        if len(columns) < 2:
            return
        values = self._x[:, columns]
        medians, magnitudes = np.nanmedian(values, axis=0), np.abs(values)
        smallest = magnitudes.min(axis=0, where=magnitudes > 1e-30, initial=1e15) / 2
        pairs = np.array(list(combinations(range(len(columns)), 2))).T

        def build(operation: Operation, selected: np.ndarray) -> Arithmetic:
            operands = np.array(columns)[selected]
            return Arithmetic(operation, operands, medians[selected], smallest[selected[1]])

        operations = get_args(Operation)
        candidates = np.vstack([build(operation, pairs)(self._x).T for operation in operations])
        imputed = np.where(np.isnan(values), medians, values).T
        alone = compute_chi_square(*self._labels.sum_by_quantile(imputed))[pairs].max(axis=0)
        together = compute_chi_square(*self._labels.sum_by_quantile(candidates))
        z_scores = compute_z_score(*self._residuals.sum_by_quantile(candidates))
        shape, limit = (len(operations), -1), min(MAX_ARITHMETIC_FEATURES, len(self._ranked))
        is_selected = _mark_best(together.reshape(shape) - alone, MIN_CHI_SQUARE_GAIN, limit)
        is_selected |= _mark_best(z_scores.reshape(shape), MIN_Z_SCORE, limit)
        for operation, mask in zip(operations, is_selected, strict=True):
            if mask.any():
                yield build(operation, pairs[:, mask])

    def select_crosses(self) -> list[list[Partition]]:
        top_columns = [one.column for one in self._ranked[:MAX_CROSSED_COLUMNS]]
        partitions = [self._fit_partition(column, CROSS_BINS) for column in top_columns]
        with_cells = [(partition, partition(self._x)) for partition in partitions]
        return self._select_best(
            ([first, second], first_cells * second.cell_count + second_cells)
            for (first, first_cells), (second, second_cells) in combinations(with_cells, 2)
            if first.cell_count * second.cell_count <= MAX_CROSS_CELLS
        )

    def select_levels(self) -> list[list[Partition]]:
        """Return numeric columns whose exact values matter, as those of a code do."""
        binned = [one for one in self._ranked[:MAX_LEVEL_COLUMNS] if not one.is_exact]
        partitions = (self._fit_partition(one.column, bin_count=None) for one in binned)
        return self._select_best(([one], one(self._x)) for one in partitions)

    def _select_best(
        self, candidates: Iterator[tuple[list[Partition], np.ndarray]]
    ) -> list[list[Partition]]:
        scored = [
            (float(compute_z_score(*self._residuals.sum_by_cell(cells))), partitions)
            for partitions, cells in candidates
        ]
        best = sorted(scored, key=lambda pair: -pair[0])[:MAX_TABLE_FEATURES]
        return [partitions for z_score, partitions in best if z_score > MIN_Z_SCORE]

    def _fit_partition(self, column: int, bin_count: int | None) -> Partition:
        """Partition by quantiles, or by the most frequent values if those are few or categories."""
        values = self._x[:, column]
        values = np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)
        levels, counts = np.unique(values, return_counts=True)
        if bin_count is None or self._categorical[column] or len(levels) <= bin_count:
            frequent = levels[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
            return Partition(column, np.sort(frequent), is_exact=True)
        edges = values[(len(values) - 1) * np.arange(1, bin_count) // bin_count]
        return Partition(column, np.unique(edges), is_exact=False)


def _mark_best(scores: np.ndarray, min_score: float, limit: int) -> np.ndarray:
    """Mark the best operation of the `limit` best pairs, in (n_operations, n_pairs) scores."""
    best_pairs = np.argsort(-scores.max(axis=0), kind="stable")[:limit]
    is_best = np.zeros(scores.shape, bool)
    is_best[scores.argmax(axis=0)[best_pairs], best_pairs] = True
    return is_best & (scores > min_score)


def _fit_cell_statistics(
    partitions: list[Partition], x: np.ndarray, targets: EncodingTargets
) -> FittedFeature:
    """A training row's count excludes the row itself, as that of a new row does."""
    cells = CellStatistics.find_cells(partitions, x)
    counts = np.bincount(cells, minlength=math.prod(one.cell_count for one in partitions))
    encodings, cross_fitted = fit_target_encoding(cells, targets)
    encodings = np.pad(encodings, ((0, len(counts) - len(encodings)), (0, 0)))
    feature = CellStatistics(partitions, np.column_stack([encodings, np.log1p(counts)]))
    return FittedFeature(feature, np.column_stack([cross_fitted, np.log(counts[cells])]))
