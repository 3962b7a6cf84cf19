"""Applies a scheduler to trials whose reports were all recorded."""

from collections.abc import Sequence
from dataclasses import replace

from skewtune.schedulers.base import Checkpoint, Scheduler, list_checkpoints
from skewtune.storage.records import Report, Trial


def replay_batch(scheduler: Scheduler, trials: Sequence[Trial]) -> list[Trial]:
    """Return `trials` as `scheduler` would have run them. A stopped one costs its share."""
    results = {trial.number: trial for trial in trials}
    running = [trial for trial in trials if trial.reports]
    if not running:
        return list(trials)
    recorded = running[0].reports
    fold_count = len(recorded[-1].fold_scores)
    checkpoints = list_checkpoints(scheduler, [report.share for report in recorded], fold_count)
    for index, checkpoint in enumerate(checkpoints[:-1]):
        reports = {trial.number: _get_report(trial, checkpoint) for trial in running}
        survivors = scheduler.select_survivors(reports)
        for trial in running:
            if trial.number not in survivors:
                results[trial.number] = _stop_trial(trial, checkpoints[: index + 1], fold_count)
        running = [trial for trial in running if trial.number in survivors]
    for trial in running:
        all_reports = tuple(_get_report(trial, checkpoint) for checkpoint in checkpoints)
        results[trial.number] = replace(trial, reports=all_reports)
    return list(results.values())


def _get_report(trial: Trial, checkpoint: Checkpoint) -> Report:
    """A trial that lacks the checkpoint's stage gives its next one."""
    report = next(report for report in trial.reports if report.share >= checkpoint.share)
    return Report(checkpoint.share, report.fold_scores[: checkpoint.fold_count])


def _stop_trial(trial: Trial, checkpoints: Sequence[Checkpoint], fold_count: int) -> Trial:
    reports = tuple(_get_report(trial, checkpoint) for checkpoint in checkpoints)
    progress = checkpoints[-1].share * checkpoints[-1].fold_count / fold_count
    return replace(
        trial,
        status="stopped",
        score=None,
        seconds=progress * trial.seconds,
        member_steps=round(progress * trial.member_steps),
        reports=reports,
        fold_scores=reports[-1].fold_scores,
        objective_scores={},
    )
