"""The points of every curve in the report, as one long table for each kind of curve."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.metrics import apply_sign
from skewtune.results import operating
from skewtune.results.methods import MethodKey
from skewtune.results.predictions import HeldOutPredictions
from skewtune.results.searcher_ranking import Axis, Measure, Rows
from skewtune.results.study_results import StudyResults
from skewtune.storage.records import SelectionKey

# One curve: the values that identify it, and a sequence for each of its other columns.
type Series = tuple[Sequence[Any], Sequence[Any]]


class CurveTable(NamedTuple):
    key_columns: Sequence[str]
    point_columns: Sequence[str]
    iterate_series: Callable[[StudyResults], Iterator[Series]]


def build_curve_frame(study_results: StudyResults, kind: str) -> pd.DataFrame:
    """One row for each point. The frame is empty if the study has no curve of that `kind`."""
    if kind not in CURVE_TABLES:
        raise InputError(f"`kind` must be one of {', '.join(CURVE_TABLES)}; got {kind!r}")
    table = CURVE_TABLES[kind]
    if not (series := list(table.iterate_series(study_results))):
        return pd.DataFrame(columns=[*table.key_columns, *table.point_columns])
    keys = pd.DataFrame([tuple(key) for key, _ in series], columns=table.key_columns)
    frame = keys.loc[keys.index.repeat([len(points[0]) for _, points in series])]
    columns = map(np.concatenate, zip(*(points for _, points in series), strict=True))
    return frame.reset_index(drop=True).assign(
        **dict(zip(table.point_columns, columns, strict=True))
    )


def _iterate_best_scores(study_results: StudyResults) -> Iterator[Series]:
    sign = apply_sign(study_results.metric, 1)
    for result in study_results.tuned_methods:
        for history in study_results.get_histories(result.method):
            curve = history.curve
            held_out = np.full(len(curve.best), np.nan)
            held_out[: len(history.held_out)] = history.held_out
            costs = curve.trials, curve.seconds, curve.member_steps
            yield history.key, (*costs, sign * curve.best, sign * held_out)


def _iterate_searcher_bands(study_results: StudyResults) -> Iterator[Series]:
    for protocol_results in study_results.protocols:
        if not (ranking := study_results.rank_searchers(protocol_results)):
            continue
        row_sets = get_args(Rows) if ranking.has_held_out_curves else ["validation"]
        for rows, measure, axis in product(row_sets, get_args(Measure), get_args(Axis)):
            positions, band = (
                ranking.get_axis_values(axis),
                ranking.compute_band(axis, measure, rows),
            )
            half_width = np.nan if band.half_width is None else band.half_width
            scored_on = protocol_results.kind if protocol_results.on_test else rows
            for searcher, mean in zip(ranking.searchers, band.mean, strict=True):
                key = protocol_results.protocol, searcher, scored_on, measure, axis
                yield key, (positions, mean, mean - half_width, mean + half_width)


def _iterate_roc_curves(study_results: StudyResults) -> Iterator[Series]:
    for result in study_results.methods:
        if not (
            predictions := HeldOutPredictions.pool_seeds(result.method, study_results.database)
        ):
            continue
        positive_index = result.method.positive_index
        for index, label in enumerate(study_results.get_description(result)["labels"]):
            rows = predictions.to_one_vs_rest(index)
            if positive_index in (index, None) and rows.has_both_labels:
                yield (
                    (*result.key, label),
                    operating.compute_curve(rows, operating.MAX_CURVE_POINTS),
                )


def _iterate_calibration_curves(study_results: StudyResults) -> Iterator[Series]:
    for result in study_results.methods:
        index = result.method.positive_index
        if index is None or not result.decision.get("calibrated"):
            continue
        predictions = HeldOutPredictions.from_method(result.method, study_results.database)
        if predictions and (rows := predictions.to_one_vs_rest(index)).has_both_labels:
            bins = operating.compute_calibration_bins(rows)
            points = [(bin_.predicted, bin_.observed, *bin_.interval) for bin_ in bins]
            label = study_results.get_description(result)["labels"][index]
            yield (*result.key, label), list(zip(*points, strict=True))


def _iterate_responses(study_results: StudyResults) -> Iterator[Series]:
    for parameter in study_results.parameters:
        for dataset, response in parameter.responses.items():
            values = np.fromiter(response.scale.values, dtype=object)
            losses = response.curve[response.peak] - response.curve
            key = dataset, parameter.model, parameter.family, parameter.name
            flags = parameter.on_test, parameter.has_effect
            yield (*key, *flags), (values[response.tried], losses[response.tried])


def _iterate_partial_dependences(study_results: StudyResults) -> Iterator[Series]:
    for result in study_results.methods:
        for effect in result.effects:
            points = [(point.label, point.probability) for point in effect.points]
            yield (*result.key, effect.class_name, effect.column), list(zip(*points, strict=True))


CURVE_TABLES = {
    "best_score": CurveTable(
        SelectionKey._fields,
        ("trials", "seconds", "member_steps", "best_score", "held_out_score"),
        _iterate_best_scores,
    ),
    "searchers": CurveTable(
        ("protocol", "searcher", "rows", "measure", "axis"),
        ("position", "mean", "low", "high"),
        _iterate_searcher_bands,
    ),
    "roc": CurveTable(
        (*MethodKey._fields, "label"),
        ("false_positive_rate", "recall", "precision"),
        _iterate_roc_curves,
    ),
    "calibration": CurveTable(
        (*MethodKey._fields, "label"),
        ("predicted", "observed", "low", "high"),
        _iterate_calibration_curves,
    ),
    "parameters": CurveTable(
        ("dataset", "model", "family", "parameter", "selected_on_test", "has_effect"),
        ("value", "loss"),
        _iterate_responses,
    ),
    "partial_dependence": CurveTable(
        (*MethodKey._fields, "label", "column"),
        ("value", "probability"),
        _iterate_partial_dependences,
    ),
}
