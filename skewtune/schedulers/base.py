"""The scheduler interface, and the checkpoints at which a scheduler decides."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from skewtune.storage.records import Report

# The shares of its length at which a trial reports, if its family declares no stages for it.
DEFAULT_SHARES = (1 / 9, 1 / 3, 1.0)


class Checkpoint(NamedTuple):
    share: float  # of the full training length
    fold_count: int


class Scheduler:
    """Decides which trials of one search continue. This base class stops none.

    The driver calls `record_trial` for each finished trial, in the order of the search. Each trial
    batch gets a copy of the scheduler as it was when the batch was suggested, and its worker calls
    `select_survivors` on that copy. No decision therefore depends on the workers or on a resume.

    Attributes
    ----------
    adds_stages : bool
        Trials of a fixed length also report at a ninth and a third of it.
    keeps_stopped_trials : bool
        A stopped trial keeps its score as a shorter config, if its family has stages for it.

    Examples
    --------
    >>> class AboveChance(Scheduler):
    ...     def select_survivors(self, reports):
    ...         return [number for number, report in reports.items() if report.score > 0.5]
    >>> AboveChance().select_survivors({0: Report(1 / 9, (0.4, 0.5)), 1: Report(1 / 9, (0.8, 0.7))})
    [1]
    """

    adds_stages = True
    keeps_stopped_trials = False

    def select_survivors(self, reports: Mapping[int, Report]) -> Collection[int]:
        """Return the numbers of the trials that continue, given a batch's reports by number."""
        return reports.keys()

    def record_trial(self, number: int, reports: Sequence[Report]) -> None:
        """Take note of all the reports of a trial that has finished or was stopped."""

    def list_partial_fold_counts(self, fold_count: int) -> list[int]:
        """Return the ascending fold counts, below `fold_count`, after which a trial reports."""
        return []


class NullScheduler(Scheduler):
    """Trains every trial to its end, with no additional reports."""

    adds_stages = False


def list_checkpoints(
    scheduler: Scheduler, shares: Sequence[float], fold_count: int
) -> list[Checkpoint]:
    """Return a trial's checkpoints in order. The last is the end of the trial."""
    partial = [Checkpoint(1.0, count) for count in scheduler.list_partial_fold_counts(fold_count)]
    return partial + [Checkpoint(share, fold_count) for share in shares]
