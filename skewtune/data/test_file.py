"""Parses the rows of a `--test` file with the training schema, and appends them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skewtune.data import limits
from skewtune.data.columns import cells, dates, labels, missing, names, ordering, weights
from skewtune.data.columns.input_warnings import InputWarnings
from skewtune.data.columns.schema import Schema
from skewtune.data.dataset import Dataset
from skewtune.data.formatting import format_count
from skewtune.data.training_table import ColumnRoles, TrainingTable
from skewtune.errors import InputError


def append_test_rows(training: TrainingTable, frame: pd.DataFrame) -> TrainingTable:
    dataset, schema, roles = training.dataset, training.schema, training.roles
    frame = missing.mask_columns(schema.align(frame), roles.missing)
    required = filter(None, (schema.target, roles.group, roles.time, roles.weight))
    names.check_unique_names(required, list(frame.columns), schema.columns)
    if schema.target not in frame:
        raise InputError(f"--test needs labels, but the column {schema.target!r} is missing")
    if roles.weight in frame:
        frame = frame[weights.find_nonzero_weights(frame[roles.weight])]
    y = labels.encode_labels(frame[schema.target], schema.classes)
    is_labelled = y != labels.UNLABELLED
    if not is_labelled.any():
        raise InputError(f"--test needs labels, but the column {schema.target!r} is empty")
    frame = frame[is_labelled]
    limits.check_shape(len(frame) + len(dataset.y), len(schema.columns))

    # The test file defines the outer split, so its group and time columns are optional.
    groups, times = dataset.groups, dataset.times
    if roles.group:
        test_values = frame.get(roles.group, pd.Series([None] * len(frame)))
        training_groups = training.frame[roles.group]
        groups = ordering.encode_groups(
            pd.concat([training_groups.astype(object), test_values.astype(object)])
        )
    elif groups is not None:  # The groups were passed separately from the table.
        groups = np.append(groups, groups.max() + 1 + np.arange(len(frame)))
    if times is not None:
        latest_times = np.full(len(frame), times.max())
        times = np.append(
            times, ordering.parse_times(frame[roles.time]) if roles.time in frame else latest_times
        )
    x, notes = _read_test_rows(frame, schema)
    dataset = replace(
        dataset,
        x=np.concatenate([dataset.x, x]),
        y=np.append(dataset.y, y[is_labelled]),
        groups=groups,
        times=times,
        weights=_append_test_weights(dataset, frame, roles),
        n_test=len(frame),
    )
    unlabelled_count = training.unlabelled_count + int((~is_labelled).sum())
    notes = [*training.notes, f"The last {len(frame):,} rows are the test file's.", *notes]
    if roles.weight and roles.weight not in frame:
        notes.append(f"The test file has no column {roles.weight!r}, so its rows weigh 1 each.")
    test_values = frame.reindex(columns=training.identities.columns)
    identities = pd.concat([training.identities.astype(object), test_values.astype(object)])
    return replace(
        training,
        dataset=dataset,
        unlabelled_count=unlabelled_count,
        notes=notes,
        identities=identities,
    )


def _append_test_weights(
    dataset: Dataset, test: pd.DataFrame, roles: ColumnRoles
) -> np.ndarray | None:
    if dataset.weights is None:
        return None
    test_values = (
        weights.parse_weights(test[roles.weight]) if roles.weight in test else np.ones(len(test))
    )
    return np.append(dataset.weights, test_values)


def _read_test_rows(frame: pd.DataFrame, schema: Schema) -> tuple[np.ndarray, list[str]]:
    """Return the features and notes. As in training, an unparsed cell is a missing value."""
    inputs = []
    for column in schema.inputs:
        if column.kind == "date":
            day_first = dates.infer_day_first(cells.factorize_texts(frame[column.name])[1])
            if day_first is not None:
                column = column.model_copy(update={"day_first": day_first})
        inputs.append(column)
    input_warnings = InputWarnings(inputs)
    rows = schema.model_copy(update={"inputs": tuple(inputs)}).read(frame, input_warnings)
    notes = [f"In the test file, {line}." for line in input_warnings.format_lines()]
    if rows.problems:
        example = next(iter(rows.problems.values()))
        message = (
            f"A cell cannot be read in {format_count(len(rows.problems), 'test row')} ({example})"
        )
        if len(rows.problems) > len(frame) / 2:
            raise InputError(message)
        notes.append(f"{message}. Such cells count as missing.")
    return rows.x, notes
