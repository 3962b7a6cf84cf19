"""The overview at the top of a single method's report: flagged, found and missed rows."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from skewtune.results.caveats import describe_refit_overlap
from skewtune.results.formatting import format_count, format_percent
from skewtune.results.method_results import MethodResult
from skewtune.results.operating import OperatingPoint
from skewtune.results.outcome_counts import OutcomeCounts, describe_top_share
from skewtune.results.predictions import HeldOutPredictions
from skewtune.results.study_results import StudyResults

MAX_CLASSES = 5


@dataclass(frozen=True)
class OutcomeBreakdown:
    """A set of rows, drawn as a bar with two segments."""

    kind: Literal["flagged", "found", "right"]
    title: str
    share: float  # of the first part
    first: str
    rest: str


@dataclass(frozen=True)
class Overview:
    headline: str
    breakdowns: list[OutcomeBreakdown]
    note: str


def build_overview(study_results: StudyResults) -> Overview | None:
    """None without held-out rows, since readers expect these metrics on new data."""
    result = study_results.single_result
    if not result or not result.test.means or result.key.on_test or study_results.is_replayed:
        return None
    matrix, predictions = (
        result.method.confusion,
        HeldOutPredictions.from_method(result.method, study_results.database),
    )
    if matrix is None or predictions is None:
        return None
    description = study_results.get_description(result)
    note = _describe_test_rows(result, len(predictions.truth), description)
    if caveat := describe_refit_overlap(study_results.spec):
        note += f" {caveat}"
    if point := result.test.operating_point:
        return Overview(
            OutcomeCounts.from_operating_point(point).describe(description),
            _build_binary_breakdowns(point, description),
            note,
        )
    correct_count = round(1000 * np.trace(matrix) / matrix.sum())
    headline = f"Of every 1,000 rows, the model puts {correct_count:,} in the right class."
    if len(matrix) > MAX_CLASSES:
        headline += f" Below are the rarest {MAX_CLASSES} of the {len(matrix)} classes."
    return Overview(headline, _build_class_breakdowns(matrix, description["labels"]), note)


def _build_binary_breakdowns(
    point: OperatingPoint, description: dict[str, Any]
) -> list[OutcomeBreakdown]:
    counts = OutcomeCounts.from_operating_point(point)
    unflagged = f"{counts.rows - counts.flagged:,} not flagged"
    flagged = _format_part(counts.flagged, "flagged", point.flagged)
    breakdowns = [
        OutcomeBreakdown("flagged", f"All {counts.rows:,} rows", point.flagged, flagged, unflagged)
    ]
    if (recall := point.recall) is not None:
        title = f"The {counts.positives:,} that are “{description['positive']}”"
        found, missed = _format_part(counts.found, "found", recall), f"{counts.missed:,} missed"
        breakdowns.append(OutcomeBreakdown("found", title, recall, found, missed))
    if (precision := point.precision) is not None:
        title, right = (
            f"The {counts.flagged:,} that it flags",
            _format_part(counts.found, "right", precision),
        )
        false_alarms = format_count(counts.false_alarms, "false alarm")
        breakdowns.append(OutcomeBreakdown("right", title, precision, right, false_alarms))
    return breakdowns


def _format_part(count: int, word: str, share: float) -> str:
    return f"{count:,} {word} ({format_percent(share)})"


def _build_class_breakdowns(matrix: np.ndarray, labels: list[str]) -> list[OutcomeBreakdown]:
    sizes, breakdowns = matrix.sum(1), []
    rarest_first = [label for label in np.argsort(sizes, kind="stable") if sizes[label]]
    for label in rarest_first[:MAX_CLASSES]:
        title = f"“{labels[label]}”: {format_percent(sizes[label] / sizes.sum())} of rows"
        recall = float(matrix[label, label] / sizes[label])
        found, missed = f"{format_percent(recall)} found", f"{format_percent(1 - recall)} missed"
        breakdowns.append(OutcomeBreakdown("found", title, recall, found, missed))
    return breakdowns


def _describe_test_rows(result: MethodResult, row_count: int, description: dict[str, Any]) -> str:
    """Describe the test rows and the uncertainty of the metrics."""
    sentences = [
        f"Measured on {format_count(row_count, 'row')}, each hidden from the model that scored it."
    ]
    if not result.test.is_complete:
        sentences.append("The study is unfinished, and more are to come.")
    if description.get("weight"):
        sentences.append(f"Rows count by their weight, {description['weight']}.")
    if interval := result.test.intervals.get("recall"):
        low, high = map(format_percent, interval)
        sentences.append(f"On more rows like these, expect it to find between {low} and {high}.")
    if top := describe_top_share(result):
        sentences.append(top)
    return " ".join(sentences)
