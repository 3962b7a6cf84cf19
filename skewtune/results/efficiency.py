"""Search histories, and each searcher's mean scores and costs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from skewtune.metrics import apply_sign
from skewtune.results.curves import Curve, average_curves
from skewtune.results.methods import Method, SelectionRecord
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import SelectionKey


@dataclass(frozen=True)
class SearchHistory:
    """One selection's trials, of all its families. Higher is better, so a loss is negated."""

    key: SelectionKey
    scores: np.ndarray
    curve: Curve
    thinking_seconds: float
    in_flight: int
    test: float  # the chosen model's test score; NaN until the selection has ended
    held_out: np.ndarray  # in a replay, the best config's test score after each trial
    ended: bool
    has_failed: bool  # its result is an error, whatever its earlier trials scored

    @property
    def split(self) -> SelectionKey:
        """The key that the other searchers' histories on the same split share."""
        return self.key._replace(searcher="")

    @cached_property
    def seconds(self) -> np.ndarray:
        """Cumulative, with the searcher's overhead divided evenly among the trials."""
        trials = self.curve.trials
        return self.curve.seconds + self.thinking_seconds * trials / len(trials)


def load_search_histories(
    method: Method, database: StudyDatabase, metric: str
) -> list[SearchHistory]:
    """Histories with a score. The final search has more rows, so it is used only if it is alone."""
    histories = [
        _load_history(entry, database, metric) for entry in method.tested or method.selections
    ]
    return [history for history in histories if len(history.scores)]


def _load_history(entry: SelectionRecord, database: StudyDatabase, metric: str) -> SearchHistory:
    searches, result = database.get_searches(entry.id), entry.result
    trials = [trial for search, *_ in searches for trial in database.get_trials(search)]
    trials.sort(key=lambda trial: trial.number)  # interleaves the families
    states = [state for *_, state in searches if state]
    tests = [fold.get(metric) for fold in result.test] if result else []
    _, _, plan, _ = searches[0]
    return SearchHistory(
        entry.key,
        scores=np.array([trial.score for trial in trials if trial.score is not None]),
        curve=Curve.from_trials(trials),
        thinking_seconds=sum(state.thinking_seconds for state in states),
        in_flight=plan["in_flight"],
        test=_compute_mean([apply_sign(metric, score) for score in tests if score is not None]),
        held_out=np.array(result.held_out_curve if result else [], dtype=float),
        ended=result is not None and len(states) == len(searches),
        has_failed=result is not None and result.status != "ok",
    )


@dataclass(frozen=True)
class Efficiency:
    """One searcher's histories."""

    searcher: str
    histories: list[SearchHistory]

    def get_mean_cost(self, axis: str) -> float:
        return fmean(getattr(history.curve, axis)[-1] for history in self.histories)

    @property
    def best(self) -> float:
        return self._average_over_datasets([history.curve.best[-1] for history in self.histories])

    @property
    def test(self) -> float:
        return self._average_over_datasets([history.test for history in self.histories])

    @property
    def thinking_seconds(self) -> float:
        return fmean(history.thinking_seconds for history in self.histories)

    def compute_mean_curve(self, axis: str) -> tuple[np.ndarray, np.ndarray]:
        """Positions on `axis`, and the mean best score at each."""
        positions, values = average_curves([history.curve for history in self.histories], axis)
        return positions, values.mean(0)

    def _average_over_datasets(self, scores: Sequence[float]) -> float:
        """Each dataset has equal weight, as in the rank table. NaN is ignored."""
        by_dataset: dict[str, list[float]] = defaultdict(list)
        for history, score in zip(self.histories, scores, strict=True):
            if not math.isnan(score):
                by_dataset[history.key.dataset].append(score)
        return _compute_mean([fmean(values) for values in by_dataset.values()])


def compute_efficiencies(histories: Iterable[SearchHistory]) -> list[Efficiency]:
    by_searcher: dict[str, list[SearchHistory]] = defaultdict(list)
    for history in histories:
        by_searcher[history.key.searcher].append(history)
    return [Efficiency(searcher, group) for searcher, group in by_searcher.items()]


def _compute_mean(values: Sequence[float]) -> float:
    return fmean(values) if values else math.nan
