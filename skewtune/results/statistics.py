"""Rank tests (Demšar 2006) and intervals. SciPy is imported lazily, since that is slow."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

ALPHA = 0.05
# Means of the same scores, summed in another order, must still tie.
DECIMALS = 10


def compute_ranks(values: np.ndarray) -> np.ndarray:
    """Along the last axis. The highest value has rank 1, NaN comes last, and ties are averaged."""
    from scipy.stats import rankdata

    return rankdata(np.where(np.isnan(values), np.inf, -values.round(DECIMALS)), axis=-1)


def compute_wilson_interval(success_count: float, total: float) -> list[float] | None:
    """The 95% interval of a share. SciPy's takes only whole counts, and weighted ones are not."""
    if not total:
        return None
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    centre = (success_count + z**2 / 2) / (total + z**2)
    half_width = (
        z
        * math.sqrt(success_count * max(0, total - success_count) / total + z**2 / 4)
        / (total + z**2)
    )
    return [max(0.0, float(centre - half_width)), min(1.0, float(centre + half_width))]


@dataclass(frozen=True)
class FriedmanTest:
    chi2: float
    f: float  # Iman and Davenport's
    p: float

    @classmethod
    def from_scores(cls, mean_ranks: np.ndarray, n_units: int) -> "FriedmanTest":
        """Without a correction for ties, as the papers compute it."""
        from scipy.special import fdtrc

        k, n = len(mean_ranks), n_units
        chi2 = float(12 * n / (k * (k + 1)) * np.sum((mean_ranks - (k + 1) / 2) ** 2))
        if math.isclose(chi2, n * (k - 1)):  # every unit gives the same order, and F divides by 0
            return cls(chi2, math.inf, math.exp(-(n - 1) * math.lgamma(k + 1)))
        f = (n - 1) * chi2 / (n * (k - 1) - chi2)
        return cls(chi2, f, float(fdtrc(k - 1, (k - 1) * (n - 1), f)))


@cache
def compute_critical_difference(n_methods: int, n_units: int) -> float:
    """Nemenyi's: two mean ranks differ if they are further apart than this."""
    from scipy.stats import studentized_range

    q = studentized_range.ppf(1 - ALPHA, n_methods, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_methods * (n_methods + 1) / (6 * n_units)))


def run_wilcoxon_test(differences: np.ndarray) -> float:
    """The two-sided p of the signed-rank test. Zeros and NaN are dropped.

    It is exact even with ties, where SciPy's tries every permutation or approximates.
    """
    nonzero = differences[np.abs(differences).round(DECIMALS) > 0]
    doubled = (2 * compute_ranks(-np.abs(nonzero))).astype(int)  # whole numbers, whatever the ties
    smaller = min(doubled[nonzero > 0].sum(), doubled[nonzero < 0].sum())
    probabilities = np.append(1.0, np.zeros(smaller))  # of each rank sum up to `smaller`
    for rank in doubled:
        probabilities[rank:] += probabilities[:-rank].copy()
        probabilities /= 2
    return min(1.0, 2 * float(probabilities.sum()))


def apply_holm_correction(p: np.ndarray) -> np.ndarray:
    """Adjust p-values to control the family-wise error rate."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def count_required_units(n_methods: int) -> int:
    """The fewest units on which Wilcoxon with Holm's correction can reject for any pair."""
    return math.floor(math.log2(2 * math.comb(n_methods, 2) / ALPHA)) + 1
