"""How a selection gets its test metrics. Planning chooses one evaluator for each selection."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from skewtune.data.dataset import Dataset
from skewtune.metrics import WeightedLabels
from skewtune.models.inference import explain
from skewtune.models.inference.decision import Decision
from skewtune.models.inference.goal import Goal
from skewtune.models.inference.top_share import probe_model
from skewtune.platform.pipeline.assessment import (
    add_test_metrics,
    assign_clusters,
    compute_bootstrap_sd,
)
from skewtune.platform.pipeline.context import get_weighted_labels
from skewtune.platform.pipeline.ensemble_plan import TopTrials, find_best_family
from skewtune.platform.pipeline.ensemblers import Ensembler
from skewtune.platform.pipeline.protocols import Splitter
from skewtune.platform.pipeline.selection_ensemble import SelectionEnsemble
from skewtune.platform.pipeline.threshold_data import ThresholdData
from skewtune.storage.records import SelectionResult
from skewtune.trainables.capabilities import InputForm
from skewtune.trainables.trial_outputs import TrialOutputs


@dataclass(frozen=True)
class Evaluator(ABC):
    ensembler: Ensembler
    needs_model: ClassVar[bool] = False

    def build_trial_outputs(
        self, dataset: Dataset, splitter: Splitter, form: InputForm
    ) -> TrialOutputs:
        return self.ensembler.trial_outputs

    def select_finalists(self, finalists: Sequence[TopTrials]) -> Sequence[TopTrials]:
        return finalists

    def needs_fold_predictions(self, goal: Goal) -> bool:
        return not goal.takes_raw_scores

    def collect_threshold_data(self, ensemble: SelectionEnsemble) -> ThresholdData | None:
        """Return None if the threshold of `ensemble.plan` is final."""
        return None

    @abstractmethod
    def evaluate(
        self, result: SelectionResult, ensemble: SelectionEnsemble, decision: Decision
    ) -> SelectionResult:
        """Return `result` with the test metrics and predictions."""


@dataclass(frozen=True)
class HeldOutEvaluator(Evaluator):
    """The fitted ensemble predicts test rows that had no part in any choice."""

    computes_importance: bool = False
    always_probes: bool = False  # so that `refit --top` needs no training
    needs_model = True

    def collect_threshold_data(self, ensemble: SelectionEnsemble) -> ThresholdData | None:
        rows, plan = ensemble.rows, ensemble.plan
        if ensemble.goal.takes_raw_scores:
            return None
        assert plan.scores is not None
        data = ThresholdData(WeightedLabels.concatenate(rows.validation_labels), plan.scores, {})
        if not self.always_probes and data.supports(ensemble.goal):
            return data
        model = ensemble.build_model(plan.decision)
        labels = get_weighted_labels(rows.dataset, rows.train)
        return replace(data, probe=probe_model(model, rows.train_x, labels))

    def evaluate(
        self, result: SelectionResult, ensemble: SelectionEnsemble, decision: Decision
    ) -> SelectionResult:
        dataset, test = ensemble.rows.dataset, ensemble.rows.test
        if not len(test):
            return result
        model, x = ensemble.build_model(decision), dataset.x[test]
        result = _add_test_results(result, ensemble, decision, [test], model.predict_scores(x))
        if not self.computes_importance:
            return result
        labels = get_weighted_labels(dataset, test)
        importance = explain.compute_importance(model, x, labels, dataset.feature_indices)
        return replace(result, importance=importance)


class RecordingEvaluator(Evaluator):
    """For `tabulate`: every trial predicts the test rows, and a replay reads those predictions."""

    def build_trial_outputs(
        self, dataset: Dataset, splitter: Splitter, form: InputForm
    ) -> TrialOutputs:
        return self.ensembler.build_test_outputs(dataset, splitter, form)

    def evaluate(
        self, result: SelectionResult, ensemble: SelectionEnsemble, decision: Decision
    ) -> SelectionResult:
        rows, scores = ensemble.rows, ensemble.plan.combine_test_predictions()
        result = _add_test_results(result, ensemble, decision, [rows.test], scores)
        labels = WeightedLabels.concatenate(rows.validation_labels)
        result.arrays["inner_y"] = labels.y
        if labels.weights is not None:
            result.arrays["inner_weights"] = labels.weights
        result.arrays["inner_sizes"] = np.array([len(fold) for fold in rows.validation])
        result.arrays["is_bagged"] = np.array([self.ensembler.is_bagged])
        return result


class PaperEvaluator(Evaluator):
    """The papers' protocols report the best trial, on the rows that selected it."""

    def select_finalists(self, finalists: Sequence[TopTrials]) -> Sequence[TopTrials]:
        best = find_best_family(finalists)
        return [replace(best, trials=best.trials[:1])]

    def needs_fold_predictions(self, goal: Goal) -> bool:
        return True

    def evaluate(
        self, result: SelectionResult, ensemble: SelectionEnsemble, decision: Decision
    ) -> SelectionResult:
        scores = ensemble.plan.scores
        assert scores is not None
        return _add_test_results(result, ensemble, decision, ensemble.rows.validation, scores)


def _add_test_results(
    result: SelectionResult,
    ensemble: SelectionEnsemble,
    decision: Decision,
    test_folds: list[np.ndarray],
    scores: np.ndarray,
) -> SelectionResult:
    dataset, goal = ensemble.rows.dataset, ensemble.goal
    labels = [get_weighted_labels(dataset, rows) for rows in test_folds]
    result = add_test_metrics(result, labels, scores, decision, goal)
    result.arrays["rows"] = np.concatenate(test_folds)
    if len(test_folds) > 1:
        return result
    result.arrays.update(assign_clusters(dataset, test_folds[0]))
    return replace(result, bootstrap_sd=compute_bootstrap_sd(result.arrays, goal))
