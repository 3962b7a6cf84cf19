"""Partial dependence of the saved model's probability on its most important columns."""

from dataclasses import dataclass
from statistics import median
from typing import Any

from skewtune.results.methods import Method

# Relative to the strongest column's span. Weaker columns are omitted.
MIN_RELATIVE_SPAN = 0.03
# Relative to a column's span: the least difference between its ends that is a trend, and the
# least difference between a missing value and the median that is an effect.
MIN_TREND, MIN_MISSING_EFFECT = 0.6, 0.2


@dataclass(frozen=True)
class EffectPoint:
    label: str
    is_missing: bool
    probability: float


@dataclass(frozen=True)
class ColumnEffect:
    """The partial dependence of one class's probability on one column."""

    column: str
    class_name: str
    direction: str
    span: float  # the range of the points' probabilities
    points: list[EffectPoint]


def summarize_effects(method: Method, description: dict[str, Any]) -> list[ColumnEffect]:
    """The effects on the positive class, or else on the rarest class, strongest first."""
    stored = next((result.effects for result in method.results if result.effects), None)
    if not stored:
        return []
    name = description["positive"] or min(description["labels"], key=description["classes"].get)
    label, effects = description["labels"].index(name), []
    for column in stored:
        # Rounding can give two values the same label.
        distinct = {(point["label"], point["gap"]): point for point in column["points"]}
        points = [
            EffectPoint(point["label"], point["gap"], point["probabilities"][label])
            for point in distinct.values()
        ]
        direction = describe_direction(column["kind"], points)
        effects.append(
            ColumnEffect(column["column"], name, direction, _compute_span(points), points)
        )
    effects.sort(key=lambda effect: -effect.span)
    return [effect for effect in effects if effect.span > MIN_RELATIVE_SPAN * effects[0].span]


def describe_direction(kind: str, points: list[EffectPoint]) -> str:
    """Describe the probability over a column's values, and then for a missing value."""
    values = [point for point in points if not point.is_missing]
    missing_points = [point for point in points if point.is_missing]
    min_change, phrases = MIN_MISSING_EFFECT * _compute_span(points), []
    if values and _compute_span(values) > min_change:
        phrases.append(
            _describe_categories(values) if kind == "categorical" else _describe_trend(values, kind)
        )
    if values and missing_points:
        change = missing_points[0].probability - median(map(_get_probability, values))
        if abs(change) <= min_change:
            phrases.append("a gap changes little")
        else:
            phrases.append("a gap raises it" if change > 0 else "a gap lowers it")
    return "; ".join(phrases)


def _describe_categories(points: list[EffectPoint]) -> str:
    highest, lowest = max(points, key=_get_probability), min(points, key=_get_probability)
    return f"“{highest.label}” raises it, “{lowest.label}” lowers it"


def _describe_trend(points: list[EffectPoint], kind: str) -> str:
    first, last = _get_probability(points[0]), _get_probability(points[-1])
    if abs(last - first) >= MIN_TREND * _compute_span(points):
        subject = "later dates" if kind == "date" else "higher values"
        return f"{subject} raise it" if last > first else f"{subject} lower it"
    highest, lowest = max(points, key=_get_probability), min(points, key=_get_probability)
    peak_height, trough_depth = (
        _get_probability(highest) - max(first, last),
        min(first, last) - _get_probability(lowest),
    )
    return (
        f"highest near {highest.label}"
        if peak_height > trough_depth
        else f"lowest near {lowest.label}"
    )


def _get_probability(point: EffectPoint) -> float:
    return point.probability


def _compute_span(points: list[EffectPoint]) -> float:
    return max(map(_get_probability, points)) - min(map(_get_probability, points))
