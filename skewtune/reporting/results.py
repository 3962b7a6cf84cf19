"""Renders the tables of test metrics."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skewtune.metrics import apply_sign
from skewtune.reporting.blocks import MISSING, Block, Cell, ReportTable, Section, make_number_cell
from skewtune.reporting.error_analysis import POINT_FORMATS, format_operating_point
from skewtune.results.formatting import format_metric_name
from skewtune.results.method_results import MethodResult
from skewtune.results.protocol_results import ProtocolResults

ON_TEST_WARNING = (
    "Under a paper's protocol the test rows also choose the trial, so new data will score worse. "
    "These figures are for setting beside the paper's, and are never ranked with held-out ones."
)
# Up to this many methods are columns. More become rows.
MAX_METHOD_COLUMNS = 3
MAX_METRICS = 4
STATUS_PLACEHOLDERS = {"not applicable": "n/a", "failed": "failed", "unfinished": "…"}


def render_results(protocol_results: ProtocolResults) -> list[Block]:
    if not protocol_results.metrics:
        return []
    blocks: list[Block] = [ON_TEST_WARNING] if protocol_results.on_test else []
    if len(protocol_results.datasets) == 1:
        blocks.append(_render_single_dataset(protocol_results))
        return (
            blocks
            if "flagged" in protocol_results.metrics
            else blocks + _render_operating_points(protocol_results)
        )
    first, *others = protocol_results.metrics[:MAX_METRICS]
    collapsed = [
        Section(format_metric_name(m), [_render_by_dataset(protocol_results, m)]) for m in others
    ]
    return [
        *blocks,
        _render_by_dataset(protocol_results, first),
        *collapsed,
        *_render_operating_points(protocol_results),
    ]


def _render_operating_points(protocol_results: ProtocolResults) -> list[Block]:
    rows: list[list[Cell | str]] = [
        [dataset, name, *format_operating_point(point)]
        for (dataset, name), result in protocol_results.by_method.items()
        if (point := result.test.operating_point)
    ]
    caption = (
        f"The share of rows that each method flags, and what that finds, {protocol_results.title}."
    )
    table = ReportTable(
        f"flagged {protocol_results.title}", caption, ["dataset", "method", *POINT_FORMATS], rows
    )
    return [Section("How many rows are flagged", [table])] if rows else []


def make_metric_cell(
    result: MethodResult | None, metric: str, with_sd: bool = True, **style: Any
) -> Cell:
    """A result's test metric, or a placeholder for its status."""
    if result is None:
        return Cell(MISSING)
    status, value = result.status, result.test.means.get(metric)
    is_partial = value is not None and not result.test.is_complete
    note = "Unfinished: only the folds so far." if is_partial else None
    style |= {"sd": result.test.sds.get(metric), "is_sd_shown": with_sd, "note": note}
    return make_number_cell(value, missing=STATUS_PLACEHOLDERS.get(status, MISSING), **style)


def _make_compared_cells(
    method_results: Sequence[MethodResult | None], metric: str, with_sd: bool
) -> list[Cell]:
    """Cells that are compared with each other: the best is bold, and better ones are darker."""
    if metric == "flagged":  # neither more nor fewer is better
        return [make_metric_cell(result, metric, with_sd) for result in method_results]
    scores = np.array(
        [
            apply_sign(metric, result.get_score(metric)) if result else math.nan
            for result in method_results
        ]
    )
    valid_scores = scores[~np.isnan(scores)]
    cells = []
    for result, score in zip(method_results, scores, strict=True):
        best = len(valid_scores) > 1 and math.isclose(score, valid_scores.max())
        shade = (
            np.mean(valid_scores < score) ** 2 if len(valid_scores) > MAX_METHOD_COLUMNS else 0.0
        )
        cells.append(make_metric_cell(result, metric, with_sd, best=best, shade=float(shade)))
    return cells


def _render_single_dataset(protocol_results: ProtocolResults) -> ReportTable:
    dataset, method_results = (
        protocol_results.datasets[0],
        protocol_results.list_ranked_results(protocol_results.datasets[0]),
    )
    fold_count = max(result.test.fold_count for result in method_results)
    spread = (
        f"over {fold_count} test folds" if fold_count > 1 else "over resamples of the test rows"
    )
    caption = (
        f"{dataset}, {protocol_results.title}: mean ± standard deviation {spread}. "
        "The best is bold."
    )
    has_few_methods = len(method_results) <= MAX_METHOD_COLUMNS
    if has_few_methods:
        method_results.sort(key=lambda result: result.method.is_baseline)
    names, metrics = (
        [result.name for result in method_results],
        list(map(format_metric_name, protocol_results.metrics)),
    )
    by_metric = [
        _make_compared_cells(method_results, metric, has_few_methods or index < MAX_METRICS)
        for index, metric in enumerate(protocol_results.metrics)
    ]
    return _build_grid(
        f"results {protocol_results.title}",
        caption,
        metrics,
        names,
        by_metric,
        methods_as_columns=has_few_methods,
    )


def _render_by_dataset(protocol_results: ProtocolResults, metric: str) -> ReportTable:
    names = protocol_results.comparison.names if protocol_results.comparison else []
    names = [*names, *(name for name in protocol_results.names if name not in names)]
    has_few_methods = len(names) <= MAX_METHOD_COLUMNS
    by_dataset = [
        _make_compared_cells(
            [protocol_results.by_method.get((dataset, name)) for name in names],
            metric,
            has_few_methods,
        )
        for dataset in protocol_results.datasets
    ]
    caption = (
        f"Mean {format_metric_name(metric)}, {protocol_results.title}. "
        "Any ± is a standard deviation. The best on each dataset is bold."
    )
    methods_as_columns = has_few_methods or len(names) <= len(protocol_results.datasets)
    return _build_grid(
        f"{metric} {protocol_results.title}",
        caption,
        protocol_results.datasets,
        names,
        by_dataset,
        methods_as_columns,
    )


def _build_grid(
    name: str,
    caption: str,
    subjects: Sequence[str],
    methods: Sequence[str],
    cells: Sequence[Sequence[Cell]],
    methods_as_columns: bool,
) -> ReportTable:
    """`cells` has a list for each subject."""
    row_names, column_names = (subjects, methods) if methods_as_columns else (methods, subjects)
    lines = cells if methods_as_columns else list(zip(*cells, strict=True))
    rows: list[list[Cell | str]] = [
        [head, *line] for head, line in zip(row_names, lines, strict=True)
    ]
    return ReportTable(name, caption, ["" if methods_as_columns else "method", *column_names], rows)
