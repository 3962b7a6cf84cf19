"""Resolves each search's scheduler, and refuses one that could not stop any of its trials."""

from collections.abc import Sequence

from skewtune.errors import InputError, format_exception
from skewtune.schedulers.base import DEFAULT_SHARES, NullScheduler, Scheduler, list_checkpoints
from skewtune.schedulers.halving import Halving
from skewtune.schedulers.registry import HALVING, NONE, RACING, make_scheduler
from skewtune.storage.records import Report
from skewtune.storage.spec import SchedulerSpec, SearcherSpec, StudySpec
from skewtune.trainables.base import Trainable

CHECKED_TRIAL_COUNT = 6


def get_scheduler_spec(spec: StudySpec, searcher: SearcherSpec) -> SchedulerSpec | None:
    """Return None if the user named no scheduler, so that `halving` applies."""
    return searcher.scheduler or spec.scheduler


def resolve_scheduler(spec: StudySpec, searcher: SearcherSpec) -> Scheduler:
    named = get_scheduler_spec(spec, searcher)
    if named is None:
        return Halving(adds_stages=False) if spec.halving else NullScheduler()
    scheduler = make_scheduler(named.name, named.options)
    if spec.tabulate:  # A table records the scheduler's stages, and stops no trial.
        return Scheduler() if scheduler.adds_stages else NullScheduler()
    return scheduler


def check_scheduler(
    spec: StudySpec,
    searcher: SearcherSpec,
    families: Sequence[Trainable],
    fold_count: int,
    batch_size: int,
) -> None:
    """Raise `InputError` if the named scheduler cannot act on `families`, or fails."""
    named = get_scheduler_spec(spec, searcher)
    if named is None or named.name == NONE:
        return
    scheduler = make_scheduler(named.name, named.options)
    schedulable = [family for family in families if not family.stops_early]
    can_pause = any(family.can_pause for family in schedulable)
    subject = f"the scheduler {named.name}"
    if not schedulable:
        raise InputError(f"{subject} has no effect on a model that stops early by itself")
    if scheduler.adds_stages and not can_pause:
        raise InputError(f"{subject} needs a model that can pause, such as scl; use {RACING}")
    if named.name == RACING and fold_count < 2:
        raise InputError(f"{subject} needs at least 2 inner folds; got {fold_count}")
    if named.name == HALVING and batch_size < 2:
        raise InputError(
            f"{subject} compares the trials of a batch, so it needs a pack_size of at least 2; "
            f"got {batch_size}. Raise in_flight to 8, or use asha"
        )
    try:
        _run_synthetic_trials(scheduler, max(fold_count, 1))
    except Exception as error:
        raise InputError(f"{subject} failed: {format_exception(error)}") from error


def _run_synthetic_trials(scheduler: Scheduler, fold_count: int) -> None:
    checkpoints = list_checkpoints(scheduler, DEFAULT_SHARES, fold_count)
    for number in range(CHECKED_TRIAL_COUNT):
        reports = [Report(share, (1 / (1 + number),) * count) for share, count in checkpoints]
        if number % 2:
            set(scheduler.select_survivors({number: reports[0]}))
        else:
            scheduler.record_trial(number, reports)
