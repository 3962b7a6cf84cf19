"""Assembles the report's sections in order. Empty sections are omitted."""

from collections.abc import Iterator

from skewtune.reporting import (
    columns,
    error_analysis,
    model,
    parameter_figures,
    parameters,
    study_details,
)
from skewtune.reporting.blocks import Block, Section
from skewtune.reporting.paper import PaperComparison
from skewtune.reporting.pareto import render_pareto_fronts
from skewtune.reporting.ranking import render_ranking
from skewtune.reporting.results import render_results
from skewtune.reporting.searchers import render_searchers
from skewtune.reporting.sweep import render_sweep
from skewtune.results.method_results import MethodResult
from skewtune.results.study_results import StudyResults

# Each dataset's figures cost half a second and a quarter of a megabyte.
MAX_DETAILED = 6


def build_sections(study_results: StudyResults) -> list[Section]:
    paper = PaperComparison(study_results)
    sections = [
        Section("Beside the paper", paper.render()),
        Section("The sweep", render_sweep(study_results, paper)),
        *(
            _build_single_method_sections(study_results.single_result, study_results)
            if study_results.single_result
            else _build_comparison_sections(study_results)
        ),
        Section("Pareto front", render_pareto_fronts(study_results)),
        Section("Failures", study_details.render_failures(study_results)),
        Section("Data", study_details.render_datasets(study_results)),
        Section("Repeat it", study_details.render_rerun_instructions(study_results)),
    ]
    return [section for section in sections if section.blocks]


def _build_single_method_sections(
    result: MethodResult, study_results: StudyResults
) -> Iterator[Section]:
    """Sections on using the model precede those on the search."""
    protocol_results = study_results.protocols[0]
    title = (
        "What it gets wrong" if result.method.positive_index is None else "Where to draw the line"
    )
    yield Section(title, _render_errors(result, study_results), protocol_results.on_test)
    yield Section(
        "The columns that matter", _render_columns(result, study_results), protocol_results.on_test
    )
    yield from _build_result_sections(study_results)
    parameter_section = _build_parameter_section(study_results)
    parameter_section.blocks += _render_trials(result, study_results)
    yield parameter_section
    blocks = model.render_model_choice(result, protocol_results) + _render_embedding(
        result, study_results
    )
    yield Section("The model", blocks, protocol_results.on_test)


def _build_comparison_sections(study_results: StudyResults) -> Iterator[Section]:
    spec = study_results.spec
    # One method on many datasets is run to learn its parameters.
    parameters_lead = len(spec.datasets) > 1 and len(spec.models) == len(spec.searchers) == 1
    if parameters_lead:
        yield _build_parameter_section(study_results)
    yield from _build_result_sections(study_results)
    if not parameters_lead:
        yield _build_parameter_section(study_results)
    if study_results.protocols:
        yield _build_detail_section(study_results)


def _build_result_sections(study_results: StudyResults) -> Iterator[Section]:
    for protocol_results in study_results.protocols:
        suffix = f", {protocol_results.protocol}" if len(study_results.protocols) > 1 else ""
        yield Section(
            f"Searchers{suffix}",
            render_searchers(protocol_results, study_results),
            protocol_results.on_test,
        )
        yield Section(
            f"Results{suffix}",
            render_results(protocol_results) + render_ranking(protocol_results),
            protocol_results.on_test,
        )


def _build_parameter_section(study_results: StudyResults) -> Section:
    on_test = any(parameter.on_test for parameter in study_results.parameters)
    return Section(
        parameters.format_section_title(study_results),
        parameters.render_parameters(study_results),
        on_test,
    )


def _build_detail_section(study_results: StudyResults) -> Section:
    protocol_results = study_results.protocols[0]
    parts = [
        _build_dataset_section(dataset, study_results)
        for dataset in protocol_results.datasets[:MAX_DETAILED]
    ]
    if len(protocol_results.datasets) == 1:
        return parts[0]
    blocks: list[Block] = [Section(part.title, part.blocks) for part in parts if part.blocks]
    if blocks and len(protocol_results.datasets) > MAX_DETAILED:
        blocks.insert(
            0, f"For the first {MAX_DETAILED} of the {len(protocol_results.datasets)} datasets."
        )
    return Section("The best method on each dataset", blocks, protocol_results.on_test)


def _build_dataset_section(dataset: str, study_results: StudyResults) -> Section:
    """The details of the dataset's best method."""
    protocol_results = study_results.protocols[0]
    best = next(
        candidate
        for candidate in protocol_results.list_ranked_results(dataset)
        if not candidate.method.is_baseline
    )
    blocks = model.render_model_choice(best, protocol_results)
    for render in (_render_errors, _render_columns, _render_trials, _render_embedding):
        blocks += render(best, study_results)
    return Section(f"{best.name} on {dataset}", blocks, protocol_results.on_test)


def _render_errors(result: MethodResult, study_results: StudyResults) -> list[Block]:
    labels = study_results.get_description(result)["labels"]
    return error_analysis.render_error_analysis(
        result, study_results.protocols[0], labels, study_results.database
    )


def _render_columns(result: MethodResult, study_results: StudyResults) -> list[Block]:
    features = study_results.get_description(result)["features"]
    return columns.render_effects(result) + columns.render_importance(result, features)


def _render_trials(result: MethodResult, study_results: StudyResults) -> list[Block]:
    key = result.key
    searched = [parameter for parameter in study_results.parameters if parameter.model == key.model]
    # Every family's trials would take seconds to draw.
    first_family = searched[0].family if searched else None
    family = result.chosen.family if result.chosen else first_family
    searched = [parameter for parameter in searched if parameter.family == family]
    return parameter_figures.plot_trials(searched, key.dataset, study_results.metric)


def _render_embedding(result: MethodResult, study_results: StudyResults) -> list[Block]:
    # The embedding is stored under the spec's first protocol, which may not be the first here.
    dataset_results = [
        candidate
        for protocol_results in study_results.protocols
        for candidate in protocol_results.list_ranked_results(result.key.dataset)
    ]
    return model.plot_embedding(
        dataset_results, study_results.get_description(result)["labels"], study_results.database
    )
