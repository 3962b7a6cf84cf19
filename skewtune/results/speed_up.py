"""How many times fewer trials a searcher needs than a reference searcher, with an interval."""

import math
from dataclasses import dataclass

import numpy as np

# With two units, the t-test rejects whenever discrete scores give two equal differences.
MIN_UNIT_COUNT = 3
RATIOS_PER_DOUBLING = 128
TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class RegretCurves:
    """One searcher's regret after each of `trial_counts`, which end at its own budget."""

    trial_counts: np.ndarray
    regrets: np.ndarray  # (unit_count, len(trial_counts)), non-increasing in each row

    @property
    def budget(self) -> int:
        return int(self.trial_counts[-1])

    @property
    def final_regret(self) -> float:
        return float(self.regrets[:, -1].mean())

    def interpolate(self, trial_counts: np.ndarray) -> np.ndarray:
        return np.array([np.interp(trial_counts, self.trial_counts, row) for row in self.regrets])

    def find_trial_count(self, regret: float) -> float:
        """Where the mean curve first reaches `regret`, interpolated. Infinite if it does not."""
        mean = self.regrets.mean(0)
        if mean[-1] > regret + TOLERANCE:
            return math.inf
        index = int(np.argmax(mean <= regret + TOLERANCE))
        segment = [index, max(index - 1, 0)]
        return float(np.interp(regret, mean[segment], self.trial_counts[segment]))

    def find_detectable_ratio(self, null_margin: float) -> float | None:
        """The smallest speed-up over this searcher that is detected, up to `budget`.

        `null_margin` is the detectable difference in regret between two equal searchers. The
        regret is extrapolated with the power law of the budget's second half, and its standard
        deviation falls in proportion. The detectable share q of the final regret then solves
        1 - q = m * sqrt((1 + q**2) / 2), where m is `null_margin` over the final regret.
        """
        halfway_regret = self.interpolate(np.array([self.budget / 2])).mean()
        if not null_margin / math.sqrt(2) < self.final_regret < halfway_regret:
            return None
        coefficient = 1 - (null_margin / self.final_regret) ** 2 / 2
        share = coefficient / (1 + math.sqrt(1 - coefficient**2))
        doubling_count = -math.log2(share) / math.log2(halfway_regret / self.final_regret)
        return 2**doubling_count if doubling_count <= math.log2(self.budget) else None


@dataclass(frozen=True)
class SpeedUp:
    ratio: float
    interval: list[float] | None  # None with fewer than `MIN_UNIT_COUNT` units

    @property
    def is_faster(self) -> bool:
        """Whether the whole interval is above 1."""
        return self.interval is not None and self.interval[0] > 1


def estimate_speed_up(searcher: RegretCurves, reference: RegretCurves, alpha: float) -> SpeedUp:
    """The ratio of their trial counts at the lowest mean regret that both reach.

    The interval inverts a test, as Fieller's does for a ratio of means. It holds each ratio at
    which a paired t-test at level `alpha` finds no difference between the searcher's regret and
    that of the reference after so many times as many trials. A bootstrap of the ratio itself is
    too narrow, since the ratio jumps wherever a mean curve is level.
    """
    from scipy.special import stdtrit

    shared_regret = max(searcher.final_regret, reference.final_regret)
    estimate = reference.find_trial_count(shared_regret) / searcher.find_trial_count(shared_regret)
    if (unit_count := len(searcher.regrets)) < MIN_UNIT_COUNT:
        return SpeedUp(estimate, None)
    ratios = _list_ratios(1 / searcher.budget, reference.budget)
    trial_counts = np.minimum(searcher.budget, reference.budget / ratios)
    differences = reference.interpolate(ratios * trial_counts) - searcher.interpolate(trial_counts)
    standard_errors = differences.std(0, ddof=1) / math.sqrt(unit_count)
    margins = stdtrit(unit_count - 1, 1 - alpha / 2) * standard_errors
    is_accepted = np.abs(differences.mean(0)) <= margins + TOLERANCE
    # The expected difference falls as the ratio rises, so a rejection also excludes the ratios
    # beyond it, where the early trials' variance leaves the test no power. Only the test at 1
    # itself can exclude 1.
    anchors = [estimate, 1.0] if is_accepted[ratios == 1].all() else [estimate]
    rejected = ratios[~is_accepted]
    below = rejected[rejected <= min(anchors)].max(initial=0)
    above = rejected[rejected >= max(anchors)].min(initial=math.inf)
    accepted = [*anchors, *ratios[is_accepted & (below < ratios) & (ratios < above)].tolist()]
    return SpeedUp(estimate, [min(accepted), max(accepted)])


def _list_ratios(lowest: float, highest: float) -> np.ndarray:
    """A geometric grid that includes exactly 1."""
    first, last = (RATIOS_PER_DOUBLING * math.log2(bound) for bound in (lowest, highest))
    exponents = np.arange(math.floor(first), math.ceil(last) + 1) / RATIOS_PER_DOUBLING
    return np.clip(2**exponents, lowest, highest)
