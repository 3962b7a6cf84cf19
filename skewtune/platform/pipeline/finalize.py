"""The task that follows a selection's searches: ensemble, threshold, evaluate and export."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from skewtune.errors import NotApplicableError, format_exception
from skewtune.models.inference.goal import Goal
from skewtune.platform.pipeline.context import WorkerContext
from skewtune.platform.pipeline.ensemble_plan import EnsemblePlan, TopTrials
from skewtune.platform.pipeline.exports import FinalEnsemble
from skewtune.platform.pipeline.fitting import ComponentFit, fit_components
from skewtune.platform.pipeline.selection_ensemble import SelectionEnsemble, SelectionRows
from skewtune.platform.pipeline.steps import PipelineSteps
from skewtune.platform.pipeline.task import Task, TaskItem
from skewtune.storage.records import SelectionResult
from skewtune.trainables.folds import predict_out_of_fold

# The task also explains and saves the model, which `trial_timeout` does not allow for.
MIN_TIMEOUT_SECONDS = 3600.0


@dataclass(frozen=True)
class FinalizeItem(TaskItem):
    finalists: Sequence[TopTrials]
    steps: PipelineSteps

    @property
    def selected(self) -> Sequence[TopTrials]:
        return self.steps.evaluator.select_finalists(self.finalists)

    def lacks_fold_predictions(self, goal: Goal) -> bool:
        """Whether its config was never run as a trial, and needs out-of-fold predictions."""
        is_unscored = self.selected[0].trials[0].predictions is None
        return is_unscored and self.steps.evaluator.needs_fold_predictions(goal)

    def list_untrained(self, goal: Goal) -> list[TopTrials]:
        """Return the finalists that may need training, without the trials that have models."""
        if not (self.steps.needs_model or self.lacks_fold_predictions(goal)):
            return []
        return [
            replace(finalist, trials=trials)
            for finalist in self.selected
            if (trials := [trial for trial in finalist.trials if trial.models is None])
        ]


@dataclass(frozen=True, kw_only=True, eq=False)
class FinalizeTask(Task[FinalizeItem]):
    goal: Goal

    def run(self, context: WorkerContext) -> list[tuple[SelectionResult, bytes | None]]:
        """Return each selection's result, and its model file if it exports one."""
        start = time.process_time()
        try:
            ensembles = self._build_ensembles(context)
        except NotApplicableError as error:
            if len(self.items) > 1:
                raise  # the scheduler splits the task to find the item that fails
            return [(SelectionResult("not applicable", format_exception(error)), None)]
        finals = list(map(_fit_threshold, self.items, ensembles))
        results = list(map(_evaluate, self.items, finals))
        seconds = (time.process_time() - start) / len(self.items)
        exported = map(_export_model, self.items, finals)
        return [
            (replace(result, seconds=seconds, model_costs=costs), model_file)
            for result, (model_file, costs) in zip(results, exported, strict=True)
        ]

    @property
    def title(self) -> str:
        families = {finalist.family for item in self.items for finalist in item.finalists}
        return f"refitting {', '.join(sorted(families))} on {self.dataset_label}"

    @property
    def fit_count(self) -> int:
        return sum(len(finalist.trials) for item in self.items for finalist in item.finalists)

    def compute_timeout_seconds(self, trial_timeout: float) -> float:
        return max(MIN_TIMEOUT_SECONDS, 2 * self.fit_count * trial_timeout)

    def _build_ensembles(self, context: WorkerContext) -> list[SelectionEnsemble]:
        ensembles = [_plan_ensemble(item, self.goal, context) for item in self.items]
        fits = [fit for ensemble in ensembles for fit in ensemble.component_fits]
        fit_components(fits, context.device)
        return ensembles


def _plan_ensemble(item: FinalizeItem, goal: Goal, context: WorkerContext) -> SelectionEnsemble:
    rows = SelectionRows.from_splitter(context.dataset(item.dataset), item.splitter)
    finalists = item.selected
    if item.lacks_fold_predictions(goal):
        finalists = [_add_fold_predictions(finalists[0], item, context)]
    plan = EnsemblePlan.fit(finalists, rows.validation_labels, goal)
    get_sets = cache(lambda form: item.steps.ensembler.build_training_sets(item, form, context))
    component_fits = [
        ComponentFit(finalist, get_sets)
        for finalist, _ in plan.weighted_components
        if item.steps.needs_model
    ]
    return SelectionEnsemble(rows, goal, plan, component_fits)


def _add_fold_predictions(
    finalist: TopTrials, item: FinalizeItem, context: WorkerContext
) -> TopTrials:
    (trial,) = finalist.trials
    form = finalist.trainable.get_input_form(trial.config)
    folds = context.get_folds(item.dataset, item.splitter, form)
    fit = ComponentFit(finalist, lambda _: [(fold.encoder, fold.train) for fold in folds])
    fit_components([fit], context.device)
    (models,) = fit.models
    trial = replace(trial, predictions=predict_out_of_fold(models, folds))
    trial = replace(trial, models=item.steps.ensembler.serialize_fold_models(models))
    return replace(finalist, trials=[trial])


def _fit_threshold(item: FinalizeItem, ensemble: SelectionEnsemble) -> FinalEnsemble:
    decision, data = ensemble.plan.decision, item.steps.evaluator.collect_threshold_data(ensemble)
    if data:
        decision = data.adjust_for_top_share(decision, ensemble.goal)
    return FinalEnsemble(ensemble, decision, data)


def _evaluate(item: FinalizeItem, final: FinalEnsemble) -> SelectionResult:
    ensemble = final.ensemble
    result = ensemble.plan.build_result(ensemble.rows.validation_labels, ensemble.goal)
    result = replace(result, decision=final.decision.describe())
    result = item.steps.evaluator.evaluate(result, ensemble, final.decision)
    for export in item.steps.exports:
        result = export.extend_result(result, final)
    return result


def _export_model(
    item: FinalizeItem, final: FinalEnsemble
) -> tuple[bytes | None, dict[str, float]]:
    """Return the model file, if the item has one, and its size and latency."""
    model_files = (export.serialize_model(final) for export in item.steps.exports)
    if not (model_file := next(filter(None, model_files), None)):
        return None, {}
    costs: dict[str, float] = {}
    for export in item.steps.exports:
        costs |= export.measure_model(model_file, final)
    return model_file, costs
