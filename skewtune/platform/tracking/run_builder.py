"""Builds the runs of each level: a summary for each method, its searches, and their trials."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from skewtune.metrics import apply_sign
from skewtune.platform.tracking.layout import TrackedSearch
from skewtune.platform.tracking.runs import RunContent, RunHeader
from skewtune.platform.tracking.stores.base import MetricPoint
from skewtune.platform.tracking.summaries import MethodSummary
from skewtune.platform.tracking.timeline import Timeline
from skewtune.reporting.styles import MethodStyles
from skewtune.results.curves import Curve, average_curves
from skewtune.results.formatting import compute_imbalance, format_metric_name
from skewtune.results.method_results import MethodResult, average_folds
from skewtune.results.methods import MethodKey, SelectionRecord
from skewtune.results.parameters.scale import is_number
from skewtune.results.pareto import ParetoFront
from skewtune.storage.database import StudyDatabase
from skewtune.storage.records import SelectionKey, SelectionResult, TaskExecution, Trial

ORDER_TAG = "order"  # what the stored views sort by
# Of the columns that MLflow shows without a stored view, only Source can hold the score.
SOURCE_TAG = "mlflow.source.name"
CURVE_POINTS = 200
# MLflow's charts sample a metric that has over 320 steps, and a trial takes two.
MAX_PLOTTED_TRIALS = 150
# The prefix of the metrics whose steps are a method's trials.
TRIALS_PREFIX = "trials"
STATUSES = {"failed": "FAILED", "unfinished": "KILLED"}


def make_summary_key(method: MethodKey) -> str:
    return f"method/{method}"


def make_search_key(search_id: int) -> str:
    return f"search/{search_id}"


def make_trial_key(search_id: int, number: int) -> str:
    return f"trial/{search_id}/{number}"


def get_score_prefix(on_test: bool) -> str:
    return "selected_on_test" if on_test else "test"


class RunBuilder:
    """Converts the database's records into run headers and contents."""

    def __init__(self, database: StudyDatabase, timeline: Timeline, parameter: str | None) -> None:
        """`parameter` is the one to plot."""
        self._database, self._spec, self._timeline = database, database.get_spec(), timeline
        self._datasets = database.get_datasets()
        self._styles, self._parameter = MethodStyles(self._spec), parameter

    def build_trial_run(
        self,
        selection: SelectionKey,
        search: TrackedSearch,
        trial: Trial,
        span: tuple[float, float],
    ) -> tuple[RunHeader, RunContent]:
        """The run's duration is its task's. The metric `seconds` is the trial's share of it."""
        started, seconds = span
        parent = self._build_search_header(selection, search, result=None)
        key = make_trial_key(search.id, trial.number)
        tags = {**parent.tags, "level": "trial", "trial": trial.number}
        score = None if trial.score is None else apply_sign(self._spec.objective, trial.score)
        content = RunContent(
            _to_run_status(trial.status),
            seconds,
            {"score": score, "seconds": trial.seconds, "member_steps": trial.member_steps},
            trial.config,
            {"status": trial.status, "error": trial.error}
            | _build_execution_tags(self._timeline.get_execution(trial.job)),
        )
        name = f"trial {trial.number} · {trial.status if score is None else format(score, '.3f')}"
        return RunHeader(key, name, started, tags, parent), content

    def build_search_run(
        self, entry: SelectionRecord, search: TrackedSearch
    ) -> tuple[RunHeader, RunContent]:
        """The run's duration is the sum of its trials' compute time."""
        result, trials = entry.result, self._database.get_trials(search.id)
        is_chosen = result is not None and result.best.get("family") == search.family
        best = result.best["config"] if result and is_chosen else {}
        seconds = math.fsum(trial.seconds for trial in trials)
        test_means = average_folds(result.test if result else [])
        test_metrics = {name: mean for name, mean in test_means.items() if mean is not None}
        metrics = {
            "compute_seconds": seconds,
            "searcher_seconds": search.state.thinking_seconds if search.state else None,
            "imbalance": self._compute_imbalance(entry.key.dataset),
            **_prefix_keys(get_score_prefix(entry.key.on_test), test_metrics),
            **_prefix_keys("chosen", _select_numbers(best, search.plan["searched"])),
        }
        status = result.status if result else "unfinished"
        tags = {
            "status": status,
            "error": result and result.error,
            "in_flight": search.plan["in_flight"],
            "pack_size": search.plan["pack_size"],
            **_prefix_keys("best", best),
            **_prefix_keys("version", self._timeline.get_versions([result] if result else [])),
        }
        params = _prefix_keys("space", search.plan["space"])
        curves = _iterate_curve_points(
            [Curve.from_trials(trials)] if trials else [], self._spec.objective
        )
        metrics = self._prepend_headline(metrics, entry.key.on_test)
        content = RunContent(_to_run_status(status), seconds, metrics, params, tags, list(curves))
        return self._build_search_header(entry.key, search, result), content

    def build_summary_run(
        self, summary: MethodSummary, rank: int, model_digest: str | None
    ) -> tuple[RunHeader, RunContent]:
        """The run's duration is the mean compute time of one search."""
        result, method = summary.result, summary.result.method
        refits = [selection.seconds for selection in method.results]
        metrics = {
            "imbalance": self._compute_imbalance(method.key.dataset),
            "refit_seconds": fmean(refits) if refits else None,
            "threshold": result.decision.get("threshold") if result.model_file else None,
            **(result.chosen.costs if result.chosen else {}),
            **_prefix_keys(get_score_prefix(method.key.on_test), result.test.means),
            **_prefix_keys("chosen", _select_numbers(summary.chosen_values, summary.chosen_values)),
        }
        seconds, curves = 0.0, []
        if summary.cost:
            efficiency = summary.cost.efficiency
            seconds = efficiency.get_mean_cost("seconds")
            metrics["compute_seconds"] = round(seconds, 4)  # MLflow's table shows every digit
            metrics["searcher_seconds"] = efficiency.thinking_seconds
            for axis, cost in summary.cost.to_target.items():
                metrics[f"{axis}_to_target"] = round(cost, 1 if axis == "trials" else 4)
            search_curves = [history.curve for history in efficiency.histories]
            curves = list(_iterate_curve_points(search_curves, self._spec.objective))
            # MLflow's steps are integers, so an axis in seconds needs a metric of its own.
            steps = [point.step for point in curves if point.name == "best_score_by_ms"]
            curves += [MetricPoint("seconds", step / 1000, step) for step in steps]
        curves += _iterate_pareto_points(summary.pareto_front)
        curves += self._iterate_trial_points(summary)
        # Without a saved model, several searches have no one best config.
        has_one_config = result.model_file or len(method.selections) == 1
        dataset_number = list(self._datasets).index(method.key.dataset) + 1
        tags = {
            "status": result.status,
            "error": result.error,
            "in_flight": result.in_flight,
            "pack_size": result.pack_size,
            "seed": ",".join(map(str, self._spec.seeds)),
            "model_digest": model_digest,
            ORDER_TAG: f"{dataset_number:04}.{rank:04}",
            SOURCE_TAG: self._format_score(result),
            **_prefix_keys("best", (result.best_config or {}) if has_one_config else {}),
            **_prefix_keys("version", self._timeline.get_versions(method.results)),
        }
        params, metrics = method.key._asdict(), self._prepend_headline(metrics, method.key.on_test)
        content = RunContent(_to_run_status(result.status), seconds, metrics, params, tags, curves)
        return self._build_summary_header(method.key), content

    def _prepend_headline(self, metrics: dict[str, Any], on_test: bool) -> dict[str, Any]:
        """Repeat the score, runtime and parameter under numbered names.

        MLflow's comparison of runs sorts metrics by name, shows seven, and plots the first logged.
        """
        score = f"{get_score_prefix(on_test)}.{self._spec.objective}"
        names = score, "compute_seconds", f"chosen.{self._parameter}"
        return {f"{n}. {name}": metrics.get(name) for n, name in enumerate(names, 1)} | metrics

    def _format_score(self, result: MethodResult) -> str | None:
        if (score := result.test.means.get(self._spec.objective)) is None:
            return None
        suffix = ", selected on test" if result.key.on_test else ""
        return f"{score:.3f} {format_metric_name(self._spec.objective)}{suffix}"

    def _iterate_trial_points(self, summary: MethodSummary) -> Iterator[MetricPoint]:
        """The trials as a line with a gap between all points. Only a line chart has a log axis."""
        pairs = summary.list_trial_scores(self._parameter) if self._parameter else []
        # A fixed stride could select the same few trial numbers in every search.
        sample = sorted(random.Random(0).sample(pairs, min(len(pairs), MAX_PLOTTED_TRIALS)))
        points = [point for value, score in sample for point in ((value, score), (value, math.nan))]
        for step, (value, score) in enumerate(points[:-1]):
            yield MetricPoint(f"{TRIALS_PREFIX}.{self._parameter}", value, step)
            yield MetricPoint(
                f"{TRIALS_PREFIX}.score", apply_sign(self._spec.objective, score), step
            )

    def _build_summary_header(self, key: MethodKey) -> RunHeader:
        name = " · ".join(key if len(self._spec.protocol) > 1 else key[:3])
        tags = self._build_method_tags(key) | {"level": "summary"}
        return RunHeader(make_summary_key(key), name, self._timeline.get_method_start(key), tags)

    def _build_search_header(
        self, key: SelectionKey, search: TrackedSearch, result: SelectionResult | None
    ) -> RunHeader:
        parent, run_key = (
            self._build_summary_header(MethodKey.from_selection(key)),
            make_search_key(search.id),
        )
        parts = key.dataset, search.family, key.searcher, f"seed {key.seed}", f"fold {key.fold}"
        search_tags = {
            "level": "search",
            "seed": key.seed,
            "fold": key.fold,
            "family": search.family,
        }
        tags = {**parent.tags, **search_tags}
        started = self._timeline.get_search_start(search.id, result)
        return RunHeader(run_key, " · ".join(parts), started, tags, parent)

    def _build_method_tags(self, key: MethodKey) -> dict[str, Any]:
        return key._asdict() | {
            "dataset_digest": self._datasets[key.dataset]["digest"],
            "metric": self._spec.objective,
            "selected_on_test": key.on_test,
            "replayed": True if self._spec.replay else None,
            "mlflow.runColor": self._styles.get_style(key.model, key.searcher).colour,
        }

    def _compute_imbalance(self, dataset: str) -> float:
        return compute_imbalance(self._datasets[dataset]["description"])


def _select_numbers(config: dict[str, Any], names: Iterable[str]) -> dict[str, float]:
    return {name: config[name] for name in names if is_number(config.get(name))}


def _prefix_keys(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in values.items()}


def _iterate_pareto_points(front: ParetoFront | None) -> Iterator[MetricPoint]:
    for step, point in enumerate(front.optimal_points if front else []):
        for name, value in (point.values | {"trial": point.trial}).items():
            yield MetricPoint(f"pareto.{name}", value, step)


def _to_run_status(status: str) -> str:
    return STATUSES.get(status, "FINISHED")


def _build_execution_tags(execution: TaskExecution | None) -> dict[str, Any]:
    return (
        {"node": execution.node, "device": execution.device, "gpu_share": execution.gpus}
        if execution
        else {}
    )


def _iterate_curve_points(curves: Sequence[Curve], metric: str) -> Iterator[MetricPoint]:
    """The mean best score so far: against trials, and against milliseconds of compute."""
    scored = [curve for curve in curves if not math.isnan(curve.best[-1])]
    if not scored:
        return
    for name, axis, unit in (("best_score", "trials", 1), ("best_score_by_ms", "seconds", 1000)):
        positions, values = average_curves(scored, axis, point_count=CURVE_POINTS)
        steps = [round(position * unit) for position in positions.tolist()]
        by_step = dict(zip(steps, values.mean(0).tolist(), strict=True))
        yield from (
            MetricPoint(name, apply_sign(metric, value), step) for step, value in by_step.items()
        )
