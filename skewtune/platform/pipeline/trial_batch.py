"""The task that trains and scores trials of one family, from one or more searches."""

from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self

from skewtune.platform.pipeline.context import WorkerContext
from skewtune.platform.pipeline.evaluators import Evaluator
from skewtune.platform.pipeline.task import Task, TaskItem
from skewtune.schedulers.base import Scheduler
from skewtune.storage.records import Trial
from skewtune.trainables.scoring import BatchScorer
from skewtune.trainables.trial_run import TrialInput


@dataclass(frozen=True)
class TrialBatchItem(TaskItem):
    trials: tuple[Trial, ...]
    n_folds: int
    evaluator: Evaluator
    scheduler: Scheduler  # as it was when the trials were suggested


@dataclass(frozen=True, kw_only=True, eq=False)
class TrialBatch(Task[TrialBatchItem]):
    family: str
    scorer: BatchScorer

    def run(self, context: WorkerContext) -> list[list[Trial]]:
        """Return each item's scored trials, without those that timed out before a first score."""
        scorer = replace(self.scorer, device=context.device)
        trial_inputs = [
            self._build_trial_inputs(item, context, index) for index, item in enumerate(self.items)
        ]
        in_order = iter(scorer.score(list(chain.from_iterable(trial_inputs))))
        return [list(filter(None, islice(in_order, len(item.trials)))) for item in self.items]

    def _build_trial_inputs(
        self, item: TrialBatchItem, context: WorkerContext, index: int
    ) -> list[TrialInput]:
        dataset = context.dataset(item.dataset)
        forms = [self.scorer.family.get_input_form(trial.config) for trial in item.trials]
        outputs = {
            form: item.evaluator.build_trial_outputs(dataset, item.splitter, form)
            for form in set(forms)
        }
        folds = {form: context.get_folds(item.dataset, item.splitter, form) for form in outputs}
        return [
            TrialInput(trial, folds[form], index, outputs[form], item.scheduler)
            for trial, form in zip(item.trials, forms, strict=True)
        ]

    @property
    def title(self) -> str:
        trials = "1 trial" if self.n_trials == 1 else f"{self.n_trials} trials"
        return f"training {trials} of {self.family} on {self.dataset_label}"

    @property
    def n_trials(self) -> int:
        return sum(len(item.trials) for item in self.items)

    @property
    def fit_count(self) -> int:
        return sum(len(item.trials) * item.n_folds for item in self.items)

    def split(self) -> list[Self]:
        if len(self.items) > 1 or self.n_trials == 1:
            return super().split()
        (item,) = self.items
        alone = [replace(item, trials=(trial,)) for trial in item.trials]
        return [replace(self, items=(one,), batch_key=None) for one in alone]
