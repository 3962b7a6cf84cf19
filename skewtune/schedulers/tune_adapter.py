"""Runs a `TrialScheduler` of Ray Tune's as a `Scheduler`: ASHA, Hyperband or a user's class."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from ray.tune.schedulers import AsyncHyperBandScheduler, MedianStoppingRule, TrialScheduler

from skewtune.errors import InputError
from skewtune.schedulers.base import Scheduler
from skewtune.storage.records import Report

SCORE = "score"
# A result's `training_iteration` counts ninths of the training length.
ITERATION_COUNT = 9


@dataclass(frozen=True)
class _TuneTrial:
    """The part of Tune's `Trial` that a stopping rule reads."""

    trial_id: str


class _TuneController:
    """The part of Tune's controller that a stopping rule reads. No trial is ever waiting."""

    def get_live_trials(self) -> list[_TuneTrial]:
        return []


class TuneScheduler(Scheduler):
    def __init__(self, scheduler: TrialScheduler) -> None:
        scheduler.set_search_properties(SCORE, "max")
        self._scheduler: Any = scheduler
        self._running: set[int] = set()

    def record_trial(self, number: int, reports: Sequence[Report]) -> None:
        if all(self._continues(number, report) for report in reports[:-1]):
            self._continues(number, reports[-1])
        self._running.discard(number)

    def select_survivors(self, reports: Mapping[int, Report]) -> Collection[int]:
        """The best trial reports first, so that it is compared with earlier batches alone."""
        ranked = sorted(reports, key=lambda number: reports[number].score, reverse=True)
        return [number for number in ranked if self._continues(number, reports[number])]

    def _continues(self, number: int, report: Report) -> bool:
        if not math.isfinite(report.score):
            return False
        controller, trial = _TuneController(), _TuneTrial(str(number))
        if number not in self._running:
            self._running.add(number)
            with _seed_global_generator(number):  # Tune draws a trial's bracket from it.
                self._scheduler.on_trial_add(controller, trial)
        iteration = round(report.share * ITERATION_COUNT, 6)
        result = {SCORE: report.score, "training_iteration": iteration}
        decision = self._scheduler.on_trial_result(controller, trial, result)
        if decision not in (TrialScheduler.CONTINUE, TrialScheduler.STOP):
            raise InputError(
                f"a study's scheduler may only continue or stop a trial; got {decision}. "
                "Use `tune_function` with a Tuner for one that pauses trials"
            )
        return decision == TrialScheduler.CONTINUE


def make_asha(**options: Any) -> TuneScheduler:
    defaults = {"max_t": ITERATION_COUNT, "grace_period": 1, "reduction_factor": 3}
    return TuneScheduler(AsyncHyperBandScheduler(**defaults | options))  # type: ignore[arg-type]


def make_hyperband(**options: Any) -> TuneScheduler:
    """Asynchronous Hyperband. Tune's synchronous class needs trials that wait for each other."""
    return make_asha(**{"brackets": 3} | options)


def make_median_stopping(**options: Any) -> TuneScheduler:
    defaults = {"time_attr": "training_iteration", "grace_period": 1}
    return TuneScheduler(MedianStoppingRule(**defaults | options))  # type: ignore[arg-type]


@contextmanager
def _seed_global_generator(seed: int) -> Iterator[None]:
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)
