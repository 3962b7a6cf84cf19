"""Formats an evaluation's `answer`: its main result in a few sentences."""

import math
from typing import Any

from skewtune.metrics import apply_sign
from skewtune.results.calibration import describe_miscalibration
from skewtune.results.evaluation.metrics import FEW_ROWS, MIN_CLUSTERS
from skewtune.results.evaluation.result import Evaluation
from skewtune.results.formatting import format_count, format_list, format_metric_name

MAX_SHIFTS_NAMED = 4
# In fewer rows, a shift of one standard deviation is often missed.
FEW_ROWS_FOR_DRIFT = 50


def format_evaluation(evaluation: Evaluation) -> str:
    """A line each for the metric, the flagged share, any miscalibration and the columns."""
    miscalibration = describe_miscalibration(evaluation.calibration)
    lines = [
        _describe_metric(evaluation),
        _describe_flagged_share(evaluation),
        miscalibration,
        _describe_shifts(evaluation),
    ]
    return "\n".join(filter(None, lines))


def serialize_evaluation(evaluation: Evaluation) -> dict[str, Any]:
    return {"answer": format_evaluation(evaluation), **evaluation.to_dict()}


def format_percent(share: float) -> str:
    """Rare classes need more digits."""
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def _describe_metric(evaluation: Evaluation) -> str:
    key, study, row_count = evaluation.metric, evaluation.study, evaluation.rows.labelled
    if not row_count:
        return f"No row has a label in a column {evaluation.target!r}, so there are no figures."
    prefix = f"On {format_count(row_count, 'labelled row')}, {format_metric_name(key)}"
    if (value := evaluation.metrics.test[key]) is None:
        return f"{prefix} is undefined: it needs rows of two classes."
    text = f"{prefix} is {value:.3f}"
    if interval := evaluation.metrics.test_interval[key]:
        text += f" (95%: {interval[0]:.3f} to {interval[1]:.3f})"
    dependence, is_small = evaluation.dependence, evaluation.metrics.small
    if study and (reference := study.test.get(key)) is not None:
        text += f", against {reference:.3f} {study.kind} in the study"
        if interval and not is_small and (dependence is None or dependence.is_resampled):
            difference = _describe_difference(
                key, value, interval, reference, study.test_margin[key]
            )
            text += f": {difference}"
    if is_small:
        return f"{text}. A class has fewer than {FEW_ROWS} rows, so the figures are rough."
    if dependence and dependence.is_resampled:
        return f"{text}. Intervals resample whole {dependence.unit}s of {dependence.column!r}" + (
            "." if interval else f", and need each class in at least {MIN_CLUSTERS}."
        )
    return f"{text}."


def _describe_difference(
    key: str, value: float, interval: list[float], reference: float, reference_margin: float
) -> str:
    """The margin combines the uncertainty of `value` and of the study's metric."""
    margin = interval[1] - value if reference > value else value - interval[0]
    if abs(value - reference) <= math.hypot(margin, reference_margin):
        return "a gap that chance explains"
    is_better = apply_sign(key, value) > apply_sign(key, reference)
    return f"{'better' if is_better else 'worse'} by more than chance"


def _describe_flagged_share(evaluation: Evaluation) -> str:
    """Describe the positive class, or else the class whose predicted share changed most."""
    predicted = evaluation.predicted

    def get_share_change(name: str) -> float:
        return abs(predicted[name].share - (predicted[name].was or 0))

    name = evaluation.positive or max(predicted, key=get_share_change)
    entry, rows = predicted[name], format_count(evaluation.rows.scored, "row")
    assert entry.interval is not None
    low, high = map(format_percent, entry.interval)
    text = f"It flags {format_percent(entry.share)} (95%: {low} to {high}) of {rows} as “{name}”"
    if evaluation.weighted:
        text += ", by weight"
    if entry.was is not None:
        text += f", against {format_percent(entry.was)} in the study"
        if evaluation.positive is None:
            text += "; no class's share has moved more"
    text += "."
    if evaluation.metrics.actual:
        text += (
            f" Of the labelled rows, {format_percent(evaluation.metrics.actual[name])} are “{name}”"
        )
        study = evaluation.study
        text += f", against {format_percent(study.actual[name])}." if study else "."
    return text


def _describe_shifts(evaluation: Evaluation) -> str:
    if (shifted := evaluation.shifted) is None:
        return (
            "Its columns cannot be checked for shifts: this model's file has no summary of them. "
            "A model that is trained again will have one."
        )
    if shifted:
        changes = [f"{shift.column} ({shift.change})" for shift in shifted]
        return f"Shifted since training: {format_list(changes, MAX_SHIFTS_NAMED)}."
    if evaluation.rows.scored < FEW_ROWS_FOR_DRIFT:
        return "No column shows a shift since training, but in so few rows only a large one would."
    return "No column has shifted since training."
