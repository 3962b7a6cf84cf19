"""Plots of the searched parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skewtune.metrics import apply_sign, is_minimized
from skewtune.reporting.blocks import Block, Picture
from skewtune.reporting.canvas import (
    MIN_POINTS,
    TEXT_COLOUR,
    Canvas,
    compute_margin,
    format_label,
    set_log_scale,
)
from skewtune.reporting.styles import BLUE, GREY, ORANGE
from skewtune.results.formatting import (
    compute_imbalance,
    format_count,
    format_metric_name,
    format_parameter_name,
    format_value,
)
from skewtune.results.parameters.advice import Parameter
from skewtune.results.parameters.scale import Scale
from skewtune.results.permutation import compute_spearman

Descriptions = Mapping[str, dict[str, Any]]  # the summary's `datasets`

MAX_PANELS, MAX_MARKERS, MAX_CHOICES, MAX_OPTIONS = 8, 400, 60, 8
MIN_TREND_DATASETS = 5
TREND_COUNT = 2  # against imbalance and against size
FLAT_STYLE: dict[str, Any] = {"color": BLUE, "alpha": 0.18}
MARKER_STYLE: dict[str, Any] = {"color": BLUE, "alpha": 0.55, "ms": 4, "mew": 0}


def sort_by_imbalance(parameter: Parameter, descriptions: Descriptions) -> list[str]:
    return sorted(parameter.datasets, key=lambda dataset: compute_imbalance(descriptions[dataset]))


def plot_by_dataset(parameter: Parameter, descriptions: Descriptions) -> Picture:
    """A row for each dataset: each search's choice, their median, and where the score is flat."""
    scale, name = parameter.scale, format_parameter_name(parameter.name)
    datasets = sort_by_imbalance(parameter, descriptions)
    names = [
        f"{format_label(dataset)} ({compute_imbalance(descriptions[dataset]):.1f})"
        for dataset in datasets
    ]
    keys = [
        "one search's choice",
        "median" if scale.ordered else "commonest",
        "score is flat",
    ]
    if parameter.has_effect:
        keys.append(f"for a new dataset: {format_value(parameter.recommended)}")
    title = f"The chosen {name} of {format_label(parameter.family)} on each dataset"
    title += _format_title_suffix(parameter)
    row_height = 0.24 if len(datasets) <= 20 else 0.18
    height = 0.3 + row_height * len(datasets)
    canvas = Canvas(title, height=height, keys=keys, left=compute_margin(names))
    (axes,) = canvas.panels
    for row, dataset in enumerate(datasets):
        analysis = parameter.datasets[dataset]
        for low, high in _list_flat_spans(parameter, dataset):
            axes.fill_betweenx([row - 0.36, row + 0.36], low, high, linewidth=0, **FLAT_STYLE)
        choices = _to_positions(scale, _subsample(analysis.values, MAX_CHOICES))
        # Spread vertically, so that equal choices do not overlap.
        heights = row + np.linspace(-0.25, 0.25, len(choices) + 2)[1:-1]
        (markers,) = axes.plot(choices, heights, "o", **MARKER_STYLE)
        median_position = _to_positions(scale, [scale.compute_median(analysis.values)])
        (medians,) = axes.plot(
            median_position, [row], "D", color=TEXT_COLOUR, ms=5.5, mec="white", mew=0.6
        )
    handles = [markers, medians, axes.fill_between([], [], linewidth=0, **FLAT_STYLE)]
    if parameter.has_effect:
        position = _to_positions(scale, [parameter.recommended])[0]
        handles.append(axes.axvline(position, color=ORANGE, zorder=1.5))
    canvas.legend(handles)
    _configure_x_axis(axes, scale, name)
    axes.set_yticks(range(len(datasets)), names)
    axes.set_ylim(len(datasets) - 0.4, -0.6)
    axes.grid(False, axis="y")
    caption = "From the least imbalanced dataset to the most, with its imbalance ratio."
    return canvas.to_picture(f"parameter {parameter.key} by dataset", caption)


def plot_trends(parameter: Parameter, descriptions: Descriptions) -> list[Block]:
    """The median choice against imbalance, and against size."""
    if not parameter.scale.ordered or len(parameter.datasets) < MIN_POINTS:
        return []
    searched_datasets = [descriptions[dataset] for dataset in parameter.datasets]
    return [
        _plot_trend(
            parameter,
            "imbalance ratio",
            [compute_imbalance(description) for description in searched_datasets],
        ),
        _plot_trend(parameter, "rows", [description["rows"] for description in searched_datasets]),
    ]


def compute_trend(parameter: Parameter, covariates: Sequence[float]) -> tuple[float, float] | None:
    """Spearman's ρ between `covariates` and the median choices, and its corrected p-value."""
    medians = np.array(
        [
            parameter.scale.compute_median(analysis.values)
            for analysis in parameter.datasets.values()
        ]
    )
    if len(covariates) < MIN_TREND_DATASETS or not np.ptp(covariates) or not np.ptp(medians):
        return None
    rho, p = compute_spearman(np.array(covariates), medians)
    return rho, min(1.0, TREND_COUNT * p)


def _plot_trend(parameter: Parameter, covariate_name: str, covariates: Sequence[float]) -> Picture:
    scale, name = parameter.scale, format_parameter_name(parameter.name)
    medians = [scale.compute_median(analysis.values) for analysis in parameter.datasets.values()]
    canvas = Canvas(
        f"The chosen {name} against {covariate_name}{_format_title_suffix(parameter)}",
        is_half_width=True,
    )
    (axes,) = canvas.panels
    for covariate, dataset in zip(covariates, parameter.datasets, strict=True):
        for span in _list_flat_spans(parameter, dataset):
            axes.plot(
                [covariate, covariate], span, linewidth=6, solid_capstyle="butt", **FLAT_STYLE
            )
    if parameter.has_effect:
        axes.axhline(parameter.recommended, color=ORANGE, linewidth=1)
    axes.plot(covariates, medians, "D", color=TEXT_COLOUR, ms=5.5, mec="white", mew=0.6)
    axes.set(xlabel=covariate_name, ylabel=f"median {name}")
    set_log_scale(axes, "x")
    if scale.log:
        set_log_scale(axes, "y")
    caption = "A mark for each dataset, on the range where its score is flat."
    if trend := compute_trend(parameter, covariates):
        caption += (
            f" Spearman's ρ is {trend[0]:.2f} (p = {trend[1]:.2g}, corrected for both plots)."
        )
    return canvas.to_picture(f"parameter {parameter.key} against {covariate_name}", caption)


def plot_response_curves(parameter: Parameter, metric: str) -> list[Block]:
    """The score lost at each value, on each dataset and on average."""
    if not parameter.has_effect or not parameter.responses:
        return []
    scale, name = parameter.scale, format_parameter_name(parameter.name)
    rows = "selected on test" if parameter.on_test else "on validation rows"
    title = f"What each {name} loses, {rows}"
    canvas = Canvas(title, is_half_width=True, keys=["a dataset", "their mean"])
    (axes,) = canvas.panels
    positions, losses = _to_positions(scale, scale.values), []
    for response in parameter.responses.values():
        losses.append(response.curve[response.peak] - response.curve)
        tried = np.where(response.tried, losses[-1], np.nan)
        (dataset_line,) = axes.plot(positions, tried, color=BLUE, alpha=0.4, linewidth=1)
    tried_anywhere = np.any([response.tried for response in parameter.responses.values()], axis=0)
    mean_loss = np.where(tried_anywhere, np.mean(losses, axis=0), np.nan)
    (mean,) = axes.plot(positions, mean_loss, color=ORANGE, linewidth=2.2)
    canvas.legend([dataset_line, mean])
    _configure_x_axis(axes, scale, name)
    side = "above" if is_minimized(metric) else "below"
    axes.set_ylabel(f"{format_label(format_metric_name(metric))} {side} the best")
    caption = (
        "Each dataset's fitted curve. The value for a new dataset is where their mean is least."
    )
    return [canvas.to_picture(f"parameter {parameter.key} loss", caption)]


def plot_trials(parameters: Sequence[Parameter], dataset: str, metric: str) -> list[Block]:
    """One family's trials on one dataset, against each of its parameters."""
    fitted = [parameter for parameter in parameters if dataset in parameter.responses][:MAX_PANELS]
    if not fitted:
        return []
    first = fitted[0]
    rows = "selected on test" if first.on_test else "on validation rows"
    title = (
        f"{format_label(dataset)}: {format_label(first.family)}'s "
        f"{format_metric_name(metric)}, {rows}"
    )
    n_columns = {1: 1, 2: 2, 3: 3, 5: 3, 6: 3}.get(len(fitted), 4)
    height = 2.4 if n_columns < 3 else 1.8
    canvas = Canvas(title, len(fitted), n_columns, height, is_half_width=len(fitted) == 1)
    for axes, parameter in zip(canvas.panels, fitted, strict=True):
        _draw_trials(axes, parameter, dataset, apply_sign(metric, 1))
        _configure_x_axis(axes, parameter.scale, format_parameter_name(parameter.name))
    canvas.panels[0].set_ylabel("score against the best value")
    for axes in canvas.panels[1:]:
        axes.sharey(canvas.panels[0])
    canvas.panels[0].autoscale(axis="y")
    trial_count = len(first.responses[dataset].partial_residuals[0])
    caption = (
        f"{format_count(trial_count, 'trial')} of all seeds and folds, "
        "less their split's level and the "
        "other parameters' effects. The curve is orange, and the score is flat in any band."
    )
    return [canvas.to_picture(f"trials {dataset} {first.family}", caption)]


def _draw_trials(axes: Axes, parameter: Parameter, dataset: str, sign: float) -> None:
    """`sign` turns scores back into the metric's own direction."""
    response = parameter.responses[dataset]
    scale, top = response.scale, response.curve[response.peak]
    positions = np.array(_to_positions(scale, scale.values))
    indices, scores = (_subsample(column, MAX_MARKERS) for column in response.partial_residuals)
    for span in _list_flat_spans(parameter, dataset):
        axes.axvspan(*span, linewidth=0, **(FLAT_STYLE | {"alpha": 0.1}))
    axes.plot(positions[indices], sign * (scores - top), "o", **MARKER_STYLE)
    style = "-" if scale.ordered else "_"
    curve = sign * (response.curve[response.tried] - top)
    axes.plot(positions[response.tried], curve, style, color=ORANGE, linewidth=2, ms=22, mew=2)
    axes.axhline(0, color=GREY, linewidth=0.6, zorder=1)


def _format_title_suffix(parameter: Parameter) -> str:
    return ", selected on test" if parameter.on_test else ""


def _subsample(values: Any, max_count: int) -> Any:
    return values[:: 1 + (len(values) - 1) // max_count]


def _to_positions(scale: Scale, values: Sequence[Any]) -> list[Any]:
    """Axis positions. Unordered options are placed at their indices."""
    return list(values) if scale.ordered else [scale.index(value) for value in values]


def _list_flat_spans(parameter: Parameter, dataset: str) -> list[tuple[float, float]]:
    if (flat := parameter.get_flat_indices(dataset)) is None:
        return []
    values = parameter.scale.values
    if parameter.scale.ordered:
        return [(values[flat[0]], values[flat[-1]])]
    return [(position - 0.4, position + 0.4) for position in flat]


def _configure_x_axis(axes: Axes, scale: Scale, name: str) -> None:
    axes.set_xlabel(format_label(name))
    if not scale.ordered:
        ticks = _subsample(range(len(scale.values)), MAX_OPTIONS)
        inches = axes.get_position().width * axes.figure.get_figwidth()  # type: ignore[union-attr]
        max_length = max(6, int(14 * inches / len(ticks)))
        axes.set_xticks(
            ticks, [format_label(format_value(scale.values[tick]), max_length) for tick in ticks]
        )
        axes.set_xlim(-0.5, len(scale.values) - 0.5)
        return
    axes.update_datalim([(scale.values[0], 0), (scale.values[-1], 0)], updatey=False)
    axes.use_sticky_edges = False
    axes.margins(x=0.03)
    if scale.log:
        set_log_scale(axes, "x")
