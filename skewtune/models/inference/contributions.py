"""Model-agnostic contributions of a row's columns to its log-odds, from few model calls.

A column's contribution is the mean of two differences: from replacing its value in the row with a
reference row's, and from replacing its value in the reference row with the row's. These are the
first and last terms of its Shapley value, and equal it if interactions are at most pairwise. The
first detects a necessary column, as in an AND, and the second a sufficient one, as in an OR.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle

import numpy as np

from skewtune.data.columns.schema import Schema
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.profile import Profile, extract_input_values, map_features_to_columns

# A screening round evaluates at most `MAX_GROUPS` groups of columns, and keeps `N_TOP_COLUMNS`.
MAX_GROUPS, N_TOP_COLUMNS = 32, 4
# In screening, the weight of a column's global effect relative to its effect on the row.
GLOBAL_EFFECT_WEIGHT = 0.25
# Quantile intervals, each of which gives one reference value. They are narrower in the tails, where
# rare classes usually are.
QUANTILE_EDGES = np.array([0, 0.04, 0.16, 0.38, 0.62, 0.84, 0.96, 1])
BATCH_CELLS = 2_000_000
# Uncalibrated scores can be 0 or 1.
MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Explainer:
    """Reference rows depend only on `profile`, so a row's result is independent of its batch."""

    model: TunedModel
    schema: Schema
    profile: Profile

    def compute_top_contributions(
        self, x: np.ndarray, classes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's top columns and their contributions to its class, largest first.

        Both arrays are (n_rows, n_top_columns). A column is an index into the schema's inputs.
        """
        shape = len(x), min(N_TOP_COLUMNS, self._n_columns)
        columns, magnitudes = np.empty(shape, int), np.empty(shape)
        step = max(1, BATCH_CELLS // (MAX_GROUPS * x.shape[1]))
        for start in range(0, len(x), step):
            rows = slice(start, start + step)
            top_columns = self._screen_columns(x[rows], classes[rows])
            effects = self._compute_fold_effects(x[rows], classes[rows], top_columns[..., None])
            shares = np.diff(QUANTILE_EDGES)[self._intervals.take(top_columns, axis=0, mode="clip")]
            contributions = (effects * shares).sum(2)
            order = _argsort_descending(np.abs(contributions))
            columns[rows] = np.take_along_axis(top_columns, order, 1)
            magnitudes[rows] = np.take_along_axis(contributions, order, 1)
        return columns, magnitudes

    @property
    def _n_columns(self) -> int:
        """The input count. It is also the padding index of an incomplete group."""
        return len(self.schema.inputs)

    def _screen_columns(self, x: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Select candidate columns by group testing, in a logarithmic number of model calls."""
        candidates = np.tile(np.arange(self._n_columns), (len(x), 1))
        contrasts = self._build_contrasts(x, n_contrasts=max(1, MAX_GROUPS // self._n_columns))
        while candidates.shape[1] > N_TOP_COLUMNS:
            groups = _split_into_groups(candidates, padding_index=self._n_columns)
            magnitudes = np.abs(
                self._compute_effects(self._screening_model, x, classes, contrasts, groups)
            ).mean(2)
            magnitudes += GLOBAL_EFFECT_WEIGHT * self._global_effects[groups].sum(2)
            kept = _argsort_descending(magnitudes)[:, :N_TOP_COLUMNS, None]
            candidates = np.take_along_axis(groups, kept, 1).reshape(len(x), -1)
        return candidates

    @cached_property
    def _screening_model(self) -> TunedModel:
        """One fold of the component with the largest weight, which is sufficient for screening."""
        main_component = max(self.model.blends, key=lambda component: component.weight)
        return replace(self.model, blends=[replace(main_component, weight=1.0)]).select_fold(0)

    @cached_property
    def _fold_models(self) -> list[TunedModel]:
        """Cached, since a compiled model builds its graph at its first prediction."""
        fold_count = math.lcm(*(len(component.members) for component in self.model.blends))
        return [
            self.model.select_fold(fold) for fold in range(min(fold_count, len(QUANTILE_EDGES)))
        ]

    def _build_contrasts(self, x: np.ndarray, n_contrasts: int) -> np.ndarray:
        """Return rows that differ from each row of `x`. Typical rows would mask typical values."""
        pairs = zip(self.profile.columns, extract_input_values(self.schema, x), strict=True)
        ranks = np.array([histogram.compute_ranks(values) for histogram, values in pairs])
        # The shift is below 1, so that a value which 90% of the rows share stays unchanged.
        shifts = 0.9 * np.arange(1, n_contrasts + 1) / (n_contrasts + 1)
        return np.stack([self._build_rows((ranks + offset) % 1) for offset in shifts], axis=1)

    @cached_property
    def _global_effects(self) -> np.ndarray:
        """Each column's mean absolute effect on the reference rows, then 0 for the padding."""
        (x,) = self._references
        classes, contrasts = (
            TunedModel.predict_scores(self.model, x).argmax(1),  # too few rows to compile for
            self._build_contrasts(x, n_contrasts=1),
        )
        isolated = np.tile(np.arange(self._n_columns + 1), (len(x), 1))[..., None]
        batches = np.array_split(
            isolated, math.ceil(isolated.size * x.shape[1] / BATCH_CELLS), axis=1
        )
        effects = [
            self._compute_effects(self._screening_model, x, classes, contrasts, batch)
            for batch in batches
        ]
        return np.abs(np.concatenate(effects, axis=1)).mean((0, 2))

    @cached_property
    def _intervals(self) -> np.ndarray:
        """(n_columns, n_references): each reference row's quantile interval in each column."""
        in_order = np.tile(np.arange(len(QUANTILE_EDGES) - 1), (self._n_columns, 1))
        return np.random.default_rng(0).permuted(in_order, axis=1)

    @cached_property
    def _references(self) -> np.ndarray:
        """(1, n_references, n_features): synthetic rows, shared by all explained rows."""
        midpoints = (QUANTILE_EDGES[:-1] + QUANTILE_EDGES[1:]) / 2
        return self._build_rows(midpoints[self._intervals])[None]

    def _build_rows(self, ranks: np.ndarray) -> np.ndarray:
        """Build (n_rows, n_features) rows from (n_columns, n_rows) training quantile levels."""
        pairs = zip(self.profile.columns, ranks, strict=True)
        return self.schema.build_matrix(
            [histogram.compute_quantiles(levels) for histogram, levels in pairs]
        )

    def _compute_fold_effects(
        self, x: np.ndarray, classes: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Use one fold model per reference, so that one mean covers both at no extra cost."""
        references = np.split(self._references, self._references.shape[1], axis=1)
        effects = [
            self._compute_effects(model, x, classes, reference, groups)
            for model, reference in zip(cycle(self._fold_models), references)
        ]
        return np.concatenate(effects, axis=2)

    def _compute_effects(
        self,
        model: TunedModel,
        x: np.ndarray,
        classes: np.ndarray,
        references: np.ndarray,
        groups: np.ndarray,
    ) -> np.ndarray:
        """Return (n_rows, n_groups, n_references): each group's contribution to the log-odds.

        `groups` is (n_rows, n_groups, group_size). `references` is per row, or is broadcast.
        """
        in_group = np.zeros((*groups.shape[:2], self._n_columns + 1), bool)
        np.put_along_axis(in_group, groups, True, 2)
        # The axes are the row, the group, the reference and the feature.
        swapped = in_group[:, :, None, map_features_to_columns(self.schema)]
        row, reference = x[:, None, None], references[:, None]
        removed = _predict_log_odds(model, np.where(swapped, reference, row), classes)
        isolated = _predict_log_odds(model, np.where(swapped, row, reference), classes)
        necessity = _predict_log_odds(model, row, classes) - removed
        sufficiency = isolated - _predict_log_odds(model, reference, classes)
        return (necessity + sufficiency) / 2


def _predict_log_odds(model: TunedModel, variants: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the log-odds of `classes` for (n_rows, n_groups, n_references, n_features) rows."""
    scores = model.predict_scores(variants.reshape(-1, variants.shape[-1]))
    probabilities = model.decision.calibrate(scores).reshape(*variants.shape[:3], -1)
    class_probability = np.take_along_axis(probabilities, classes[:, None, None, None], 3)[..., 0]
    class_probability = class_probability.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return np.log(class_probability / (1 - class_probability))


def _split_into_groups(candidates: np.ndarray, padding_index: int) -> np.ndarray:
    """Reshape (n_rows, n_candidates) to (n_rows, n_groups, group_size), with padding."""
    group_size = math.ceil(candidates.shape[1] / MAX_GROUPS)
    n_padding = -candidates.shape[1] % group_size
    padded = np.pad(candidates, ((0, 0), (0, n_padding)), constant_values=padding_index)
    return padded.reshape(len(candidates), -1, group_size)


def _argsort_descending(magnitudes: np.ndarray) -> np.ndarray:
    return np.argsort(-magnitudes, axis=1, kind="stable")
