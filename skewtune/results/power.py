"""The smallest difference that a paired test can detect, and the sample size for a smaller one."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev, variance

from skewtune.results.units import Unit
from skewtune.storage.records import SelectionKey

POWER = 0.8
# Larger sample sizes are not reported.
MAX_SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class SampleSize:
    """What detects the observed difference with `POWER`. None is over `MAX_SAMPLE_SIZE`."""

    seed_count: int | None  # with the same datasets and recorded folds
    unit_count: int | None  # with as many seeds in each unit as now


@dataclass(frozen=True, eq=False)
class PowerAnalysis:
    """Of the differences between two methods on the splits that both have."""

    differences: Mapping[SelectionKey, float]
    unit: Unit
    has_shared_folds: bool
    # From a number of units to the detectable difference, in standard deviations of one unit.
    get_effect_size: Callable[[int], float]

    @cached_property
    def detectable_difference(self) -> float | None:
        """None if the test cannot reject with so few units, or their variance is 0."""
        if len(self._unit_means) < 2 or stdev(self._unit_means) < 1e-12:
            return None
        difference = self.get_effect_size(len(self._unit_means)) * stdev(self._unit_means)
        return difference if math.isfinite(difference) else None

    @property
    def observed_difference(self) -> float:
        return abs(fmean(self._unit_means))

    @property
    def has_replicate_seeds(self) -> bool:
        """Whether the variance between seeds can be estimated."""
        return any(len(means) > 1 for means in self._seed_means)

    def estimate_sample_size(self) -> SampleSize:
        """Requires a `detectable_difference`. Both counts exceed the current ones."""
        unit_count, spread = len(self._unit_means), stdev(self._unit_means)
        seed_count = len({key.seed for key in self.differences})
        required_units = _find_first(
            lambda count: self.get_effect_size(count) * spread <= self.observed_difference,
            unit_count + 1,
        )
        if "seed" in self.unit.key_fields:
            required_seeds = required_units and math.ceil(required_units * seed_count / unit_count)
            return SampleSize(required_seeds, required_units)
        # Further seeds reduce only their own component of the variance between units.
        seed_variance = min(self._estimate_seed_variance(), spread**2)
        allowed_variance = (self.observed_difference / self.get_effect_size(unit_count)) ** 2
        required_seeds = _find_first(
            lambda count: spread**2 - seed_variance * (1 - seed_count / count) <= allowed_variance,
            seed_count + 1,
        )
        return SampleSize(required_seeds, required_units)

    @cached_property
    def _unit_means(self) -> list[float]:
        values = list(self.differences.values())
        groups = self.unit.group_keys(self.differences)
        return [fmean(values[index] for index in indices) for indices in groups]

    @cached_property
    def _seed_means(self) -> list[list[float]]:
        """For each dataset, or each of its recorded folds: every seed's mean difference."""
        strata: dict[Hashable, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for key, difference in self.differences.items():
            stratum = key.dataset, key.fold if self.has_shared_folds else None
            strata[stratum][key.seed].append(difference)
        return [list(map(fmean, by_seed.values())) for by_seed in strata.values()]

    def _estimate_seed_variance(self) -> float:
        """The variance that seeds add to a unit's mean, or 0 without `has_replicate_seeds`."""
        variances = [variance(means) for means in self._seed_means if len(means) > 1]
        seeds_per_unit = sum(map(len, self._seed_means)) / len(self._unit_means)
        return fmean(variances) / seeds_per_unit if variances else 0.0


def compute_t_effect_size(unit_count: int, alpha: float) -> float:
    """The mean over the standard deviation that a two-sided t-test detects with `POWER`."""
    from scipy.special import nctdtrinc, stdtrit

    critical_value = stdtrit(unit_count - 1, 1 - alpha / 2)
    return float(nctdtrinc(unit_count - 1, 1 - POWER, critical_value)) / math.sqrt(unit_count)


def _find_first(is_sufficient: Callable[[int], bool], start: int) -> int | None:
    """Counts from 100 are multiples of 10, since they are rough estimates."""
    counts = (n for n in range(start, MAX_SAMPLE_SIZE + 1) if n < 100 or n % 10 == 0)
    return next(filter(is_sufficient, counts), None)
