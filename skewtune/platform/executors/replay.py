"""Executes tasks by looking up a recorded table instead of training.

A trial gets the inner score of the nearest recorded config, under one of its training seeds. Test
predictions are loaded only for the trials that a finished search chose, so no searcher sees them.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from statistics import fmean
from typing import Any

import numpy as np

from skewtune import space as spaces
from skewtune.data.dataset import Dataset
from skewtune.metrics import SCORE_METRICS, apply_sign
from skewtune.models.inference import ensemble
from skewtune.platform.executors.base import Capacity, Executor, TaskSource
from skewtune.platform.executors.simulation import simulate_wall_seconds
from skewtune.platform.pipeline.assessment import add_test_metrics
from skewtune.platform.pipeline.ensemble_plan import EnsemblePlan, TopTrials
from skewtune.platform.pipeline.finalize import FinalizeItem
from skewtune.platform.pipeline.task import TaskResult
from skewtune.platform.pipeline.trial_batch import TrialBatch, TrialBatchItem
from skewtune.platform.planning.goals import have_equal_scoring, resolve_goal
from skewtune.platform.planning.searches import parse_stored_space
from skewtune.schedulers.replay import replay_batch
from skewtune.space import Config
from skewtune.storage.database import StudyDatabase
from skewtune.storage.recorded_table import FoldKey, RecordedTable
from skewtune.storage.records import SelectionKey, SelectionResult, Trial
from skewtune.storage.spec import StudySpec
from skewtune.trainables.base import Trainable
from skewtune.trainables.folds import average_fold_scores, score_folds, score_objectives

# Selections are opened dataset by dataset, so only a few folds are in use at a time.
FOLD_CACHE_SIZE = 24


class ReplayExecutor(Executor):
    def __init__(self, table: RecordedTable, database: StudyDatabase, spec: StudySpec) -> None:
        self._table, self._database, self._spec = table, database, spec
        self._wall_seconds: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def acquire_resources(self, families: Sequence[Trainable]) -> Iterator[Capacity]:
        self._keys = {id_: key for id_, key, _ in self._database.iterate_selections()}
        self._searches = {
            search: (key, family)
            for id_, key in self._keys.items()
            for search, family, *_ in self._database.get_searches(id_)
        }
        from threadpoolctl import threadpool_limits

        # On arrays this small, more threads only add overhead.
        with threadpool_limits(1), self._table.open_database() as table_database:
            self._load_fold = lru_cache(FOLD_CACHE_SIZE)(
                lambda fold_key: _ReplayFold(self._table, table_database, fold_key, self._spec)
            )
            yield Capacity({"nodes": 1, "cpus": 1, "gpus": 0})

    def run(self, source: TaskSource, datasets: Mapping[str, Dataset]) -> dict[str, Any]:
        source.set_waiting_reason(None)
        while task := source.take(gpu=False):
            if isinstance(task, TrialBatch):
                values: list[Any] = list(map(self._look_up_trials, task.items))
            else:
                values = [(self._finalize_selection(item), None) for item in task.items]
            source.finish(task, TaskResult(None, values))
        if not self._wall_seconds:
            return {}
        means = {searcher: fmean(seconds) for searcher, seconds in self._wall_seconds.items()}
        return {"simulated": {"workers": self._spec.resources.workers, "wall_seconds": means}}

    def _get_fold(self, key: SelectionKey) -> "_ReplayFold":
        return self._load_fold(FoldKey(key.dataset, key.model, key.fold))

    def _look_up_trials(self, item: TrialBatchItem) -> list[Trial]:
        key, family = self._searches[item.id]
        fold = self._get_fold(key)
        found = [fold.look_up_trial(family, trial, key.seed) for trial in item.trials]
        found = [replace(trial, predictions=None, test_predictions=None) for trial in found]
        return replay_batch(item.scheduler, found)

    def _finalize_selection(self, item: FinalizeItem) -> SelectionResult:
        key = self._keys[item.id]
        fold = self._get_fold(key)

        def add_predictions(top: TopTrials, trials: Sequence[Trial]) -> TopTrials:
            looked_up = [fold.look_up_trial(top.family, trial, key.seed) for trial in trials]
            return replace(top, trials=looked_up)

        result = fold.build_result([add_predictions(top, top.trials) for top in item.finalists])
        if workers := self._spec.resources.workers:
            traced_batches = [top.trace.packs for top in item.finalists]
            self._wall_seconds[key.searcher].append(
                sum(simulate_wall_seconds(batches, workers) for batches in traced_batches)
            )
        first, *others = item.finalists
        if others:
            return result
        scores: dict[tuple[int, ...], float] = {(): float("nan")}
        curve = []
        for chosen in first.trace.choices:
            numbers = tuple(sorted(trial.number for trial in chosen))
            if numbers not in scores:
                scores[numbers] = fold.compute_test_score(add_predictions(first, chosen))
            curve.append(scores[numbers])
        return replace(result, held_out_curve=curve)


class _ReplayFold:
    """One recorded fold, scored for the replay's goal."""

    def __init__(
        self, table: RecordedTable, database: StudyDatabase, fold_key: FoldKey, spec: StudySpec
    ) -> None:
        recorded = table.load_fold(fold_key, database)
        self._goal = resolve_goal(spec, table.datasets[fold_key.dataset]["description"])
        self._inner, self._test = recorded.inner, recorded.test
        self._n_recorded_fits = len(self._inner) + (0 if recorded.is_bagged else 1)
        self._objectives = spec.objectives[1:]
        is_rescored = not have_equal_scoring(spec, table.spec)
        self._trials = {
            family: [
                [self._convert_trial(trial, is_rescored) for trial in seeds] for seeds in design
            ]
            for family, design in recorded.trials.items()
        }
        plans = table.plans[fold_key]
        self._dimensions = {
            name: spaces.get_searched(parse_stored_space(plans[name])) for name in plans
        }
        self._design = {
            family: spaces.compute_coordinates(
                self._dimensions[family], [first.asked for first, *_ in design]
            )
            for family, design in self._trials.items()
        }

    def look_up_trial(self, family: str, trial: Trial, seed: int) -> Trial:
        seeds = self._trials[family][self._find_nearest(family, trial.asked)]
        # As in training, the noise is a deterministic function of the seed and the config.
        recorded = seeds[zlib.crc32(repr((seed, trial.asked)).encode()) // 7 % len(seeds)]
        recorded = replace(recorded, number=trial.number, asked=trial.asked)
        return replace(recorded, retried=trial.retried, chosen_by=trial.chosen_by)

    def build_result(self, finalists: list[TopTrials]) -> SelectionResult:
        ensemble_plan = EnsemblePlan.fit(finalists, self._inner, self._goal)
        result, scores = (
            ensemble_plan.build_result(self._inner, self._goal),
            ensemble_plan.combine_test_predictions(),
        )
        result = add_test_metrics(result, [self._test], scores, ensemble_plan.decision, self._goal)
        return replace(result, arrays={})

    def compute_test_score(self, top: TopTrials) -> float:
        if ranking_metric := SCORE_METRICS.get(self._goal.metric):  # unaffected by calibration
            scores = ensemble.average_scores([trial.test_predictions for trial in top.trials])
            return ranking_metric(self._test.y, scores, self._test.weights)
        score = self.build_result([top]).test[0][self._goal.metric]
        return float("nan") if score is None else apply_sign(self._goal.metric, score)

    def _find_nearest(self, family: str, asked: Config) -> int:
        offsets = self._design[family] - spaces.compute_coordinates(
            self._dimensions[family], [asked]
        )
        return int(np.einsum("ij,ij->i", offsets, offsets).argmin())

    def _convert_trial(self, trial: Trial, is_rescored: bool) -> Trial:
        """Subtract the cost of the fit on all training rows, which only the table needed."""
        share = len(self._inner) / self._n_recorded_fits
        trial = replace(trial, seconds=share * trial.seconds, job=None)
        if trial.predictions is None:
            return trial
        if is_rescored:
            fold_scores = score_folds(self._goal, self._inner, trial.predictions)
            score = average_fold_scores(fold_scores)
            trial = replace(trial, score=score, fold_scores=fold_scores, reports=())
        assert trial.predictions is not None
        scores = score_objectives(self._goal, self._objectives, self._inner, trial.predictions)
        return replace(trial, objective_scores=scores)
