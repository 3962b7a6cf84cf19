"""Searchers over all datasets: normalised regret, mean rank and speed-up over random search."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median_high
from typing import Literal

import numpy as np

from skewtune.results import statistics
from skewtune.results.efficiency import SearchHistory
from skewtune.results.methods import get_split_key
from skewtune.results.permutation import compute_band_half_width
from skewtune.results.power import PowerAnalysis, compute_t_effect_size
from skewtune.results.speed_up import RegretCurves, SpeedUp, estimate_speed_up
from skewtune.results.units import (
    Unit,
    choose_rank_unit,
    choose_regret_unit,
    group_indices,
    has_shared_folds,
)
from skewtune.storage.records import SelectionKey
from skewtune.storage.spec import StudySpec

Measure = Literal["regret", "rank"]
Rows = Literal["validation", "held out"]
Axis = Literal["trials", "seconds"]

MAX_TRIAL_POINTS, SECONDS_POINT_COUNT = 300, 50


@dataclass(frozen=True, eq=False)
class Band:
    """The searchers' means over units. Two searchers differ where their bands do not overlap."""

    values: np.ndarray  # (unit_count, searcher_count, point_count)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.values.mean(0)

    @cached_property
    def half_width(self) -> np.ndarray | None:
        return compute_band_half_width(self.values)


@dataclass(frozen=True)
class SearcherSummary:
    """One searcher at the end of its searches. The field names are keys of `summary.json`."""

    regret: float
    mean_rank: float
    held_out_regret: float | None
    held_out_mean_rank: float | None
    speed_up: float | None
    speed_up_interval: list[float] | None
    detectable_speed_up: float | None
    seconds: float


@dataclass(frozen=True, eq=False)
class SearcherRanking:
    """Uses only the splits on which every searcher succeeded, so all comparisons are paired."""

    searchers: list[str]
    # A group for each dataset, model, seed and fold, with a history for each searcher.
    groups: list[list[SearchHistory]]
    spec: StudySpec

    @classmethod
    def from_histories(
        cls, histories: Iterable[SearchHistory], spec: StudySpec
    ) -> "SearcherRanking | None":
        by_split: dict[SelectionKey, dict[str, SearchHistory]] = defaultdict(dict)
        for history in histories:
            if history.ended and not history.has_failed:
                by_split[history.split][history.key.searcher] = history
        present = {searcher for by_searcher in by_split.values() for searcher in by_searcher}
        searchers = [searcher.title for searcher in spec.searchers if searcher.title in present]
        groups = [
            [by_searcher[searcher] for searcher in searchers]
            for by_searcher in by_split.values()
            if len(by_searcher) == len(searchers)
        ]
        return cls(searchers, groups, spec) if len(searchers) > 1 and groups else None

    def get_unit(self, measure: Measure) -> Unit:
        choose_unit = choose_rank_unit if measure == "rank" else choose_regret_unit
        return choose_unit(len({key.dataset for key in self._keys}), self.spec)

    def count_units(self, measure: Measure) -> int:
        return len(self.get_unit(measure).group_keys(self._keys))

    @cached_property
    def has_held_out(self) -> bool:
        return not any(
            history.key.on_test or math.isnan(history.test) for history in self._histories
        )

    @cached_property
    def has_held_out_curves(self) -> bool:
        return self.has_held_out and all(len(history.held_out) for history in self._histories)

    def get_axis_values(self, axis: Axis) -> np.ndarray:
        if axis == "trials":
            evenly_spaced = np.linspace(1, max(self._budgets), MAX_TRIAL_POINTS).round().astype(int)
            return np.union1d(evenly_spaced, self._budgets)
        first = float(np.median([history.seconds[0] for history in self._histories]))
        last = max(history.seconds[-1] for history in self._histories)
        return np.geomspace(max(first, 1e-6), max(last, 2e-6), SECONDS_POINT_COUNT)

    def compute_band(self, axis: Axis, measure: Measure, rows: Rows) -> Band:
        """A point for each of `get_axis_values(axis)`. A finished search keeps its last score."""
        if (key := (axis, measure, rows)) not in self._band_cache:
            scores = self._get_scores(axis, rows)
            self._band_cache[key] = Band(self._average_by_unit(scores, measure, rows))
        return self._band_cache[key]

    def compute_final_band(self, measure: Measure, rows: Rows) -> Band:
        """A band with one point: the end of the searches."""
        return Band(self._average_by_unit(self._get_final_scores(rows), measure, rows))

    @cached_property
    def random(self) -> str | None:
        """The title of the random searcher, which is the reference of the speed-ups."""
        titles = [searcher.title for searcher in self.spec.searchers if searcher.name == "random"]
        return next((title for title in titles if title in self.searchers), None)

    @cached_property
    def speed_ups(self) -> dict[str, SpeedUp]:
        """Over `random`, by searcher. The intervals hold simultaneously."""
        if self.random is None:
            return {}
        reference = self._regret_curves[self.random]
        return {
            searcher: estimate_speed_up(curves, reference, self._speed_up_alpha)
            for searcher, curves in self._regret_curves.items()
            if searcher != self.random
        }

    def analyze_power(self, searcher: str) -> PowerAnalysis:
        """The power of the test of a speed-up of 1: regret against `random` at equal budgets."""
        pair = [self.searchers.index(name) for name in (str(self.random), searcher)]
        point = self.get_axis_values("trials").searchsorted(
            min(self._budgets[index] for index in pair)
        )
        differences = np.subtract(*self._relative_regrets[:, pair, point].T).tolist()
        return PowerAnalysis(
            dict(zip(self._keys, differences, strict=True)),
            self.get_unit("regret"),
            has_shared_folds(self.spec),
            partial(compute_t_effect_size, alpha=self._speed_up_alpha),
        )

    def find_detectable_speed_up(self, searcher: str) -> float | None:
        """None without a test, or if no speed-up would lower the regret by a detectable amount."""
        if self.random is None or self.speed_ups[searcher].interval is None:
            return None
        difference = self.analyze_power(searcher).detectable_difference
        return difference and self._regret_curves[self.random].find_detectable_ratio(difference)

    @cached_property
    def target_searcher(self) -> str:
        """The searcher whose final mean regret is the target: `random`, or else the median."""
        final_regrets = [
            (curves.final_regret, name) for name, curves in self._regret_curves.items()
        ]
        return self.random or median_high(final_regrets)[1]

    def compute_cost_to_target(self, searcher: str, axis: Axis) -> float:
        """Infinite if its mean regret does not reach the target."""
        target = self._regret_curves[self.target_searcher].final_regret
        trial_count = self._regret_curves[searcher].find_trial_count(target)
        if axis == "trials" or math.isinf(trial_count):
            return trial_count
        curves = [histories[self.searchers.index(searcher)].curve for histories in self.groups]
        return float(
            np.mean([np.interp(trial_count, curve.trials, curve.seconds) for curve in curves])
        )

    def summarize(self, held_out_ranks: Mapping[str, float]) -> dict[str, SearcherSummary]:
        """By searcher. `held_out_ranks`, from the rank tests, replace those among searchers."""
        regrets = self._get_final_means("regret", "validation")
        ranks = self._get_final_means("rank", "validation")
        test_regrets, test_ranks = {}, {}
        if self.has_held_out:
            test_regrets = self._get_final_means("regret", "held out")
            test_ranks = self._get_final_means("rank", "held out") | dict(held_out_ranks)
        summaries = {}
        for index, searcher in enumerate(self.searchers):
            speed_up = self.speed_ups.get(searcher)
            summaries[searcher] = SearcherSummary(
                regret=regrets[searcher],
                mean_rank=ranks[searcher],
                held_out_regret=test_regrets.get(searcher),
                held_out_mean_rank=test_ranks.get(searcher),
                speed_up=speed_up.ratio if speed_up else None,
                speed_up_interval=speed_up.interval if speed_up else None,
                detectable_speed_up=self.find_detectable_speed_up(searcher) if speed_up else None,
                seconds=float(np.mean([histories[index].seconds[-1] for histories in self.groups])),
            )
        return summaries

    def _get_final_means(self, measure: Measure, rows: Rows) -> dict[str, float]:
        means = self.compute_final_band(measure, rows).mean[:, 0].tolist()
        return dict(zip(self.searchers, means, strict=True))

    @property
    def _speed_up_alpha(self) -> float:
        """Bonferroni's correction, with one share for each speed-up and one left unused.

        The unused share offsets the held-out test, which the same headline reports.
        """
        return statistics.ALPHA / len(self.searchers)

    @cached_property
    def _histories(self) -> list[SearchHistory]:
        return [history for histories in self.groups for history in histories]

    @cached_property
    def _keys(self) -> list[SelectionKey]:
        return [histories[0].key for histories in self.groups]

    @cached_property
    def _budgets(self) -> list[int]:
        """Each searcher's largest number of trials."""
        by_searcher = zip(*self.groups, strict=True)
        return [max(len(history.curve.best) for history in histories) for histories in by_searcher]

    @cached_property
    def _relative_regrets(self) -> np.ndarray:
        """Validation regrets over their unit's mean, of all searchers, late in the searches.

        Late regrets differ between datasets by orders of magnitude, so that a few datasets would
        decide a plain mean. The divisor does not depend on which searcher is which.
        """
        regrets = self._compute_regrets(self._get_scores("trials", "validation"), "validation")
        is_late = 2 * self.get_axis_values("trials") >= min(self._budgets)
        for indices in self.get_unit("regret").group_keys(self._keys):
            values = regrets[indices]
            regrets[indices] /= values[..., is_late].mean() or values.mean() or 1.0
        return regrets

    @cached_property
    def _regret_curves(self) -> dict[str, RegretCurves]:
        counts, groups = (
            self.get_axis_values("trials"),
            self.get_unit("regret").group_keys(self._keys),
        )
        regrets = np.array([self._relative_regrets[indices].mean(0) for indices in groups])
        return {
            searcher: RegretCurves(counts[counts <= budget], regrets[:, index, counts <= budget])
            for index, (searcher, budget) in enumerate(
                zip(self.searchers, self._budgets, strict=True)
            )
        }

    @cached_property
    def _band_cache(self) -> dict[tuple[Axis, Measure, Rows], Band]:
        return {}

    @cached_property
    def _score_cache(self) -> dict[tuple[Axis, Rows], np.ndarray]:
        return {}

    def _get_scores(self, axis: Axis, rows: Rows) -> np.ndarray:
        """(group_count, searcher_count, point_count), with NaN until a trial has scored."""
        if (axis, rows) not in self._score_cache:
            positions, scores = self.get_axis_values(axis), []
            for history in self._histories:
                curve = history.curve.best if rows == "validation" else history.held_out
                done_counts = (
                    positions
                    if axis == "trials"
                    else history.seconds.searchsorted(positions, "right")
                )
                scores.append(np.append(np.nan, curve)[np.minimum(done_counts, len(curve))])
            shape = len(self.groups), len(self.searchers), -1
            self._score_cache[axis, rows] = np.reshape(scores, shape)
        return self._score_cache[axis, rows]

    def _get_final_scores(self, rows: Rows) -> np.ndarray:
        scores = [
            history.curve.best[-1] if rows == "validation" else history.test
            for history in self._histories
        ]
        return np.reshape(scores, (len(self.groups), -1, 1))

    def _average_by_unit(self, scores: np.ndarray, measure: Measure, rows: Rows) -> np.ndarray:
        """Ranks are of each unit's mean scores, as in the rank tests."""
        groups = self.get_unit(measure).group_keys(self._keys)
        if measure == "regret":
            values = self._compute_regrets(scores, rows)
        else:
            values = np.where(np.isnan(scores), self._bounds[rows][0, :, None, None], scores)
        means = np.array([values[indices].mean(0) for indices in groups])
        return means if measure == "regret" else statistics.compute_ranks(means.mT).mT

    def _compute_regrets(self, scores: np.ndarray, rows: Rows) -> np.ndarray:
        worst, best, span = self._bounds[rows][:, :, None, None]
        return (best - np.where(np.isnan(scores), worst, scores)) / span

    @cached_property
    def _bounds(self) -> dict[Rows, np.ndarray]:
        bounds: dict[Rows, np.ndarray] = {
            "validation": self._compute_bounds([history.scores for history in self._histories])
        }
        if self.has_held_out:
            tests = [np.append(history.held_out, history.test) for history in self._histories]
            bounds["held out"] = self._compute_bounds(tests)
        return bounds

    def _compute_bounds(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """(3, group_count): each split's worst and best score, and its dataset's mean span.

        A split's own span would scale a tiny difference up to 1 where all scores are similar.
        """
        shape = len(self.groups), len(self.searchers)
        worst = np.reshape([np.nanmin(history_scores) for history_scores in scores], shape).min(1)
        best = np.reshape([np.nanmax(history_scores) for history_scores in scores], shape).max(1)
        for indices in group_indices(
            [(*key[:2], get_split_key(key, self.spec)) for key in self._keys]
        ):
            worst[indices], best[indices] = worst[indices].min(), best[indices].max()
        span = best - worst
        for indices in group_indices([(key.dataset, key.model) for key in self._keys]):
            span[indices] = span[indices].mean() or 1.0  # with no span there is no regret either
        return np.array([worst, best, span])
