"""Builds one ONNX file that goes from raw columns to calibrated probabilities and labels."""

import json
from importlib.metadata import version
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from skewtune.data.columns.schema import Schema
from skewtune.errors import InputError
from skewtune.models.inference import compiled
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.graph import columns
from skewtune.models.inference.graph.array import TracedArray
from skewtune.models.inference.graph.builder import GraphBuilder
from skewtune.models.inference.graph.stacking import add_traced_nodes
from skewtune.models.inference.graph.tracing import trace_scores
from skewtune.models.inference.predictors.neighbours import Neighbours

PROBABILITIES, LABEL = "probabilities", "label"
# Protocol Buffers limits a file to 2 GiB.
MAX_ARRAY_BYTES = 2**30
_NEIGHBOURS_NOTE = (
    "knn: if training rows tie for the last neighbour, the file can take another one than "
    "predict_proba does"
)


class ExportedModel(NamedTuple):
    content: bytes
    notes: list[str]  # where the file differs from `predict_proba`


def export_model(
    model: TunedModel, schema: Schema, labels: np.ndarray, class_order: np.ndarray
) -> ExportedModel:
    """`labels` are in the schema's order, and the output's classes in `class_order`."""
    _check_exportable(model)
    builder = GraphBuilder()
    # A tensor's name is unique in a graph.
    renamed = {name: f"{name} (input)" for name in (PROBABILITIES, LABEL)}
    inputs = [
        columns.add_column_input(builder, column, renamed.get(column.name, column.name))
        for column in schema.inputs
    ]
    probabilities, predicted = _trace_predictions(model, schema)
    probabilities = probabilities[:, class_order]
    joined = builder.add_node("Concat", *inputs, axis=0)
    layout = add_traced_nodes(builder, joined, [probabilities, predicted])

    output = builder.add_node("Transpose", layout.gather(probabilities.ids[0]))
    builder.add_output(PROBABILITIES, output, np.float64, ["rows", len(labels)])
    indices = builder.add_node("Squeeze", layout.gather(predicted.ids), builder.add_constant([0]))
    indices = builder.add_node("Cast", indices, to=TensorProto.INT64)
    output = builder.add_node("Gather", builder.add_constant(labels), indices)
    builder.add_output(LABEL, output, labels.dtype, ["rows"])

    notes = _list_notes(model, schema, renamed)
    metadata = {
        "classes": labels[class_order].tolist(),
        "threshold": model.decision.describe().get("threshold"),
        "notes": notes,
    }
    helper.set_model_props(builder.model, {key: json.dumps(one) for key, one in metadata.items()})
    builder.model.producer_version = version("skewtune")
    return ExportedModel(builder.model.SerializeToString(), notes)


def _check_exportable(model: TunedModel) -> None:
    if names := compiled.list_custom_types(model):
        raise InputError(
            f"cannot export this model to ONNX, because it contains {', '.join(names)}, whose "
            "code skewtune cannot convert; use the .skewtune file or the MLflow model"
        )
    if (byte_count := compiled.count_array_bytes(model)) > MAX_ARRAY_BYTES:
        raise InputError(
            f"cannot export a model of {byte_count / 2**20:,.0f} MiB, as the limit is "
            f"{MAX_ARRAY_BYTES // 2**20:,} MiB; train fewer or smaller trees"
        )


def _trace_predictions(model: TunedModel, schema: Schema) -> tuple[Any, Any]:
    edges = np.cumsum([0, *map(columns.count_values, schema.inputs)])
    values = TracedArray.start_trace(edges[-1])
    features = [
        feature
        for column, (start, end) in zip(schema.inputs, pairwise(edges), strict=True)
        for feature in columns.trace_features(column, values[:, start:end])
    ]
    probabilities = model.decision.calibrate(trace_scores(model, np.column_stack(features)))
    return probabilities, model.decision.predict_labels(probabilities)


def _list_notes(model: TunedModel, schema: Schema, renamed: dict[str, str]) -> list[str]:
    notes = []
    for column in schema.inputs:
        if column.name in renamed:
            notes.append(f"column {column.name!r}: its input is named {renamed[column.name]!r}")
        if description := columns.describe_input(column):
            notes.append(f"column {column.name!r}: {description}")
    if any(isinstance(part, Neighbours) for part in compiled.iterate_parts(model)):
        notes.append(_NEIGHBOURS_NOTE)
    return notes
