"""Creates the workers' tasks, and sets each one's device and batch key."""

from collections.abc import Sequence
from dataclasses import dataclass

from skewtune import space as spaces
from skewtune.platform.pipeline.ensemble_plan import TopTrials
from skewtune.platform.pipeline.finalize import FinalizeItem, FinalizeTask
from skewtune.platform.pipeline.serialization_check import SerializationCheckTask
from skewtune.platform.pipeline.task import BatchKey, TaskItem
from skewtune.platform.pipeline.trial_batch import TrialBatch, TrialBatchItem
from skewtune.platform.planning.selections import SelectionPlan
from skewtune.platform.scheduling.search import Search
from skewtune.platform.scheduling.selection import Selection
from skewtune.storage.records import Trial
from skewtune.trainables import registry
from skewtune.trainables.scoring import BatchScorer


@dataclass(frozen=True)
class TaskFactory:
    has_gpu: bool

    def uses_gpu(self, plan: SelectionPlan) -> bool:
        return self.has_gpu and any(search.trainable.uses_gpu for search in plan.searches)

    def create_batch_task(
        self, selection: Selection, search: Search, trials: Sequence[Trial]
    ) -> TrialBatch:
        plan, family = selection.plan, search.plan.trainable
        gpu = self.has_gpu and family.uses_gpu
        batch_key = BatchKey(
            True, plan.key.model, search.plan.family, family.trains_together, goal=plan.goal
        )
        item = TrialBatchItem(
            search.id,
            plan.key.dataset,
            plan.splitter,
            tuple(trials),
            plan.inner_fold_count,
            plan.steps.evaluator,
            search.copy_scheduler(),
        )
        return TrialBatch(
            items=(item,),
            gpu=gpu,
            batch_key=None if gpu and not batch_key.stacks else batch_key,
            family=search.plan.family,
            scorer=BatchScorer(family, plan.goal, search.plan.objectives),
        )

    def create_finalize_task(
        self, selection: Selection, finalists: list[TopTrials]
    ) -> FinalizeTask:
        plan, goal = selection.plan, selection.plan.goal
        item = FinalizeItem(selection.id, plan.key.dataset, plan.splitter, finalists, plan.steps)
        on_gpu = [one.trainable for one in item.list_untrained(goal) if one.trainable.uses_gpu]
        gpu = self.has_gpu and bool(on_gpu)
        stacks = gpu and all(family.trains_together for family in on_gpu)
        batch_key = BatchKey(False, plan.key.model, stacks=stacks, goal=goal)
        return FinalizeTask(
            items=(item,),
            gpu=gpu,
            batch_key=None if gpu and not batch_key.stacks else batch_key,
            goal=goal,
        )

    def create_serialization_checks(
        self, plans: Sequence[SelectionPlan]
    ) -> list[SerializationCheckTask]:
        """Return a task for each user-defined family whose model will be saved."""
        serialization_checks = {}
        for plan in plans:
            for search in plan.searches:
                if plan.schema and not registry.is_built_in(search.family):
                    serialization_checks[search.family] = SerializationCheckTask(
                        items=(TaskItem(0, plan.key.dataset, plan.splitter),),
                        gpu=self.has_gpu and search.trainable.uses_gpu,
                        family=search.family,
                        trainable=search.trainable,
                        config=spaces.get_typical_config(search.space),
                    )
        return list(serialization_checks.values())
