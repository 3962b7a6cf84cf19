"""Racing: drops a trial that loses on its first inner folds."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from skewtune.errors import InputError
from skewtune.schedulers.base import Scheduler
from skewtune.storage.records import Report


class Racing(Scheduler):
    """After 1, 2, 4 and so on folds, keeps the best `share` of the trials that got that far.

    Trials are compared on the same folds, so an easy or a hard fold favours none of them.
    """

    adds_stages = False

    def __init__(self, share: float = 0.5) -> None:
        if not 0 < share <= 1:
            raise InputError(f"racing's share must be above 0 and at most 1; got {share!r}")
        self._share = share
        self._sorted_scores: dict[int, list[float]] = defaultdict(list)  # by fold count

    def list_partial_fold_counts(self, fold_count: int) -> list[int]:
        return [2**power for power in range((fold_count - 1).bit_length())]

    def record_trial(self, number: int, reports: Sequence[Report]) -> None:
        for report in reports:
            if report.share == 1:
                insort(self._sorted_scores[len(report.fold_scores)], report.score)

    def select_survivors(self, reports: Mapping[int, Report]) -> Collection[int]:
        for number, report in reports.items():
            self.record_trial(number, [report])
        return [number for number, report in reports.items() if self._is_leading(report)]

    def _is_leading(self, report: Report) -> bool:
        if report.share < 1:
            return True
        scores = self._sorted_scores[len(report.fold_scores)]
        better_count = len(scores) - bisect_right(scores, report.score)
        return better_count < self._share * len(scores)
