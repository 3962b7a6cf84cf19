"""Renders the columns' permutation importance and partial dependence."""

from collections.abc import Sequence

import numpy as np

from skewtune.reporting.blocks import (
    Block,
    Card,
    Cards,
    Cell,
    ReportTable,
    Section,
    make_number_cell,
)
from skewtune.results.formatting import format_percent
from skewtune.results.method_results import MethodResult

MAX_COLUMNS, MAX_CARDS = 15, 8


def render_effects(result: MethodResult) -> list[Block]:
    if not (effects := result.effects):
        return []
    shown = effects[:MAX_CARDS]
    highest = max(point.probability for effect in shown for point in effect.points)
    cards = []
    for effect in shown:
        probabilities = [(point.label, point.probability) for point in effect.points]
        bars = [(label, Cell(format_percent(p), p, bar=p / highest)) for label, p in probabilities]
        cards.append(Card(effect.column, effect.direction, bars))
    table_caption = (
        f"The delivered model's mean probability of “{effects[0].class_name}” if every row had one "
        "value in this column, and kept its others."
    )
    caption = (
        f"{table_caption} Only the commonest categories are shown. This "
        "is what the model has learned, "
        "which need not be a cause."
    )
    rows: list[list[Cell | str]] = [
        [
            effect.column,
            effect.direction,
            point.label,
            make_number_cell(point.probability),
        ]
        for effect in effects
        for point in effect.points
    ]
    header = ["column", "direction", "value", "probability"]
    table = ReportTable(f"effects {result.key.dataset}", table_caption, header, rows)
    return [Cards(caption, cards), Section("Every effect, as a table", [table])]


def render_importance(result: MethodResult, columns: Sequence[str]) -> list[Block]:
    folds = [selection.importance for selection in result.method.results if selection.importance]
    if not folds:
        return []
    losses = np.nan_to_num(folds)
    mean = losses.mean(0)
    spread = losses.std(0, ddof=1) if len(folds) > 1 else None
    rows: list[list[Cell | str]] = []
    for index in np.argsort(-mean, kind="stable")[:MAX_COLUMNS].tolist():
        bar = mean[index] / mean.max() if mean[index] > 0 else 0.0
        sd = None if spread is None else float(spread[index])
        rows.append([columns[index], make_number_cell(mean[index], sd=sd, bar=bar)])
    suffix = f" (the first {len(rows)} of {len(mean)})" if len(rows) < len(mean) else ""
    caption = (
        f"Which columns matter{suffix}: the ROC AUC lost on test rows when one is shuffled"
        f"{'' if spread is None else ', ± the standard deviation over test folds'}. "
        "Columns that repeat each other can each look unimportant."
    )
    name = f"importance {result.key.dataset}"
    return [ReportTable(name, caption, ["column", "ROC AUC lost"], rows)]
