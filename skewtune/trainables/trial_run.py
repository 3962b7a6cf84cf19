"""One trial during training: its fold models, its reports and its best result so far."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cloudpickle
import numpy as np

from skewtune.models.inference.goal import Goal
from skewtune.models.members import Member, Scorer
from skewtune.schedulers.base import DEFAULT_SHARES, NullScheduler, Scheduler
from skewtune.space import Config
from skewtune.storage.records import Report, Trial
from skewtune.trainables.base import Trainable
from skewtune.trainables.folds import Fold, average_fold_scores, score_folds, score_objectives
from skewtune.trainables.trial_outputs import TrialOutputs

# By share of the training length: the config that ends there, or None if there is no such config.
Stages = dict[float, Config | None]


@dataclass(frozen=True, eq=False)
class TrialInput:
    """A trial to score. Its scheduler compares it with the other trials of its search."""

    trial: Trial
    folds: Sequence[Fold]
    search: int = 0
    outputs: TrialOutputs = field(default_factory=TrialOutputs)
    scheduler: Scheduler = field(default_factory=NullScheduler)

    def list_members(self, start: int = 0, end: int | None = None) -> list[Member[Config]]:
        """Return the members of folds `start` to `end`. Any extra sets follow the last fold."""
        training_sets = [fold.train for fold in self.folds[start:end]]
        if end in (None, len(self.folds)):
            training_sets += self.outputs.get_extra_training_sets()
        return [Member(self.trial.config, data) for data in training_sets]

    def list_stages(self, family: Trainable) -> Stages:
        stages = family.stages(self.trial.config)
        if not family.can_pause:
            return {1.0: stages[-1][1]}
        if len(stages) == 1 and self.scheduler.adds_stages and not family.stops_early:
            return dict.fromkeys(DEFAULT_SHARES) | {1.0: stages[0][1]}
        return dict(stages)


class TrialRun:
    def __init__(
        self, trial_input: TrialInput, family: Trainable, goal: Goal, objectives: Sequence[str]
    ) -> None:
        self.input, self.stages = trial_input, trial_input.list_stages(family)
        self._family, self._goal, self._objectives = family, goal, objectives
        self._models: dict[float, list[Scorer]] = defaultdict(list)  # by share
        self._predictions: dict[float, list[np.ndarray]] = defaultdict(list)
        self.reports: list[Report] = []
        self._best: Trial | None = None
        self._best_share = 1.0
        self._is_stopped = False

    def add_models(self, share: float, models: Sequence[Scorer]) -> np.ndarray:
        """Take the next members' models at `share`, and return the predictions of all so far."""
        folds = self.input.folds[len(self._models[share]) :]
        self._models[share] += models
        pairs = zip(models, folds, strict=False)  # The extra sets have no fold.
        self._predictions[share] += [model.predict_proba(fold.x) for model, fold in pairs]
        return np.vstack(self._predictions[share])

    def discard_models(self, share: float) -> None:
        del self._models[share], self._predictions[share]

    def report(self, share: float) -> Report:
        """Score the folds that are trained to `share`. With all folds, that may be the result."""
        predictions = np.vstack(self._predictions[share])
        labels = [fold.truth for fold in self.input.folds[: len(self._predictions[share])]]
        report = Report(share, score_folds(self._goal, labels, predictions))
        self.reports.append(report)
        if len(labels) == len(self.input.folds) and (config := self.stages[share]) is not None:
            self._keep_if_better(report, config, predictions)
        return report

    def stop(self) -> None:
        self._is_stopped = not (self.input.scheduler.keeps_stopped_trials and self._best)

    def estimate_cost(self) -> float:
        """Return the trial's work so far, in a unit that is comparable within its family."""
        if not self.reports:
            return 0.0
        share, fold_scores = self.reports[-1]
        shape = self.input.folds[0].train.x.shape
        return share * len(fold_scores) * self._family.seconds(self.input.trial.config, *shape)

    def build_trial(self, seconds: float) -> Trial | None:
        """Return None if the trial has no result yet."""
        if self._is_stopped:
            fold_scores = self.reports[-1].fold_scores
            trial = replace(self.input.trial, status="stopped", fold_scores=fold_scores)
        elif self._best is None:
            return None
        else:
            trial = self._add_outputs(self._best) if self._best.status == "ok" else self._best
        reports = tuple(self.reports)
        return replace(trial, seconds=seconds, member_steps=self._count_steps(), reports=reports)

    def _keep_if_better(self, report: Report, config: Config, predictions: np.ndarray) -> None:
        """A tie goes to the longer run: on easy data all lengths score 1, and short ones vary."""
        trial, score = self.input.trial, average_fold_scores(report.fold_scores)
        best_score = None if self._best is None else self._best.score
        if math.isnan(score):
            if best_score is None:
                self._best = replace(trial, status="failed", error="the score is not a number")
        elif best_score is None or score >= best_score:
            trial = replace(trial, status="ok", config=config, score=score, predictions=predictions)
            self._best = replace(trial, fold_scores=report.fold_scores)
            self._best_share = report.share

    def _add_outputs(self, trial: Trial) -> Trial:
        """The models are pickled, so that the driver forwards them without unpickling."""
        assert trial.predictions is not None
        models, folds, outputs = (
            self._models[self._best_share],
            self.input.folds,
            self.input.outputs,
        )
        labels, kept_models = [fold.truth for fold in folds], outputs.select_kept_models(models)
        scores = score_objectives(self._goal, self._objectives, labels, trial.predictions)
        return replace(
            trial,
            objective_scores=scores,
            test_predictions=outputs.predict_test(models, folds),
            models=cloudpickle.dumps(kept_models) if kept_models else None,
        )

    def _count_steps(self) -> int:
        share, fold_scores = self.reports[-1]
        config, scale = self.stages[share], 1.0
        if config is None:
            config, scale = self.input.trial.config, share
        members = [Member(config, fold.train) for fold in self.input.folds[: len(fold_scores)]]
        return sum(round(scale * self._family.steps(member)) for member in members)
