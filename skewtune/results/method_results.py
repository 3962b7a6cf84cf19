"""The result of one method on one dataset, as the terminal, the report and MLflow show it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import numpy as np

from skewtune.results.calibration import CalibrationCheck, check_calibration
from skewtune.results.effects import ColumnEffect, summarize_effects
from skewtune.results.formatting import BASELINE_NAMES
from skewtune.results.methods import Method, MethodKey, to_metric_value
from skewtune.results.operating import OperatingPoint
from skewtune.results.predictions import HeldOutPredictions
from skewtune.results.sampling_error import compute_effective_count
from skewtune.results.statistics import compute_wilson_interval
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import FINAL, PAPER, SelectionKey, SelectionResult
from skewtune.storage.spec import StudySpec

type Metrics = dict[str, float | None]


@dataclass(frozen=True)
class HeldOutMetrics:
    """Metrics over all test folds and seeds. They remain valid if the final model failed."""

    means: Metrics
    sds: Metrics  # over folds, or over bootstrap resamples of a single fold
    fold_count: int
    is_complete: bool
    operating_point: OperatingPoint | None
    intervals: dict[str, list[float] | None]  # 95%, of recall and precision at `operating_point`
    calibration: CalibrationCheck | None


@dataclass(frozen=True)
class ChosenModel:
    """The choice of the search behind the saved model or, without one, of the first search."""

    family: str
    config: dict[str, Any]
    score: float | None  # on validation rows; None if no trial was scored
    key: SelectionKey
    is_given: bool  # a refit took the configs from its source study
    is_untuned: bool  # trials were planned, and none finished
    ensemble: list[dict[str, Any]]  # as in `SelectionResult`, with the metric's own sign
    decision: dict[str, Any]
    file: str | None  # relative to the study directory
    costs: dict[str, float]  # as `SelectionResult.model_costs`

    def describe_origin(self) -> str:
        """Name the search, so that `config` is not mistaken for a mean over searches."""
        if self.is_given:
            return "those that the study chose"
        if self.key.fold == FINAL:
            return "one search, on all rows"
        if self.key.fold == PAPER:
            return f"one search, with seed {self.key.seed}"
        return f"one search, with seed {self.key.seed} on fold {self.key.fold}"


@dataclass(frozen=True)
class GoalResult:
    """Whether held-out rows met `min_recall` or `min_precision`."""

    metric: str
    requested: float
    held_out: float | None
    interval: list[float] | None

    @property
    def is_reached(self) -> bool:
        # The mean of folds that each reach 0.9 exactly must reach it too.
        return self.held_out is not None and round(self.held_out, 10) >= self.requested

    @property
    def is_significant(self) -> bool:
        return self.is_reached and self.interval is not None and self.interval[0] >= self.requested


@dataclass(frozen=True, eq=False)
class MethodResult:
    name: str
    method: Method
    status: str  # "ok", "unfinished", "not applicable" or "failed"
    error: str | None
    test: HeldOutMetrics
    chosen: ChosenModel | None  # None until a selection has succeeded
    untuned_fold_count: int
    goal: GoalResult | None
    effects: list[ColumnEffect]
    in_flight: int
    pack_size: int
    cut_by_time: bool

    @property
    def key(self) -> MethodKey:
        return self.method.key

    @property
    def model_file(self) -> str | None:
        return self.chosen.file if self.chosen else None

    @property
    def decision(self) -> dict[str, Any]:
        return self.chosen.decision if self.chosen else {}

    @property
    def best_config(self) -> dict[str, Any] | None:
        """None if no search chose one. Default settings are not a best config."""
        return self.chosen.config if self.chosen and not self.chosen.is_untuned else None

    @property
    def best_score(self) -> float | None:
        return self.chosen.score if self.chosen else None

    @property
    def is_untuned(self) -> bool:
        return self.chosen is not None and self.chosen.is_untuned

    @property
    def awaits_folds(self) -> bool:
        return self.status == "unfinished" and not self.test.is_complete

    def get_score(self, metric: str) -> float:
        """NaN unless every fold has finished, since folds differ in difficulty."""
        value = self.test.means.get(metric) if self.test.is_complete else None
        return math.nan if value is None else value

    def get_split_scores(self, metric: str) -> dict[SelectionKey, float]:
        """By a key without model and searcher. Empty unless every fold has finished."""
        if not self.test.is_complete:
            return {}
        scores = defaultdict(list)
        for _, key, result in self.method.tested:
            for fold in result.test if result else []:
                if (score := fold.get(metric)) is not None:
                    scores[key._replace(model="", searcher="")].append(score)
        return {key: fmean(folds) for key, folds in scores.items()}


def load_method_results(methods: Sequence[Method], database: StudyDatabase) -> list[MethodResult]:
    spec, datasets = database.get_spec(), database.get_datasets()
    return [
        _load_result(method, database, spec, datasets[method.key.dataset]["description"])
        for method in methods
    ]


def average_folds(folds: Sequence[Metrics]) -> Metrics:
    """The mean of each metric over the folds where it is defined."""
    return {name: fmean(values) if values else None for name, values in _transpose(folds).items()}


def _transpose(folds: Sequence[Metrics]) -> dict[str, list[float]]:
    return {
        name: [value for fold in folds if (value := fold.get(name)) is not None]
        for name in (folds[0] if folds else ())
    }


def _load_result(
    method: Method, database: StudyDatabase, spec: StudySpec, description: dict[str, Any]
) -> MethodResult:
    searches = [search for entry in method.selections for search in database.get_searches(entry.id)]
    plans = [plan for _, _, plan, _ in searches]
    # The baseline plans no trial, and nor does a paper's model with nothing to choose.
    has_trials = not method.is_baseline and any(plan["trials"] for plan in plans)
    successes = {key: r for _, key, r in method.selections if r and r.status == "ok"}
    untuned = {key for key, r in successes.items() if has_trials and r.best["score"] is None}
    status, error = _get_status(method)
    test = _compute_held_out_metrics(method, database)
    return MethodResult(
        name=_format_name(method, spec),
        method=method,
        status=status,
        error=error,
        test=test,
        chosen=_find_chosen_model(successes, untuned, spec) if successes else None,
        untuned_fold_count=sum(len(successes[key].test) for key in untuned),
        goal=_check_goal(test, method.key, spec),
        effects=summarize_effects(method, description),
        in_flight=plans[0]["in_flight"],
        pack_size=plans[0]["pack_size"],
        cut_by_time=any(state.cut for *_, state in searches if state),
    )


def _format_name(method: Method, spec: StudySpec) -> str:
    if method.is_baseline:
        return BASELINE_NAMES[method.key.model]
    if len(spec.searchers) == 1:
        return method.key.model
    if len(spec.models) == 1:
        return method.key.searcher
    return f"{method.key.model} · {method.key.searcher}"


def _get_status(method: Method) -> tuple[str, str | None]:
    """The status and its error."""
    results = method.results
    for status in ("failed", "not applicable"):
        for result in results:
            if result.status == status:
                return status, result.error
    return "ok" if len(results) == len(method.selections) else "unfinished", None


def _compute_held_out_metrics(method: Method, database: StudyDatabase) -> HeldOutMetrics:
    results = [entry.result for entry in method.tested if entry.result]
    # A mean over only the successful folds would be biased.
    if any(result.status != "ok" for result in results):
        results = []
    folds = [fold for result in results for fold in result.test]
    sds = {
        name: stdev(values) if len(values) > 1 else None
        for name, values in _transpose(folds).items()
    }
    point, intervals, calibration = None, {}, None
    if folds and (matrix := method.confusion) is not None and method.positive_index is not None:
        point = OperatingPoint.from_confusion(matrix, method.positive_index)
        intervals = _compute_intervals(method, matrix, method.positive_index, database)
        calibration = _check_calibration(method, method.positive_index, database)
    return HeldOutMetrics(
        means=average_folds(folds),
        sds=results[0].bootstrap_sd if len(folds) == 1 else sds,
        fold_count=len(folds),
        is_complete=bool(folds) and len(results) == len(method.tested),
        operating_point=point,
        intervals=intervals,
        calibration=calibration,
    )


def _check_calibration(
    method: Method, positive_index: int, database: StudyDatabase
) -> CalibrationCheck | None:
    """None unless the method saved a calibrated model."""
    if not any(result.model and result.decision.get("calibrated") for result in method.results):
        return None
    predictions = HeldOutPredictions.from_method(method, database)
    return check_calibration(predictions.to_one_vs_rest(positive_index)) if predictions else None


def _compute_intervals(
    method: Method, matrix: np.ndarray, positive_index: int, database: StudyDatabase
) -> dict[str, list[float] | None]:
    """Wilson intervals of recall and precision, from the positive and the flagged row counts."""
    point = OperatingPoint.from_confusion(matrix, positive_index)
    predictions = HeldOutPredictions.from_method(method, database)
    if predictions and (predictions.truth.weights is not None or predictions.clusters is not None):
        rows = predictions.to_one_vs_rest(positive_index)
        subsets = rows[rows.truth.y == 1], rows[rows.flagged == 1]
        sizes = np.array(
            [
                compute_effective_count(
                    subset.truth.y == subset.flagged, subset.weights, subset.clusters
                )
                for subset in subsets
            ]
        )
    else:
        sizes = np.array([matrix[positive_index].sum(), matrix[:, positive_index].sum()])
        # Further seeds test the same rows again, so they must not narrow the intervals.
        sizes = sizes / len({key.seed for _, key, result in method.tested if result})
    n_positive, n_flagged = sizes / method.key.repeat_count
    return {
        "recall": compute_wilson_interval((point.recall or 0) * n_positive, n_positive),
        "precision": compute_wilson_interval((point.precision or 0) * n_flagged, n_flagged),
    }


def _find_chosen_model(
    successes: Mapping[SelectionKey, SelectionResult], untuned: set[SelectionKey], spec: StudySpec
) -> ChosenModel:
    key = next((key for key, result in successes.items() if result.model), next(iter(successes)))
    result = successes[key]
    return ChosenModel(
        family=result.best["family"],
        config=result.best["config"],
        score=to_metric_value(spec.objective, result.best["score"]),
        key=key,
        is_given=bool(spec.refit and spec.refit.configs),
        is_untuned=key in untuned,
        ensemble=[
            part | {"score": to_metric_value(spec.objective, part["score"])}
            for part in result.ensemble
        ],
        decision=result.decision,
        file=result.model,
        costs=result.model_costs,
    )


def _check_goal(test: HeldOutMetrics, key: MethodKey, spec: StudySpec) -> GoalResult | None:
    if spec.min_recall is not None:
        metric, requested = "recall", spec.min_recall
    elif spec.min_precision is not None:
        metric, requested = "precision", spec.min_precision
    else:
        return None
    held_out = None if key.on_test else test.means.get(metric)
    interval = None if held_out is None else test.intervals.get(metric)
    return GoalResult(metric, requested, held_out, interval)
