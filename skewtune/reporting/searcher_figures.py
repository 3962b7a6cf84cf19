"""Plots that compare searchers. Each is also exported as a PDF."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from skewtune.metrics import apply_sign
from skewtune.reporting.blocks import Block, Picture
from skewtune.reporting.canvas import (
    TEXT_COLOUR,
    Canvas,
    compute_margin,
    format_label,
    set_log_scale,
)
from skewtune.reporting.styles import GREY, SEARCHER_COLOURS, SeriesStyle
from skewtune.results.formatting import format_count, format_metric_name
from skewtune.results.protocol_results import ProtocolResults
from skewtune.results.searcher_costs import SearcherCost
from skewtune.results.searcher_ranking import Axis, Band, Measure, Rows, SearcherRanking

Styles = Mapping[str, SeriesStyle]

MEASURES: dict[Measure, str] = {"regret": "normalised regret", "rank": "mean rank"}
AXES: dict[Axis, str] = {"trials": "trials", "seconds": "compute seconds, with searcher overhead"}
COSTS = {"trials": "trials", "seconds": "compute seconds", "member_steps": "training steps"}


def plot_overall(
    ranking: SearcherRanking, protocol_results: ProtocolResults, styles: Styles
) -> list[Block]:
    pictures: list[Block] = [
        _plot_band(ranking, axis, measure, "validation", protocol_results, styles)
        for measure, axis in product(MEASURES, AXES)
    ]
    if ranking.has_held_out_curves:
        pictures += [
            _plot_band(ranking, axis, measure, "held out", protocol_results, styles)
            for measure, axis in product(MEASURES, AXES)
        ]
    elif ranking.has_held_out:
        pictures += [_draw_final_held_out_regret(ranking, styles)]
    if ranking.speed_ups:
        pictures.append(_plot_speed_ups(ranking, protocol_results, styles))
    return pictures


def _plot_band(
    ranking: SearcherRanking,
    axis: Axis,
    measure: Measure,
    rows: Rows,
    protocol_results: ProtocolResults,
    styles: Styles,
) -> Picture:
    scored_on = _describe_scored_rows(protocol_results, rows)
    title = f"{MEASURES[measure].capitalize()} against {axis}, {scored_on}"
    canvas = Canvas(title, is_half_width=True, keys=ranking.searchers)
    (axes,) = canvas.panels
    positions, band = ranking.get_axis_values(axis), ranking.compute_band(axis, measure, rows)
    series = zip(ranking.searchers, band.mean, strict=True)
    canvas.legend(
        [_draw_curve(axes, positions, mean, styles[name], band.half_width) for name, mean in series]
    )
    suffix = "" if protocol_results.on_test else f" ({rows})"
    axes.set(xlabel=AXES[axis], ylabel=MEASURES[measure] + suffix)
    if axis == "seconds":
        set_log_scale(axes, "x")
    # Searchers differ late in a search, where regrets are a small fraction of the initial ones.
    if measure == "regret" and band.mean.max() > 10 * band.mean.min() > 0:
        axes.set_ylim(band.mean.min() / 1.6, band.mean.max() * 1.3)
        set_log_scale(axes, "y")
    caption = f"Lower is better. {_describe_bands(ranking, measure, band, 'bands')}"
    return canvas.to_picture(f"searchers {measure} by {axis} {scored_on}", caption)


def _draw_final_held_out_regret(ranking: SearcherRanking, styles: Styles) -> Picture:
    end = ranking.compute_final_band("regret", "held out")
    half_width = 0 if end.half_width is None else end.half_width
    ranges = np.hstack([end.mean - half_width, end.mean + half_width])
    title = f"{MEASURES['regret'].capitalize()} at the end, held out"
    canvas = _plot_intervals(title, ranking.searchers, end.mean[:, 0], ranges, styles)
    canvas.panels[0].set_xlabel(f"{MEASURES['regret']} (held out)")
    caption = (
        "Lower is better. Only a search's final choice meets held-out rows. "
        f"{_describe_bands(ranking, 'regret', end, 'bars')}"
    )
    return canvas.to_picture("searchers regret held out", caption)


def _plot_speed_ups(
    ranking: SearcherRanking, protocol_results: ProtocolResults, styles: Styles
) -> Picture:
    ratios = [speed_up.ratio for speed_up in ranking.speed_ups.values()]
    ranges = [speed_up.interval or [speed_up.ratio] * 2 for speed_up in ranking.speed_ups.values()]
    scored_on = _describe_scored_rows(protocol_results, "validation")
    title = f"Speed-up over {format_label(ranking.random or '')}, {scored_on}"
    canvas = _plot_intervals(title, list(ranking.speed_ups), ratios, ranges, styles)
    (axes,) = canvas.panels
    axes.axvline(1, color=SEARCHER_COLOURS["random"], linestyle="--", linewidth=1)
    axes.set_xlabel("times fewer trials for the same regret")
    set_log_scale(axes, "x")
    caption = f"Too few {ranking.get_unit('regret').name}s for bars."
    if all(speed_up.interval for speed_up in ranking.speed_ups.values()):
        caption = "Bars are 95% intervals, for all searchers at once."
    return canvas.to_picture(f"searchers speed-up {scored_on}", caption)


def plot_single_dataset(
    subject: str,
    searcher_costs: Mapping[str, SearcherCost],
    protocol_results: ProtocolResults,
    styles: Styles,
    costs: Iterable[str],
) -> list[Block]:
    """Plot the best raw score against each of `costs`, and the distribution of all the trials."""
    efficiencies = [cost.efficiency for cost in searcher_costs.values()]
    names, metric = (
        [efficiency.searcher for efficiency in efficiencies],
        format_label(format_metric_name(protocol_results.metric)),
    )
    scored_on = _describe_scored_rows(protocol_results, "validation")
    title = f"{format_label(subject)}, {scored_on}"
    name = (
        f"searchers {subject} {protocol_results.kind}"
        if protocol_results.on_test
        else f"searchers {subject}"
    )
    n_seeds = len(
        {history.key.seed for efficiency in efficiencies for history in efficiency.histories}
    )
    caption = f"The mean over the folds of {format_count(n_seeds, 'seed')}."
    sign = apply_sign(protocol_results.metric, 1)
    pictures: list[Block] = []
    for cost in costs:
        if any(efficiency.get_mean_cost(cost) for efficiency in efficiencies):
            canvas = Canvas(title, is_half_width=True, keys=names)
            (axes,) = canvas.panels
            lines = []
            for efficiency in efficiencies:
                positions, mean = efficiency.compute_mean_curve(cost)
                lines.append(_draw_curve(axes, positions, sign * mean, styles[efficiency.searcher]))
            canvas.legend(lines)
            axes.set(xlabel=COSTS[cost], ylabel=f"best {metric} so far", xlim=(0, None))
            if cost == "member_steps":
                axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            pictures.append(canvas.to_picture(f"{name} by {COSTS[cost]}", caption))

    canvas = _create_row_canvas(title, names)
    (axes,) = canvas.panels
    for row, efficiency in enumerate(efficiencies):
        scores = sign * np.concatenate([history.scores for history in efficiency.histories])
        minimum, low, median, high, maximum = np.quantile(scores, [0, 0.25, 0.5, 0.75, 1])
        axes.hlines(row, minimum, maximum, color=GREY, linewidth=1, zorder=1)
        axes.fill_betweenx(
            [row - 0.25, row + 0.25], low, high, color=styles[efficiency.searcher].colour
        )
        axes.vlines(median, row - 0.25, row + 0.25, color=TEXT_COLOUR)
    axes.set_xlabel(f"{metric} of every trial")
    caption = "Boxes hold the middle half of the trials, and whiskers reach the worst and the best."
    return [*pictures, canvas.to_picture(f"{name} every trial", caption)]


def _describe_scored_rows(protocol_results: ProtocolResults, rows: Rows) -> str:
    if protocol_results.on_test:
        return protocol_results.kind
    return "on validation rows" if rows == "validation" else rows


def _describe_bands(ranking: SearcherRanking, measure: Measure, band: Band, marks: str) -> str:
    units = format_count(ranking.count_units(measure), ranking.get_unit(measure).name)
    if band.half_width is None:
        return f"The mean over {units}, which is too few to tell searchers apart."
    return f"The mean over {units}. Searchers differ (95%) only where their {marks} do not overlap."


def _draw_curve(
    axes: Axes,
    x: np.ndarray,
    mean: np.ndarray,
    style: SeriesStyle,
    half_width: np.ndarray | None = None,
) -> Line2D:
    if half_width is not None:
        axes.fill_between(
            x,
            mean - half_width,
            mean + half_width,
            facecolor=(style.colour, 0.1),
            edgecolor=(style.colour, 0.6),
            linestyle=style.dashes,
            linewidth=0.6,
        )
    options = style.to_line_options(markevery=1) if len(x) == 1 else style.to_line_options()
    return axes.plot(x, mean, **options)[0]


def _create_row_canvas(title: str, searchers: Sequence[str]) -> Canvas:
    """A row for each searcher, so that its whole name fits."""
    names = list(map(format_label, searchers))
    height = max(1.4, 0.32 * len(names))
    canvas = Canvas(title, height=height, is_half_width=True, left=compute_margin(names))
    (axes,) = canvas.panels
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")
    return canvas


def _plot_intervals(
    title: str, names: Sequence[str], values: Any, ranges: Any, styles: Styles
) -> Canvas:
    canvas = _create_row_canvas(title, names)
    (axes,) = canvas.panels
    for row, name in enumerate(names):
        axes.plot(ranges[row], [row, row], color=styles[name].colour, linewidth=2)
        axes.plot(values[row], row, styles[name].marker, color=styles[name].colour)
    return canvas
