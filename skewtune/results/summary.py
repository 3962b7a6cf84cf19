"""Serializes a study's results as `summary.json`. Its keys are a public interface."""

from dataclasses import asdict
from typing import Any

from skewtune.results.effects import ColumnEffect
from skewtune.results.method_results import ChosenModel, GoalResult, MethodResult
from skewtune.results.operating import OperatingPoint
from skewtune.results.parameters.summary import ParameterSummary
from skewtune.results.pareto import ObjectivePoint
from skewtune.results.study_results import StudyResults
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import BASELINE, BOOSTED_BASELINE
from skewtune.storage.spec import StudySpec

POINT_KEYS = ("flagged", "recall", "precision", "lift", "found", "missed", "false_alarms")


def summarize_study(database: StudyDatabase) -> dict[str, Any]:
    return build_summary(StudyResults(database))


def build_summary(study_results: StudyResults) -> dict[str, Any]:
    """With one tuned method, its entry of `results` is repeated at the top level."""
    spec = study_results.spec
    entries = {result: _serialize_method(result) for result in study_results.methods}
    for result, entry in entries.items():
        if front := study_results.pareto_fronts.get(result.key):
            entry["pareto_front"] = list(map(_serialize_objective_point, front.optimal_points))
    summary: dict[str, Any] = {
        "name": spec.name,
        "metric": spec.objective,
        "finished": study_results.is_finished,
        "ok": study_results.is_ok,
        "replayed": study_results.is_replayed,
        "refit": _serialize_refit(spec),
        "tabulated": spec.tabulate,
        "simulated": study_results.simulation,
        "trials": study_results.trial_counts,
        "wall_seconds": study_results.wall_seconds,
        "devices": study_results.devices,
        "hardware": study_results.hardware,
        "versions": study_results.versions,
        "datasets": study_results.datasets,
        "results": list(entries.values()),
        "parameters": {
            key: _serialize_parameter(entry)
            for key, entry in study_results.parameter_summaries.items()
        },
        "failures": study_results.failures,
    }
    if len(study_results.tuned_methods) == 1:
        (result,) = study_results.tuned_methods
        summary |= entries[result]
        summary["dataset"] = study_results.datasets[result.key.dataset]
        baselines = {one.key.model: entries[one] for one in study_results.baselines}
        summary["baseline"] = baselines.get(BASELINE)
        summary["baseline_lightgbm"] = baselines.get(BOOSTED_BASELINE)
    return summary


def _serialize_refit(spec: StudySpec) -> dict[str, Any] | None:
    if (refit := spec.refit) is None:
        return None
    return {
        "of": refit.of,
        "trained": bool(refit.configs),
        "files": list(refit.files),
        "searched_on": list(refit.searched_on),
    }


def _serialize_method(result: MethodResult) -> dict[str, Any]:
    test, chosen = result.test, result.chosen
    return {
        **result.key._asdict(),
        "status": result.status,
        "error": result.error,
        "selected_on_test": result.key.on_test,
        "test": test.means,
        "test_sd": test.sds,
        "test_folds": test.fold_count,
        "test_complete": test.is_complete,
        "operating_point": test.operating_point and _serialize_point(test.operating_point),
        "calibration": test.calibration,
        **{f"{metric}_interval": interval for metric, interval in test.intervals.items()},
        "best_config": result.best_config,
        "best_family": chosen and chosen.family,
        "best_score": result.best_score,
        "best_from": chosen and _serialize_origin(chosen),
        "ensemble": chosen and chosen.ensemble,
        "decision": chosen and chosen.decision,
        "model_file": result.model_file,
        "untuned": result.is_untuned,
        "untuned_folds": result.untuned_fold_count,
        "in_flight": result.in_flight,
        "pack_size": result.pack_size,
        "cut_by_time": result.cut_by_time,
        "goal": result.goal and _serialize_goal(result.goal),
        "effects": list(map(_serialize_effect, result.effects)),
    }


def _serialize_objective_point(point: ObjectivePoint) -> dict[str, Any]:
    return {"family": point.family, "trial": point.trial, "config": point.config} | point.values


def _serialize_point(point: OperatingPoint) -> dict[str, float | None]:
    return {name: getattr(point, name) for name in POINT_KEYS}


def _serialize_origin(chosen: ChosenModel) -> dict[str, Any]:
    origin = {"seed": chosen.key.seed, "fold": chosen.key.fold}
    return origin | {"given": True} if chosen.is_given else origin


def _serialize_goal(goal: GoalResult) -> dict[str, Any]:
    return asdict(goal) | {"reached": goal.is_reached, "shown": goal.is_significant}


def _serialize_effect(effect: ColumnEffect) -> dict[str, Any]:
    return {
        "column": effect.column,
        "class": effect.class_name,
        "direction": effect.direction,
        "span": effect.span,
        "points": [
            {"label": point.label, "gap": point.is_missing, "probability": point.probability}
            for point in effect.points
        ],
    }


def _serialize_parameter(parameter: ParameterSummary) -> dict[str, Any]:
    entry = asdict(parameter)
    if parameter.ordered:
        for choices in entry["datasets"].values():
            del choices["times_chosen"]
    return entry
