"""Evaluates a model on new rows."""

import numpy as np

from skewtune.data.clusters import select_rows
from skewtune.data.columns import names
from skewtune.models.inference.goal import Goal
from skewtune.models.inference.profile import extract_input_values, format_value
from skewtune.models.predictions import get_positive_class
from skewtune.models.saved import Model
from skewtune.results.calibration import CalibrationCheck, check_calibration
from skewtune.results.evaluation import drift
from skewtune.results.evaluation.groups import split_into_groups
from skewtune.results.evaluation.metrics import compute_sample_metrics
from skewtune.results.evaluation.result import (
    Breakdown,
    ComparedShare,
    Evaluation,
    GroupResult,
    PredictedShare,
    ReferenceMetrics,
    SampleMetrics,
    Shift,
)
from skewtune.results.evaluation.rows import NewRows
from skewtune.results.sampling_error import estimate_share


def summarize_evaluation(
    model: Model, rows: NewRows, goal: Goal, study: ReferenceMetrics | None, by: str | None
) -> Evaluation:
    schema, positive = model.schema, get_positive_class(model.tuned, model.schema)
    breakdown = None if by is None else _summarize_groups(model, rows, goal, by)
    predicted = _compute_predicted_shares(rows, schema.classes, np.ones(len(rows.y), bool))
    reference_shares = _get_reference_shares(model, rows, study)
    values = extract_input_values(schema, rows.x)
    return Evaluation(
        target=schema.target,
        positive=None if positive is None else schema.classes[positive],
        metric=goal.metric,
        weighted=rows.weights is not None,
        dependence=rows.dependence.description,
        rows=rows.counts,
        metrics=_compute_metrics(model, rows, goal, mask=None),
        calibration=_check_calibration(model, rows),
        study=study,
        predicted={
            name: ComparedShare(entry.share, entry.interval, reference_shares.get(name))
            for name, entry in predicted.items()
        },
        shifted=_list_shifts(model, rows, values),
        by=breakdown,
        notes=[*rows.notes, *_describe_later_dates(model, values)],
    )


def _compute_metrics(
    model: Model, rows: NewRows, goal: Goal, mask: np.ndarray | None
) -> SampleMetrics:
    """Of all labelled rows, or of those in `mask`."""
    return compute_sample_metrics(
        rows.select_labelled(True if mask is None else mask),
        model.schema.classes,
        goal,
        get_positive_class(model.tuned, model.schema),
        resamples_all=mask is None,
    )


def _check_calibration(model: Model, rows: NewRows) -> CalibrationCheck | None:
    labelled, positive = rows.select_labelled(), get_positive_class(model.tuned, model.schema)
    if positive is None or model.tuned.decision.calibrator is None or not len(labelled.truth):
        return None
    return check_calibration(labelled.to_one_vs_rest(positive))


def _compute_predicted_shares(
    rows: NewRows, classes: tuple[str, ...], mask: np.ndarray
) -> dict[str, PredictedShare]:
    """Each class's share of the predictions, whether or not the rows have labels."""
    weights, clusters = select_rows(rows.weights, mask), rows.dependence.assign_clusters(mask)
    return {
        name: PredictedShare(*estimate_share(rows.predicted[mask] == index, weights, clusters))
        for index, name in enumerate(classes)
    }


def _get_reference_shares(
    model: Model, rows: NewRows, study: ReferenceMetrics | None
) -> dict[str, float]:
    """On the study's held-out rows, or else out of fold. Shares compare only if weighted alike."""
    is_weighted, was_weighted = rows.weights is not None, model.schema.weight is not None
    if study and is_weighted == was_weighted:
        return study.predicted
    if model.profile and model.profile.predicted and not is_weighted:
        return dict(zip(model.schema.classes, model.profile.predicted, strict=True))
    return {}


def _list_shifts(model: Model, rows: NewRows, values: list[np.ndarray]) -> list[Shift] | None:
    if model.profile is None:
        return None
    clusters = rows.dependence.assign_clusters(np.ones(len(rows.y), bool))
    return drift.detect_shifts(model.schema.inputs, model.profile.columns, values, clusters)


def _describe_later_dates(model: Model, values: list[np.ndarray]) -> list[str]:
    """Later dates are expected, so they are a note and not a shift. The model extrapolates."""
    notes = []
    for column, timestamps in zip(model.schema.inputs, values, strict=True):
        if column.kind == "date" and column.span and (timestamps > column.span[1]).mean() > 0.5:
            last = format_value(column, column.span[1])
            notes.append(f"Most dates in {column.name!r} are after training's last, {last}.")
    return notes


def _summarize_groups(model: Model, rows: NewRows, goal: Goal, by: str) -> Breakdown:
    name = names.resolve_name(by, list(rows.table.columns), "--by")
    model_input = next((column for column in model.schema.inputs if column.name == name), None)
    groups = [
        GroupResult(
            name=group,
            rows=int(mask.sum()),
            metrics=_compute_metrics(model, rows, goal, mask),
            predicted=_compute_predicted_shares(rows, model.schema.classes, mask),
        )
        for group, mask in split_into_groups(rows.table[name], model_input)
    ]
    return Breakdown(name, groups)
