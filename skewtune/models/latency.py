"""Measures how long a model takes to predict one record."""

import statistics
import time
from typing import Any

import numpy as np

from skewtune.data.columns.inputs import InputColumn
from skewtune.data.columns.schema import Schema
from skewtune.models.inference.compiled import compile_model, prepare_model
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.profile import extract_input_values
from skewtune.models.predictions import Predictions

RECORD_COUNT = 15


def measure_latency(model: TunedModel, schema: Schema, x: np.ndarray) -> float:
    """Return the median CPU seconds to read and predict one of the rows `x`, given as a dict."""
    runtime, durations = compile_model(model), []
    prepare_model(runtime)
    sample = x[:: max(1, len(x) // RECORD_COUNT)][:RECORD_COUNT]
    for values in zip(*extract_input_values(schema, sample), strict=True):
        pairs = zip(schema.inputs, values, strict=True)
        record = {column.name: _to_cell(column, value) for column, value in pairs}
        start = time.thread_time()
        Predictions.from_rows(runtime, schema, schema.read(record))
        durations.append(time.thread_time() - start)
    return statistics.median(durations)


def _to_cell(column: InputColumn, value: float) -> Any:
    if np.isnan(value):
        return None
    if column.kind == "categorical":
        return column.categories[int(value)]
    if column.kind == "text":
        return " ".join(column.categories[: int(value)])
    return str(np.datetime64(int(value), "s")) if column.kind == "date" else float(value)
