"""The test score against a parameter, where a study's models differ only in that."""

import math

from skewtune.reporting.blocks import Block
from skewtune.reporting.canvas import Canvas, format_label, set_log_scale
from skewtune.reporting.paper import PUBLISHED, PaperComparison, get_column_title
from skewtune.reporting.styles import BLUE, GREY, ORANGE, SeriesStyle
from skewtune.results.formatting import format_metric_name, format_parameter_name
from skewtune.results.study_results import StudyResults
from skewtune.storage.spec import StudySpec

MAX_PANELS = 12


def render_sweep(study_results: StudyResults, paper: PaperComparison) -> list[Block]:
    if not (swept := _find_swept_parameter(study_results.spec)) or not paper.protocols:
        return []
    parameter, values = swept
    name, metric = format_parameter_name(parameter), study_results.metric
    datasets = paper.protocols[0].datasets[:MAX_PANELS]
    panels = {
        dataset: _collect_series(dataset, list(values), metric, paper) for dataset in datasets
    }
    keys = list(dict.fromkeys(key for series in panels.values() for key in series))
    title = f"{format_metric_name(metric)} against {name}"
    canvas = Canvas(title, len(datasets), 2 if len(datasets) in (1, 2, 4) else 3, 2.2, keys)
    lines = {}
    for axes, (dataset, series) in zip(canvas.panels, panels.items(), strict=True):
        for key, (colour, scores) in series.items():
            options = SeriesStyle.from_colour(colour).to_line_options(markevery=1)
            (lines[key],) = axes.plot(list(values.values()), scores, **options)
        axes.set_xlabel(f"{format_label(name)}, on {format_label(dataset)}")
        axes.set_ylabel(format_label(format_metric_name(metric)))
        if parameter == "tau":
            set_log_scale(axes, "x")
    canvas.legend([lines[key] for key in keys])
    return [canvas.to_picture("sweep", f"{title}, on test rows.")]


def _collect_series(
    dataset: str, models: list[str], metric: str, paper: PaperComparison
) -> dict[str, tuple[str, list[float]]]:
    """By its name in the legend: a line's colour, and its score for each model."""
    series = {}
    published = [paper.get_published_values(dataset, model).get(metric) for model in models]
    if any(published):
        series[PUBLISHED] = GREY, [entry.value if entry else math.nan for entry in published]
    for protocol_results in paper.protocols:
        method_results = [protocol_results.by_method.get((dataset, model)) for model in models]
        scores = [entry.get_score(metric) if entry else math.nan for entry in method_results]
        series[get_column_title(protocol_results)] = (
            (ORANGE if protocol_results.on_test else BLUE),
            scores,
        )
    return series


def _find_swept_parameter(spec: StudySpec) -> tuple[str, dict[str, float]] | None:
    """The parameter, and each model's value of it in rising order."""
    kinds = {(model.name, model.preset, *model.set) for model in spec.models}
    if len(spec.models) < 3 or len(spec.searchers) > 1 or len(kinds) > 1:
        return None
    if len(spec.models[0].set) != 1:
        return None
    (parameter,) = spec.models[0].set
    values = {model.title: model.set[parameter] for model in spec.models}
    if not all(isinstance(value, int | float) for value in values.values()):
        return None
    return parameter, dict(sorted(values.items(), key=lambda item: item[1]))
