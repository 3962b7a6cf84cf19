"""Renders a chosen model's config, ensemble and embedding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skewtune.reporting.blocks import Block, Cell, ReportTable, make_number_cell
from skewtune.reporting.canvas import Canvas, format_label
from skewtune.reporting.styles import MAX_SERIES, SeriesStyle
from skewtune.results.formatting import (
    format_config,
    format_count,
    format_metric_name,
)
from skewtune.results.method_results import MethodResult
from skewtune.results.protocol_results import ProtocolResults
from skewtune.storage.database import StudyDatabase


def render_model_choice(result: MethodResult, protocol_results: ProtocolResults) -> list[Block]:
    chosen, dataset = result.chosen, result.key.dataset
    if chosen is None:
        return []
    scored_on = "the test rows that chose it" if protocol_results.on_test else "validation rows"
    if chosen.is_untuned:
        text = f"No trial finished, so the model ({chosen.family}) has default settings."
    elif chosen.score is None:
        text = (
            f"Nothing was searched. The settings are {format_config(chosen.config) or 'default'}."
        )
    else:
        text = (
            f"The best config ({chosen.family}) of {chosen.describe_origin()}, is "
            f"{format_config(chosen.config) or 'empty'}, with {chosen.score:.3f} "
            f"{format_metric_name(protocol_results.metric)} on {scored_on}."
        )
    if threshold := chosen.decision.get("threshold"):
        text += f" It flags a row above a probability of {threshold:.3g}."
    if chosen.file:
        text += f" The model is saved as {chosen.file}{_format_costs(chosen.costs)}."
    parts = sorted(chosen.ensemble, key=lambda part: -part["weight"])
    if sum(len(part["configs"]) for part in parts) < 2:
        return [text]
    if len(parts) == 1:
        configs, metric = (
            format_count(len(parts[0]["configs"]), "config"),
            format_metric_name(protocol_results.metric),
        )
        return [f"{text} It averages the best {configs}, with {parts[0]['score']:.3f} {metric}."]
    rows: list[list[Cell | str]] = [
        [
            part["family"],
            make_number_cell(part["weight"], ".0%", bar=part["weight"]),
            make_number_cell(len(part["configs"]), "d"),
            make_number_cell(part["score"]),
            format_config(part["configs"][0]),
        ]
        for part in parts
    ]
    used_count = sum(len(part["configs"]) for part in parts if part["weight"])
    caption = (
        f"The ensemble averages {format_count(used_count, 'config')}. "
        "Each family's score alone is on "
        f"{scored_on}, so expect worse on new data."
    )
    header = [
        "family",
        "weight",
        "configs",
        f"{format_metric_name(protocol_results.metric)} alone",
        "its best config",
    ]
    return [text, ReportTable(f"ensemble {dataset}", caption, header, rows)]


def _format_costs(costs: dict[str, float]) -> str:
    """A study of an earlier release has none."""
    text = f" ({costs['model_bytes'] / 1e6:,.2f} MB)" if "model_bytes" in costs else ""
    if "latency_ms" in costs:
        text += f", and predicts one record in {costs['latency_ms']:,.2f} ms of the worker's CPU"
    return text


def plot_embedding(
    method_results: Sequence[MethodResult], labels: Sequence[str], database: StudyDatabase
) -> list[Block]:
    """Plot the first of `method_results` with a t-SNE map. Only first selections have one."""
    candidates = (
        (candidate, database.get_arrays(candidate.method.selections[0].id))
        for candidate in method_results
    )
    if not (match := next((pair for pair in candidates if "map_y" in pair[1]), None)):
        return []
    result, arrays = match
    key, y = result.key, arrays["map_y"]
    classes = sorted(np.unique(y), key=lambda k: -np.sum(y == k))  # so the rare ones lie on top
    keys = [labels[k] for k in classes] if len(classes) <= MAX_SERIES else []
    title = (
        f"{format_label(key.dataset)}: t-SNE before and after the "
        f"embedding of {format_label(key.model)}"
    )
    if key.on_test:
        title += ", selected on test"
    canvas = Canvas(title, 2, 2, 3.0, keys, left=0.15)
    views = {"map_inputs": "the scaled columns", "map_embedding": "the learned embedding"}
    for axes, (name, view) in zip(canvas.panels, views.items(), strict=True):
        markers = []
        for index, k in enumerate(classes):
            colour, _, marker = SeriesStyle.from_index(index)
            points = arrays[name][y == k].T
            options: dict[str, Any] = {"color": colour, "alpha": 0.75, "ms": 4.5}
            # The largest class is hollow, so that the others stand out in greyscale.
            markers += axes.plot(*points, marker, mfc=colour if index else "none", **options)
        axes.set(xticks=[], yticks=[], xlabel=view, facecolor="#f6f7f9")
        axes.xaxis.set_label_coords(0.5, -0.03)
        axes.spines[:].set_visible(False)
    if keys:
        canvas.legend(markers)
    caption = (
        f"{len(y)} training rows. The network has seen them, so they lie further apart than new "
        "rows will."
    )
    return [canvas.to_picture(f"embedding {key.dataset}", caption)]
