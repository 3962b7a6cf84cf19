"""Rank tests between methods: Friedman, Nemenyi, and Wilcoxon with Holm's correction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from statistics import NormalDist

import numpy as np

from skewtune.metrics import is_minimized
from skewtune.results import statistics
from skewtune.results.permutation import compute_friedman_tail
from skewtune.results.power import POWER, compute_t_effect_size
from skewtune.results.statistics import ALPHA, FriedmanTest

# Of Wilcoxon's test relative to the t-test, for normal differences.
WILCOXON_EFFICIENCY = 3 / math.pi


@dataclass(frozen=True, eq=False)
class Comparison:
    """Methods sorted by mean rank. A method without a value on a unit ranks last there."""

    names: list[str]
    values: np.ndarray  # (n_units, n_methods), negated if need be so that higher is better
    unit: str  # the name of a `Unit`
    sign: int  # -1 if they were negated
    weights: np.ndarray  # (n_units,), in `means` only

    @classmethod
    def from_scores(
        cls,
        names: Sequence[str],
        values: Sequence[Sequence[float]],
        unit: str,
        metric: str = "",
        weights: Sequence[float] | None = None,
    ) -> "Comparison | None":
        """Drop methods and units that have no value. None if fewer than two methods remain."""
        sign = -1 if is_minimized(metric) else 1
        matrix = sign * np.array(values, dtype=float).reshape(-1, len(names))
        has_value = ~np.isnan(matrix)
        method_indices = np.flatnonzero(has_value.any(0))
        if len(method_indices) < 2:
            return None
        matrix = matrix[has_value.any(1)][:, method_indices]
        means, mean_ranks = np.nanmean(matrix, 0), statistics.compute_ranks(matrix).mean(0)
        order = np.lexsort([-means, mean_ranks])
        kept_weights = (
            np.ones(len(matrix)) if weights is None else np.array(weights)[has_value.any(1)]
        )
        ordered_names = [names[index] for index in method_indices[order]]
        return cls(ordered_names, matrix[:, order], unit, sign, kept_weights)

    @property
    def n_units(self) -> int:
        return len(self.values)

    @cached_property
    def means(self) -> np.ndarray:
        totals = self.weights @ np.nan_to_num(self.values)
        return self.sign * totals / (self.weights @ ~np.isnan(self.values))

    @cached_property
    def mean_ranks(self) -> np.ndarray:
        return statistics.compute_ranks(self.values).mean(0)

    @cached_property
    def friedman(self) -> FriedmanTest | None:
        """Its p is the larger of the F approximation's and a permutation test's.

        With few units the approximation rejects up to 19% of true null hypotheses at 0.05.
        """
        if len(self.names) < 3 or self.n_units < 2:
            return None
        test = FriedmanTest.from_scores(self.mean_ranks, self.n_units)
        return replace(
            test, p=max(test.p, compute_friedman_tail(statistics.compute_ranks(self.values)))
        )

    @property
    def critical_difference(self) -> float:
        return statistics.compute_critical_difference(len(self.names), self.n_units)

    @cached_property
    def pairs(self) -> dict[tuple[int, int], float]:
        """Wilcoxon's p for each pair, with Holm's correction.

        The leader is known only afterwards, so even its pairs are corrected for all of them.
        """
        pairs = list(combinations(range(len(self.names)), 2))
        p_values = [
            statistics.run_wilcoxon_test(self.values[:, a] - self.values[:, b]) for a, b in pairs
        ]
        corrected = statistics.apply_holm_correction(np.array(p_values))
        return dict(zip(pairs, corrected.tolist(), strict=True))

    @property
    def wilcoxon_unit_count(self) -> int:
        return statistics.count_required_units(len(self.names))

    @property
    def test(self) -> str | None:
        """The deciding test. It depends on the shape of `values`, never on the values."""
        if self.n_units >= self.wilcoxon_unit_count:
            return "Wilcoxon with Holm" if self.friedman else "Wilcoxon"
        return "Nemenyi" if self.n_units >= self.minimum_unit_count else None

    @property
    def minimum_unit_count(self) -> int:
        """The fewest units on which either test can reject."""
        method_count = len(self.names)
        for unit_count in range(2, self.wilcoxon_unit_count) if method_count > 2 else ():
            if statistics.compute_critical_difference(method_count, unit_count) < method_count - 1:
                return unit_count
        return self.wilcoxon_unit_count

    def compute_effect_size(self, unit_count: int) -> float:
        """The difference, in its standard deviations, that Wilcoxon with Holm detects in a pair."""
        if unit_count < self.wilcoxon_unit_count:
            return math.inf
        alpha = ALPHA / math.comb(len(self.names), 2)
        effect_size = compute_t_effect_size(unit_count, alpha) / math.sqrt(WILCOXON_EFFICIENCY)
        if unit_count > self.wilcoxon_unit_count:
            return effect_size
        # At the minimum count, the test rejects only if every difference has the same sign.
        return max(effect_size, NormalDist().inv_cdf(POWER ** (1 / unit_count)))

    @cached_property
    def tied_with_leader(self) -> list[str]:
        """The methods that are not significantly worse than the first."""
        return [
            self.names[i] for i in range(1, len(self.names)) if not self._is_worse_than_leader(i)
        ]

    def _is_worse_than_leader(self, index: int) -> bool:
        if not self.test or (self.friedman and self.friedman.p >= ALPHA):
            return False
        if self.test == "Nemenyi":
            return bool(self.mean_ranks[index] - self.mean_ranks[0] > self.critical_difference)
        # A method that wins wherever it runs may rank low for the units that it cannot run on.
        best, other = self.values[:, 0], self.values[:, index]
        leads = (best > other).sum() > (best < other).sum()
        return bool(self.pairs[0, index] < ALPHA and leads)
