"""Renders the searched parameters: chosen values, effects and recommendations."""

from typing import Any

from skewtune.reporting import parameter_figures as figures
from skewtune.reporting.blocks import MISSING, Block, Cell, ReportTable, Section, make_number_cell
from skewtune.results.formatting import (
    compute_imbalance,
    format_metric_name,
    format_parameter_name,
    format_value,
)
from skewtune.results.parameters.advice import Parameter
from skewtune.results.parameters.formatting import (
    describe_scored_rows,
    format_advice,
    format_chosen_range,
    format_flat_range,
    format_loss_range,
    get_supported,
    index_by_title,
)
from skewtune.results.parameters.scale import is_number
from skewtune.results.parameters.summary import DatasetChoices, LossSummary, ParameterSummary
from skewtune.results.statistics import ALPHA
from skewtune.results.study_results import StudyResults

# This many parameters after the first get a plot. All get a table.
MAX_PLOTTED = 5

FLAT_NOTE = (
    "Flat is where a curve fitted to all of a dataset's trials is below its peak by less than the "
    "noise of one trial, so that a single search could not tell those values apart."
)
LOSS_NOTE = (
    "The loss is estimated, not measured on held-out rows. Each search's choice and the other "
    "datasets' value are read off the same curve, fitted to that dataset's other splits. Those "
    "share rows with the search, which favours tuning. Below zero, tuning does worse."
)


def format_section_title(study_results: StudyResults) -> str:
    if len(study_results.parameters) == 1:
        return f"Which {format_parameter_name(study_results.parameters[0].name)}"
    return "Parameters"


def render_parameters(study_results: StudyResults) -> list[Block]:
    if not study_results.parameters:
        return []
    first_parameter, *others = study_results.parameters
    if all(len(parameter.datasets) == 1 for parameter in study_results.parameters):
        return [_render_single_dataset(study_results), FLAT_NOTE]
    descriptions = study_results.datasets
    blocks: list[Block] = [
        figures.plot_by_dataset(first_parameter, descriptions),
        *figures.plot_trends(first_parameter, descriptions),
        *figures.plot_response_curves(first_parameter, study_results.metric),
        _render_by_dataset(first_parameter, study_results),
    ]
    if others:
        blocks.append(_render_overview(study_results))
    names = list(index_by_title(study_results.parameter_summaries))[1:]
    for index, (name, parameter) in enumerate(zip(names, others, strict=True)):
        entry = study_results.parameter_summaries[parameter.key]
        collapsed: list[Block] = [format_advice(entry, study_results)]
        if index < MAX_PLOTTED:
            collapsed.append(figures.plot_by_dataset(parameter, descriptions))
        blocks.append(Section(name, [*collapsed, _render_by_dataset(parameter, study_results)]))
    return [*blocks, f"{FLAT_NOTE} {LOSS_NOTE}"]


def _render_single_dataset(study_results: StudyResults) -> ReportTable:
    rows = []
    for key, entry in index_by_title(study_results.parameter_summaries).items():
        (choices,) = entry.datasets.values()
        rows.append(
            [
                key,
                *_make_choice_cells(entry, choices),
                _make_value_cell(get_supported(entry, choices.best)),
                *_make_effect_cells(entry),
            ]
        )
    header = ["parameter", *_CHOICE_HEADER, "best", *_EFFECT_HEADER]
    caption = (
        f"What the searches chose, over seeds and folds, {describe_scored_rows(entry)}. "
        f"{_describe_effect_columns(study_results)}"
    )
    return ReportTable("parameters", caption, header, rows)


def _render_overview(study_results: StudyResults) -> ReportTable:
    rows: list[list[Cell | str]] = [
        [
            key,
            _make_value_cell(get_supported(entry, entry.recommended)),
            *_make_loss_cells(get_supported(entry, entry.loss)),
            *_make_effect_cells(entry),
        ]
        for key, entry in index_by_title(study_results.parameter_summaries).items()
    ]
    header = [
        "parameter",
        "for a new dataset",
        "estimated loss",
        "its range over datasets",
        *_EFFECT_HEADER,
    ]
    caption = (
        "Means over the datasets. The loss is from fixing one parameter, and tuning the others. "
        f"{_describe_effect_columns(study_results)}"
    )
    return ReportTable("parameters", caption, header, rows)


def _render_by_dataset(parameter: Parameter, study_results: StudyResults) -> ReportTable:
    entry, descriptions = study_results.parameter_summaries[parameter.key], study_results.datasets
    rows: list[list[Cell | str]] = []
    for dataset in figures.sort_by_imbalance(parameter, descriptions):
        choices = entry.datasets[dataset]
        size = [
            make_number_cell(descriptions[dataset]["rows"], ",d"),
            make_number_cell(compute_imbalance(descriptions[dataset]), ".1f"),
        ]
        left_out = [
            _make_value_cell(get_supported(entry, choices.from_others)),
            make_number_cell(get_supported(entry, choices.loss), "z.4f"),
        ]
        rows.append([dataset, *size, *_make_choice_cells(entry, choices), *left_out])
    header = [
        "dataset",
        "rows",
        "imbalance",
        *_CHOICE_HEADER,
        "the others' value",
        "estimated loss",
    ]
    groups = ["", "", "", "chosen", "chosen", "chosen", "score", "score", "left out", "left out"]
    caption = (
        f"{format_parameter_name(parameter.name)} of {parameter.family}, "
        "over seeds and folds. Noise and "
        f"loss are in {format_metric_name(study_results.metric)}, {describe_scored_rows(entry)}."
    )
    return ReportTable(f"parameter {parameter.key}", caption, header, rows, groups)


_CHOICE_HEADER = ("searches", "median", "range", "flat for", "noise")
_EFFECT_HEADER = ("p", "effect", "importance")


def _make_choice_cells(entry: ParameterSummary, choices: DatasetChoices) -> list[Cell | str]:
    return [
        make_number_cell(choices.searches, ",d"),
        _make_value_cell(choices.median),
        format_chosen_range(choices),
        format_flat_range(entry, choices),
        make_number_cell(choices.noise),
    ]


def _make_effect_cells(entry: ParameterSummary) -> list[Cell | str]:
    return [
        make_number_cell(entry.p_value, ".3f"),
        make_number_cell(get_supported(entry, entry.effect)),
        make_number_cell(entry.importance, ".0%"),
    ]


def _describe_effect_columns(study_results: StudyResults) -> str:
    return (
        f"The effect is the {format_metric_name(study_results.metric)} "
        "between a parameter's best value and "
        "its worst. Importance is its share of the variance that a family's parameters explain. "
        f"Both are shown only if p, corrected for all parameters, is below {ALPHA}."
    )


def _make_value_cell(value: Any) -> Cell:
    if value is None:
        return Cell(MISSING)
    return Cell(format_value(value), float(value) if is_number(value) else None)


def _make_loss_cells(loss: LossSummary | None) -> list[Cell]:
    if loss is None:
        return [Cell(MISSING), Cell(MISSING)]
    return [make_number_cell(loss.mean, "z.4f"), Cell(format_loss_range(loss))]
