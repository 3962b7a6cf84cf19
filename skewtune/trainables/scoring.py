"""Trains and scores a batch of trials, and stops those that their scheduler rejects."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from skewtune.errors import NotApplicableError, format_exception
from skewtune.metrics import WeightedLabels, log_loss
from skewtune.models.deadline import DeadlineExceeded, check_deadline
from skewtune.models.inference.goal import Goal
from skewtune.schedulers.base import Checkpoint, Scheduler, list_checkpoints
from skewtune.storage.records import Report, Status, Trial
from skewtune.trainables.base import Trainable
from skewtune.trainables.retrying import retry_in_halves, split_in_half
from skewtune.trainables.trial_run import TrialInput, TrialRun


@dataclass(frozen=True)
class BatchScorer:
    family: Trainable
    goal: Goal
    objectives: tuple[str, ...] = ()  # further metrics to compute for each trial
    device: str = "cpu"

    def score(self, inputs: Sequence[TrialInput]) -> list[Trial | None]:
        """Return each scored trial, or None if it timed out before its first score.

        An exception is recorded on the trial that caused it.
        """
        trials: dict[TrialInput, Trial | None] = {}

        def record_failure(trial_input: TrialInput, error: Exception) -> None:
            status: Status = "not applicable" if isinstance(error, NotApplicableError) else "failed"
            message = format_exception(error)
            trials[trial_input] = replace(trial_input.trial, status=status, error=message)

        for group in self._group_inputs(inputs):
            score_group = partial(self._score_group, trials=trials)
            retry_in_halves(group, score_group, record_failure, _split_inputs)
        return [trials[trial_input] for trial_input in inputs]

    def _group_inputs(self, inputs: Sequence[TrialInput]) -> list[list[TrialInput]]:
        """Trials that train in one stack must have the same checkpoints."""
        if self.family.stops_early or not self.family.trains_together:
            return [[trial_input] for trial_input in inputs]
        groups = defaultdict(list)
        for trial_input in inputs:
            shares = tuple(trial_input.list_stages(self.family))
            fold_counts = trial_input.scheduler.list_partial_fold_counts(len(trial_input.folds))
            groups[shares, *fold_counts].append(trial_input)
        return list(groups.values())

    def _score_group(
        self, inputs: list[TrialInput], trials: dict[TrialInput, Trial | None]
    ) -> None:
        get_elapsed_seconds = _start_clock(inputs, self.device)
        runs = [TrialRun(one, self.family, self.goal, self.objectives) for one in inputs]
        with suppress(DeadlineExceeded):  # A trial keeps the best of the lengths that it reached.
            check_deadline()
            if self.family.stops_early:
                self._train_until_loss_rises(*runs)
            else:
                _ScheduledTraining(self.family, self.device, runs).run()
        costs = [run.estimate_cost() for run in runs]
        seconds, total_cost = get_elapsed_seconds(), sum(costs)
        for run, cost in zip(runs, costs, strict=True):
            share = cost / total_cost if total_cost else 1 / len(runs)
            trials[run.input] = run.build_trial(share * seconds)

    def _train_until_loss_rises(self, run: TrialRun) -> None:
        """Stop on the held-out log loss. The objective itself is too noisy between lengths."""
        folds = run.input.folds
        labels = WeightedLabels.concatenate([fold.unadjusted_truth or fold.truth for fold in folds])
        training = self.family.start(run.input.list_members(), self.device)
        best_share, best_loss = None, math.inf
        try:
            for share in run.stages:
                predictions = run.add_models(share, list(training.advance(share).values()))
                loss = log_loss(labels.y, predictions, labels.weights)
                if best_share is not None:
                    if not loss < best_loss:
                        break
                    run.discard_models(best_share)
                best_share, best_loss = share, loss
        finally:
            if best_share is not None:
                run.report(best_share)


class _ScheduledTraining:
    """Trains trials as one stack, from checkpoint to checkpoint."""

    def __init__(self, family: Trainable, device: str, runs: list[TrialRun]) -> None:
        self._family, self._device, self._running = family, device, runs
        self._shares = list(runs[0].stages)
        # Copies, since a failed batch is retried from the same state.
        originals = {run.input.search: run.input.scheduler for run in runs}
        self._schedulers: dict[int, Scheduler] = copy.deepcopy(originals)

    def run(self) -> None:
        first = self._running[0].input
        start = 0
        for end in first.scheduler.list_partial_fold_counts(len(first.folds)):
            self._train_folds(start, end, [Checkpoint(1.0, end)])
            start = end
        checkpoints = list_checkpoints(first.scheduler, self._shares, len(first.folds))
        self._train_folds(start, None, checkpoints[-len(self._shares) :])

    def _train_folds(self, start: int, end: int | None, checkpoints: list[Checkpoint]) -> None:
        members_by_run = {run: run.input.list_members(start, end) for run in self._running}
        members = [member for of_run in members_by_run.values() for member in of_run]
        if not members:
            return
        all_indices = iter(range(len(members)))
        indices = {
            run: list(islice(all_indices, len(members_by_run[run]))) for run in self._running
        }
        training = self._family.start(members, self._device) if len(self._shares) > 1 else None
        for share in self._shares:
            if training:
                models = training.advance(share)
            else:
                models = dict(enumerate(self._family.fit(members, self._device)))
            for run in self._running:
                run.add_models(share, [models[index] for index in indices[run]])
            if all(checkpoint.share != share for checkpoint in checkpoints):
                continue
            reports = {run: run.report(share) for run in self._running}
            if end is not None or share != self._shares[-1]:
                self._stop_losers(reports)
            if not self._running:
                return
            if training:
                training.keep({index for run in self._running for index in indices[run]})

    def _stop_losers(self, reports: dict[TrialRun, Report]) -> None:
        by_search: dict[int, dict[int, Report]] = defaultdict(dict)
        for run, report in reports.items():
            by_search[run.input.search][run.input.trial.number] = report
        survivors = {
            search: set(self._schedulers[search].select_survivors(search_reports))
            for search, search_reports in by_search.items()
        }
        self._running = []
        for run in reports:
            if run.input.trial.number in survivors[run.input.search]:
                self._running.append(run)
            else:
                run.stop()


def _start_clock(inputs: list[TrialInput], device: str) -> Callable[[], float]:
    """Return a timer that also counts cached work that these trials reuse.

    It measures CPU time, or on a GPU wall time, since a process that waits for one uses no CPU.
    """
    training_sets = {member.data for one in inputs for member in one.list_members()}
    get_time = time.perf_counter if device.startswith("cuda") else time.process_time

    def get_seconds() -> float:
        return get_time() + sum(data.seconds_saved for data in training_sets)

    start = get_seconds()
    return lambda: get_seconds() - start


def _split_inputs(inputs: list[TrialInput]) -> tuple[list[TrialInput], list[TrialInput]]:
    """Split between searches if possible, since a scheduler compares the trials of a search."""
    searches = sorted({trial_input.search for trial_input in inputs})
    if len(searches) == 1:
        return split_in_half(inputs)
    middle = sum(trial_input.search < searches[len(searches) // 2] for trial_input in inputs)
    in_order = sorted(inputs, key=lambda trial_input: trial_input.search)
    return in_order[:middle], in_order[middle:]
