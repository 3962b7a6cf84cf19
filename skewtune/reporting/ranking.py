"""The rank tests, and the critical-difference diagram."""

from collections.abc import Mapping

import numpy as np

from skewtune.reporting.blocks import Block, Cell, Picture, ReportTable, Section, make_number_cell
from skewtune.reporting.canvas import GRID_COLOUR, Canvas, compute_margin, format_label
from skewtune.reporting.styles import GREY, SeriesStyle, assign_result_styles
from skewtune.results.comparison import Comparison
from skewtune.results.conclusion import describe_verdict
from skewtune.results.formatting import format_count, format_metric_name
from skewtune.results.protocol_results import ProtocolResults
from skewtune.results.statistics import ALPHA, DECIMALS
from skewtune.results.units import DATASET

# With more methods than this, the table is collapsed.
MAX_EXPANDED_METHODS = 12


def render_ranking(protocol_results: ProtocolResults) -> list[Block]:
    is_one_pair = len(protocol_results.by_method) <= 2 and protocol_results.n_seeds == 1
    if is_one_pair or not (comparison := protocol_results.comparison):
        return []
    if comparison.n_units == 1:
        return ["One value for each method cannot be tested: add datasets or seeds."]
    subject = f"{format_metric_name(protocol_results.metric)}, {protocol_results.title}"
    table = _render_table(comparison, subject, f"ranks {protocol_results.title}")
    prefix = (
        "" if comparison.tied_with_leader else f"{comparison.names[0]} has the best mean rank. "
    )
    blocks: list[Block] = [f"{prefix}{describe_verdict(comparison)}"]
    if comparison.friedman:
        blocks.append(
            _plot_diagram(
                comparison,
                assign_result_styles(protocol_results),
                subject,
                f"critical difference {protocol_results.title}",
            )
        )
    collapsed = Section("Ranks and tests", [table])
    return [
        *blocks,
        collapsed if len(comparison.names) > MAX_EXPANDED_METHODS else table,
        _describe_tests(comparison),
    ]


def describe_friedman_test(comparison: Comparison) -> str:
    if not (test := comparison.friedman):
        return ""
    return (
        f"Friedman's χ² is {test.chi2:.2f}, Iman and Davenport's F is {test.f:.2f} "
        f"(p = {test.p:.2g}), and Nemenyi's critical difference is "
        f"{comparison.critical_difference:.2f}. "
    )


def _describe_tests(comparison: Comparison) -> str:
    text = describe_friedman_test(comparison)
    if comparison.n_units < comparison.wilcoxon_unit_count:
        required = format_count(comparison.wilcoxon_unit_count, comparison.unit)
        text += f"Wilcoxon's test cannot reach {ALPHA} here with fewer than {required}. "
    if comparison.unit != DATASET.name:
        text += f"The {comparison.unit}s share rows, so a difference holds for this table only. "
    if np.isnan(comparison.values).any():
        text += f"A method that could not run on a {comparison.unit} is ranked last there."
    return text.strip()


def _render_table(comparison: Comparison, subject: str, name: str) -> ReportTable:
    rows: list[list[Cell | str]] = [
        [
            method,
            make_number_cell(comparison.mean_ranks[index], ".2f"),
            make_number_cell(comparison.means[index]),
            *_compare_with_leader(comparison, index),
        ]
        for index, method in enumerate(comparison.names)
    ]
    header = [
        "method",
        "mean rank",
        "mean",
        "wins / ties / losses",
        "Holm p",
        "verdict",
    ]
    caption = (
        f"{subject}, with one value for each of "
        f"{format_count(comparison.n_units, comparison.unit)}. "
        "The p is of Wilcoxon's test, with Holm's correction over all pairs."
    )
    return ReportTable(
        name, caption, header, rows, [""] * 3 + [f"against {comparison.names[0]}"] * 3
    )


def _compare_with_leader(comparison: Comparison, index: int) -> list[Cell | str]:
    if index == 0:
        return [Cell(""), Cell(""), ""]
    differences = (comparison.values[:, index] - comparison.values[:, 0]).round(DECIMALS)
    record = Cell(
        f"{np.sum(differences > 0)} / {np.sum(differences == 0)} / {np.sum(differences < 0)}"
    )
    verdict = (
        "indistinguishable" if comparison.names[index] in comparison.tied_with_leader else "behind"
    )
    return [record, make_number_cell(comparison.pairs[0, index], ".2g"), verdict]


def _plot_diagram(
    comparison: Comparison, styles: Mapping[str, SeriesStyle], subject: str, name: str
) -> Picture:
    """One row for each method, since Demšar's layout is unreadable with dozens of them."""
    ranks, critical_difference, k = (
        comparison.mean_ranks,
        comparison.critical_difference,
        len(comparison.names),
    )
    names = [
        f"{format_label(name)} ({rank:.2f})"
        for name, rank in zip(comparison.names, ranks, strict=True)
    ]
    row_height = 0.26 if k < 20 else 0.19
    canvas = Canvas(
        f"Mean rank by {subject}", height=0.3 + k * row_height, left=compute_margin(names)
    )
    axes, rows = canvas.panels[0], np.arange(k)
    axes.axvspan(ranks[0], ranks[0] + critical_difference, color=GREY, alpha=0.12, linewidth=0)
    axes.hlines(rows, 0, ranks, color=GRID_COLOUR)
    colours = [styles[method].colour for method in comparison.names]
    axes.hlines(
        rows,
        ranks - critical_difference / 2,
        ranks + critical_difference / 2,
        color=colours,
        linewidth=1.5,
    )
    axes.scatter(ranks, rows, color=colours, zorder=3)
    for row, text in enumerate(names):
        axes.text(-0.01, row, text, ha="right", va="center", transform=axes.get_yaxis_transform())
    axes.set(xlim=(0.8, k + 0.2), ylim=(k - 0.4, -0.6), yticks=[], xlabel="mean rank (1 is best)")
    caption = (
        "Critical-difference diagram. Each bar is one critical difference "
        f"({critical_difference:.2f}) long, so "
        "Nemenyi's test tells two methods apart only if their bars do not overlap. The methods "
        "in the shaded band are within that distance of the first."
    )
    return canvas.to_picture(name, caption)
