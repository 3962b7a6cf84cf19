"""Renders a model's test curves, thresholds, calibration and confusion matrix."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from skewtune.reporting.blocks import Block, Cell, ReportTable, make_number_cell
from skewtune.reporting.canvas import MIN_POINTS, Canvas, format_label
from skewtune.reporting.styles import GREY, MAX_SERIES, SeriesStyle, assign_result_styles
from skewtune.results import operating
from skewtune.results.formatting import format_significant
from skewtune.results.method_results import MethodResult
from skewtune.results.operating import OperatingPoint
from skewtune.results.predictions import BinaryPredictions, HeldOutPredictions
from skewtune.results.protocol_results import ProtocolResults
from skewtune.storage.database import StudyDatabase

MAX_METHODS, MAX_CLASSES = 5, 30
# The reported attributes of `OperatingPoint`, with their format specs.
POINT_FORMATS = {"flagged": ".1%", "recall": ".1%", "precision": ".1%", "lift": ".1f"}


def render_error_analysis(
    result: MethodResult,
    protocol_results: ProtocolResults,
    labels: Sequence[str],
    database: StudyDatabase,
) -> list[Block]:
    if not (predictions := HeldOutPredictions.pool_seeds(result.method, database)):
        return render_confusion(result, protocol_results, labels)
    dataset, positive_index = result.key.dataset, result.method.positive_index
    if positive_index is None:
        title = f"{format_label(result.name)}, each class against the rest"
        series = _select_rarest_classes(predictions, labels)
        styles = {name: SeriesStyle.from_index(index) for index, name in enumerate(series)}
        return [
            *plot_curves(series, styles, title, dataset, protocol_results),
            *render_confusion(result, protocol_results, labels),
        ]
    rows = predictions.to_one_vs_rest(positive_index)
    series, styles = {result.name: rows}, assign_result_styles(protocol_results)
    for other in [
        candidate
        for candidate in protocol_results.list_ranked_results(dataset)
        if candidate is not result
    ][: MAX_METHODS - 1]:
        if other_predictions := HeldOutPredictions.pool_seeds(other.method, database):
            series[other.name] = other_predictions.to_one_vs_rest(positive_index)
    blocks = plot_curves(
        series,
        styles,
        f"finding “{format_label(labels[positive_index])}”",
        dataset,
        protocol_results,
    )
    # The papers' raw scores are not probabilities, and have no adjustable threshold.
    if rows.has_both_labels and result.decision.get("calibrated"):
        blocks.insert(0, render_thresholds(rows, result, protocol_results))
        # Further seeds test the same rows again, so they must not narrow the intervals.
        if first_seed := HeldOutPredictions.from_method(result.method, database):
            blocks += plot_calibration(
                first_seed.to_one_vs_rest(positive_index),
                styles[result.name].colour,
                labels[positive_index],
                dataset,
                protocol_results,
            )
    return [*blocks, *render_confusion(result, protocol_results, labels)]


def _select_rarest_classes(
    predictions: HeldOutPredictions, labels: Sequence[str]
) -> dict[str, BinaryPredictions]:
    y = predictions.truth.y
    rarest = sorted(np.unique(y), key=np.bincount(y).__getitem__)[:MAX_SERIES]
    return {labels[index]: predictions.to_one_vs_rest(index) for index in sorted(rarest)}


def plot_curves(
    series: dict[str, BinaryPredictions],
    styles: Mapping[str, SeriesStyle],
    subject: str,
    dataset: str,
    protocol_results: ProtocolResults,
) -> list[Block]:
    series = {name: rows for name, rows in series.items() if rows.has_both_labels}
    curves = [operating.compute_curve(rows, operating.MAX_CURVE_POINTS) for rows in series.values()]
    if all(len(rate) < MIN_POINTS for rate, _, _ in curves):
        return []
    canvas = Canvas(
        f"{format_label(dataset)}: {subject}, {protocol_results.kind}", 2, 2, 3.0, list(series)
    )
    roc, pr = canvas.panels
    points, lines = [OperatingPoint.from_predictions(rows) for rows in series.values()], []
    for index, (name, point) in enumerate(zip(series, points, strict=True)):
        (rate, recall, precision), style = curves[index], styles[name]
        # The marker appears in the legend and at the operating point only.
        options = style.to_line_options(markevery=[], zorder=3 - index / 20)
        lines += roc.plot([0, *rate], [0, *recall], **options)
        pr.step([0, *recall], [precision[0], *precision], where="pre", **options)
        _draw_marker(roc, point.false_positive_rate, point.recall, style, index)
        _draw_marker(pr, point.recall, point.precision, style, index)
    roc.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    if np.allclose([point.frequency for point in points], points[0].frequency):
        pr.axhline(points[0].frequency, color=GREY, linewidth=0.6)
    limits = {"xlim": (-0.01, 1.01), "ylim": (0, 1.02)}
    roc.set(xlabel="false-positive rate", ylabel="recall", **limits)
    pr.set(xlabel="recall", ylabel="precision", **limits)
    canvas.legend(lines)
    caption = (
        "ROC and precision-recall curves, on the test rows of all folds and seeds. A marker is "
        "the operating point, where the model flags rows now, and the thin line is chance."
    )
    return [canvas.to_picture(f"curves {dataset}", caption)]


def _draw_marker(
    axes: Axes, x: float | None, y: float | None, style: SeriesStyle, index: int
) -> None:
    if x is not None and y is not None:
        above_curves = 4 - index / 20
        axes.plot(
            x,
            y,
            style.marker,
            color=style.colour,
            ms=9,
            mec="white",
            zorder=above_curves,
            clip_on=False,
        )


def render_thresholds(
    rows: BinaryPredictions, result: MethodResult, protocol_results: ProtocolResults
) -> ReportTable:
    """The model's own operating point, among those that other thresholds would give."""
    current = OperatingPoint.from_predictions(rows)
    note = "The model's threshold. Each test fold was cut at one chosen in the same way."
    threshold = make_number_cell(result.decision.get("threshold"), ".3g", best=True, note=note)
    lines = [(current.flagged, [threshold, *format_operating_point(current, best=True)])]
    alternatives = operating.list_threshold_alternatives(rows, protocol_results.n_seeds)
    for alternative, point in alternatives.items():
        if not np.isclose(point.flagged, current.flagged, rtol=0.05):
            lines.append(
                (
                    point.flagged,
                    [make_number_cell(alternative, ".3g"), *format_operating_point(point)],
                )
            )
    lines.sort(key=lambda line: line[0])
    caption = (
        f"What other thresholds would give, {protocol_results.kind}, over all folds and seeds. "
        "Recall is the share found, precision "
        "the share of flags that are right, and lift how many times better that is than chance. "
        "To move the threshold, run skewtune refit with --top or --min-recall."
    )
    name, header = f"thresholds {result.key.dataset}", ["probability above", *POINT_FORMATS]
    return ReportTable(name, caption, header, [cells for _, cells in lines])


def format_operating_point(point: OperatingPoint, best: bool = False) -> list[Cell]:
    return [
        make_number_cell(getattr(point, name), spec, best=best)
        for name, spec in POINT_FORMATS.items()
    ]


def plot_calibration(
    rows: BinaryPredictions, colour: str, name: str, dataset: str, protocol_results: ProtocolResults
) -> list[Block]:
    if len(bins := operating.compute_calibration_bins(rows)) < MIN_POINTS:
        return []
    canvas = Canvas(
        f"{format_label(dataset)}: calibration, {protocol_results.kind}",
        height=3.0,
        is_half_width=True,
    )
    (axes,) = canvas.panels
    predicted, observed = [bin_.predicted for bin_ in bins], [bin_.observed for bin_ in bins]
    low, high = np.transpose([bin_.interval for bin_ in bins])
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.vlines(predicted, low, high, color=colour, alpha=0.35, linewidth=3)
    axes.plot(predicted, observed, "o-", color=colour, ms=5, clip_on=False)
    limits = 0, min(1.0, 1.08 * max(*predicted, *high))
    axes.set(xlim=limits, ylim=limits, xlabel="predicted probability")
    axes.set_ylabel(f"share that are “{format_label(name, 24)}”")
    caption = (
        "The first seed's test rows, grouped by their probability, with 95% intervals. "
        "A calibrated model lies on the dotted line."
    )
    return [canvas.to_picture(f"calibration {dataset}", caption)]


def render_confusion(
    result: MethodResult, protocol_results: ProtocolResults, labels: Sequence[str]
) -> list[Block]:
    counts = result.method.confusion
    if counts is None or len(labels) > MAX_CLASSES:
        return []
    rows = []
    for index, (name, line) in enumerate(zip(labels, counts, strict=True)):
        shares = line / (line.sum() or 1)
        cells = [
            Cell(format_significant(count), float(count), shade=share)
            for count, share in zip(line, shares, strict=True)
        ]
        row: list[Cell | str] = [
            name,
            *cells,
            make_number_cell(shares[index] if line.any() else None),
        ]
        rows.append(row)
    unit = "The rows' weights" if counts.dtype.kind == "f" else "Rows"
    caption = (
        f"Confusion matrix of {result.name}, {protocol_results.kind}. "
        f"{unit} are summed over its test folds "
        "and seeds."
    )
    header, groups = ["true class", *labels, "recall"], ["", *["predicted"] * len(labels), ""]
    return [
        ReportTable(
            f"confusion {result.key.dataset} {protocol_results.kind}", caption, header, rows, groups
        )
    ]
