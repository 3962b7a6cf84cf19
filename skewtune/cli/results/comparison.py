"""Prints the results of a study of several methods or datasets."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean

from skewtune.cli.console import output, print_paragraph, print_table
from skewtune.cli.results.formatting import (
    ON_TEST,
    format_metric,
    format_model_name,
    format_number,
    print_truncated_table,
)
from skewtune.cli.results.parameters import format_choices, print_choices, print_recommendations
from skewtune.metrics import apply_sign
from skewtune.results.conclusion import format_answer
from skewtune.results.formatting import (
    REPLAYED,
    compute_imbalance,
    format_count,
    format_duration,
    format_parameter_name,
    format_speed_up,
)
from skewtune.results.method_results import MethodResult
from skewtune.results.methods import MethodKey
from skewtune.results.outcome_counts import describe_top_share
from skewtune.results.study_results import StudyResults

# Longer tables are truncated or aggregated. The report has them in full.
MAX_ROWS, MAX_DATASETS, MAX_METRICS = 24, 40, 4
FORMATS = {"flagged": ".1%", "precision": ".3f", "lift": ".1f"}
METHOD_FIELDS = ("model", "searcher", "protocol")


def print_comparison(study_results: StudyResults) -> None:
    method_results, parameters = study_results.methods, study_results.parameter_summaries
    methods = {_get_key_fields(result.key, METHOD_FIELDS) for result in study_results.tuned_methods}
    if study_results.is_replayed:
        output.print(REPLAYED)
    if len(methods) == 1:
        _print_by_dataset(study_results)
    elif len(method_results) <= MAX_ROWS:
        _print_all_results(study_results)
    else:
        _print_by_method(study_results)
    if any(result.key.on_test for result in method_results):
        output.print(f"Under a paper's protocol, figures are {ON_TEST}.")
    _print_searchers(study_results)
    if len(study_results.datasets) == 1:
        print_choices(parameters)
    elif len(parameters) > 1:
        print_recommendations(parameters)
    output.print()
    print_paragraph(format_answer(study_results))


def _print_by_dataset(study_results: StudyResults) -> None:
    """One method's score on each dataset, with its choices of the first parameter."""
    metric, descriptions = study_results.metric, study_results.datasets
    method_results = sorted(
        study_results.tuned_methods, key=lambda r: compute_imbalance(descriptions[r.key.dataset])
    )
    baselines = {(one.key.model, one.key.dataset): one for one in study_results.baselines}
    baseline_models = list(dict.fromkeys(model for model, _ in baselines))
    first_parameter = next(iter(study_results.parameter_summaries.values()), None)
    header = ["dataset", "imbalance", metric, *map(format_model_name, baseline_models)]
    point_metrics = _list_point_metrics(study_results)
    header += point_metrics
    if first_parameter:
        header += [
            f"median {format_parameter_name(first_parameter.name)}",
            "range",
            "score is flat for",
        ]
    lines = []
    for result in method_results:
        dataset = result.key.dataset
        line = [
            dataset,
            f"{compute_imbalance(descriptions[dataset]):.1f}",
            format_metric(result, metric),
        ]
        line += [format_metric(baselines[model, dataset], metric) for model in baseline_models]
        line += _format_point_metrics([result], point_metrics)
        if first_parameter and dataset in first_parameter.datasets:
            line += format_choices(first_parameter, first_parameter.datasets[dataset])
        lines.append(line)
    print_truncated_table(header, lines, MAX_DATASETS)


def _print_all_results(study_results: StudyResults) -> None:
    method_results, metrics = study_results.methods, _list_metrics(study_results)
    keys = _list_varying_fields(
        [result.key for result in method_results], ("dataset", *METHOD_FIELDS)
    )
    point_metrics, lines = _list_point_metrics(study_results), []
    for result in method_results:
        metric_cells = [format_metric(result, metric) for metric in metrics]
        lines.append(
            [
                *_get_key_fields(result.key, keys),
                *metric_cells,
                *_format_point_metrics([result], point_metrics),
            ]
        )
    print_table([*keys, *metrics, *point_metrics], lines)


def _print_by_method(study_results: StudyResults) -> None:
    """Means over each method's finished datasets, with their count."""
    metrics = _list_metrics(study_results)
    # `auto` may resolve to a different held-out protocol on each dataset.
    method_keys = {
        result: result.key if result.key.on_test else result.key._replace(protocol="held out")
        for result in study_results.methods
    }
    keys = _list_varying_fields(method_keys.values(), METHOD_FIELDS)
    finished: dict[tuple[str, ...], list[MethodResult]] = defaultdict(list)
    for result, method_key in method_keys.items():
        group = finished[_get_key_fields(method_key, keys)]
        if result.test.is_complete:
            group.append(result)

    def compute_mean(method: tuple[str, ...], metric: str) -> float | None:
        scores = [
            s for result in finished[method] if (s := result.test.means.get(metric)) is not None
        ]
        return fmean(scores) if scores else None

    def get_sort_key(method: tuple[str, ...]) -> tuple[bool, int, float]:
        on_test = any(result.key.on_test for result in finished[method])
        score = compute_mean(method, metrics[0])
        signed_score = -math.inf if score is None else apply_sign(metrics[0], score)
        return on_test, -len(finished[method]), -signed_score

    point_metrics, lines = _list_point_metrics(study_results), []
    for method in sorted(finished, key=get_sort_key):
        means = [format_number(compute_mean(method, metric), ".3f") for metric in metrics]
        means += _format_point_metrics(finished[method], point_metrics)
        lines.append([*method, len(finished[method]), *means])
    print_truncated_table([*keys, "datasets", *metrics, *point_metrics], lines, MAX_ROWS)


def _list_point_metrics(study_results: StudyResults) -> list[str]:
    """The attributes of `OperatingPoint` that a comparison table shows."""
    method_results = [result for result in study_results.methods if result.test.operating_point]
    if any(map(describe_top_share, method_results)):
        return ["flagged", "precision", "lift"]
    return ["flagged"] if method_results else []


def _format_point_metrics(method_results: list[MethodResult], names: list[str]) -> list[str]:
    """The mean of each of `names` over `method_results`."""
    points, cells = (
        [result.test.operating_point for result in method_results if result.test.operating_point],
        [],
    )
    for name in names:
        values = [value for point in points if (value := getattr(point, name)) is not None]
        cells.append(format_number(fmean(values) if values else None, FORMATS[name]))
    return cells


def _print_searchers(study_results: StudyResults) -> None:
    if not (entries := study_results.searchers):
        return
    columns = {
        "searcher": list(entries),
        "regret": [format_number(entry.regret, ".3f") for entry in entries.values()],
        "held out": [format_number(entry.held_out_regret, ".3f") for entry in entries.values()],
        "compute time": [format_duration(entry.seconds) for entry in entries.values()],
    }
    if any(entry.speed_up for entry in entries.values()):
        columns["speed-up over random"] = [
            format_speed_up(entry.speed_up, entry.speed_up_interval) if entry.speed_up else "-"
            for entry in entries.values()
        ]
    if simulated := study_results.simulation:
        wall_times = simulated["wall_seconds"]
        columns[f"simulated on {format_count(simulated['workers'], 'worker')}"] = [
            format_duration(wall_times[searcher]) if searcher in wall_times else "-"
            for searcher in entries
        ]
    output.print("\nnormalised regret of the best trial and on held-out rows; times of one search")
    print_table(list(columns), zip(*columns.values(), strict=True))


def _list_metrics(study_results: StudyResults) -> list[str]:
    measured = [name for result in study_results.methods for name in result.test.means]
    # With `--top`, precision and lift replace two metrics.
    n_shown = MAX_METRICS - 2 if "lift" in _list_point_metrics(study_results) else MAX_METRICS
    return list(dict.fromkeys([study_results.metric, *measured]))[:n_shown]


def _list_varying_fields(keys: Collection[MethodKey], fields: Sequence[str]) -> list[str]:
    return [field for field in fields if len({getattr(key, field) for key in keys}) > 1]


def _get_key_fields(key: MethodKey, fields: Sequence[str]) -> tuple[str, ...]:
    return tuple(getattr(key, field) for field in fields)
