"""Loads a source or a DataFrame as a dataset, with its schema and its description."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skewtune.data import duplicates, leakage, limits
from skewtune.data.columns import names, ordering, type_inference
from skewtune.data.columns.schema import Schema
from skewtune.data.dataset import Dataset
from skewtune.data.options import DataOptions, TableLayout
from skewtune.data.prevalence import compute_prevalence_weights, describe_prevalence
from skewtune.data.readers import reading
from skewtune.data.readers.options import ReadOptions
from skewtune.data.readers.table import TableMetadata
from skewtune.data.splitting.choice import UnsettledSplitError, choose_split, describe_split
from skewtune.data.test_file import append_test_rows
from skewtune.data.training_table import (
    InputTable,
    TrainingTable,
    infer_training_table,
    select_identifier_columns,
)
from skewtune.errors import InputError


@dataclass(frozen=True)
class LoadedDataset:
    dataset: Dataset
    schema: Schema
    description: dict[str, Any]
    # The identifier and group columns, indexed by row index in the user's table.
    identities: pd.DataFrame
    options: DataOptions  # with the split that was detected, if any
    # The fingerprint including the columns that options exclude, or None if they exclude none.
    whole_fingerprint: list[int] | None = None
    leak_notes: tuple[str, ...] = ()  # those of the description's notes that report a leak
    unsettled_split: str | None = None  # why a random split may leak, where no other was chosen


def load_dataset(options: DataOptions) -> LoadedDataset:
    with reading.prefix_errors(options.source):
        frame, metadata = reading.read_nonblank_rows(
            options.source, ReadOptions.for_training(options)
        )
        is_headerless = names.are_positions(frame.columns)
        if is_headerless:
            frame.columns = pd.Index(map(names.make_positional_name, frame.columns))
        context = type_inference.InferenceContext(
            is_typed=metadata.is_typed,
            is_first_unnamed=is_headerless,
            decimal_comma=metadata.decimal_comma,
        )
        split = _infer_table_and_split(InputTable(frame, metadata, context), options)
    return _build_loaded_dataset(split)


def load_with_layout(table: InputTable, options: DataOptions, layout: TableLayout) -> LoadedDataset:
    """Exclude the columns that `layout` excludes: an identifier repeats across stacked tables."""
    unused_columns = [
        name for name in layout.columns if name not in (*layout.inputs, options.target)
    ]
    metadata = replace(table.metadata, unused_columns=tuple(unused_columns))
    split = _infer_table_and_split(replace(table, metadata=metadata), options)
    training = split.training
    # Studies of formats 1 and 2 list free text among their identifiers.
    identifiers = tuple(
        name
        for name in layout.identifiers
        if type_inference.infer_column_type(training.frame[name], table.context).ignored
        != type_inference.TEXT
    )
    training = replace(
        training,
        schema=training.schema.model_copy(update={"identifiers": identifiers}),
        identities=select_identifier_columns(training.frame, identifiers, training.roles.group),
        ignored=training.ignored | layout.ignored,
    )
    return _build_loaded_dataset(replace(split, training=training))


def load_from_frame(
    frame: pd.DataFrame,
    labels: Any,
    options: DataOptions,
    groups: Any = None,
    sample_weight: Any = None,
) -> LoadedDataset:
    """Like `load_dataset`. `labels` has one for each row, or is None if the target is a column."""
    limits.check_shape(*frame.shape)
    if frame.empty:
        raise InputError(f"the table is empty: it has the shape {frame.shape}")
    context = type_inference.InferenceContext(
        is_typed=True, from_array=names.are_positions(frame.columns)
    )
    frame = frame.set_axis(names.deduplicate_names(frame.columns), axis=1).reset_index(drop=True)
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise InputError("complex numbers are not supported")
    label_column = None
    if labels is not None:
        values = np.asarray(labels)
        if values.shape not in ((len(frame),), (len(frame), 1)):
            raise InputError(f"expected {len(frame):,} labels, but got the shape {values.shape}")
        name = options.target or getattr(labels, "name", None) or "target"
        # NumPy would convert nullable integers to floats.
        label_values = labels.array if isinstance(labels, pd.Series) else values.ravel()
        label_column = pd.Series(label_values, name=str(name))
    weights = None if sample_weight is None else _convert_sample_weight(sample_weight, len(frame))
    if options.detects_split and (groups is not None or context.from_array):
        options = options.model_copy(update={"split": "random"})
    split = _infer_table_and_split(
        InputTable(frame, TableMetadata(), context, label_column, weights), options
    )
    if groups is not None:
        training = split.training
        if len(groups) != len(frame):
            raise InputError(f"expected {len(frame):,} groups, but got {len(groups):,}")
        codes = ordering.encode_groups(pd.Series(np.asarray(groups)).loc[training.frame.index])
        training = replace(training, dataset=replace(training.dataset, groups=codes))
        split = replace(split, training=training)
    return _build_loaded_dataset(split)


def _convert_sample_weight(sample_weight: Any, row_count: int) -> pd.Series:
    values = np.asarray(sample_weight)
    if values.shape != (row_count,):
        raise InputError(f"expected {row_count:,} weights, but got the shape {values.shape}")
    return pd.Series(values, name="sample_weight")


@dataclass(frozen=True)
class _TableWithSplit:
    training: TrainingTable  # with the duplicate codes in its dataset
    options: DataOptions
    unsettled_split: str | None = None


def _infer_table_and_split(table: InputTable, options: DataOptions) -> _TableWithSplit:
    """Infer the table, and again with `group` or `time` if a random split would leak."""
    training = _add_duplicate_codes(infer_training_table(table, options), options)
    try:
        split_options = choose_split(training, options) if options.detects_split else options
    except UnsettledSplitError as error:
        return _TableWithSplit(training, options, str(error))
    if split_options != options:
        training = _add_duplicate_codes(infer_training_table(table, split_options), options)
    return _TableWithSplit(training, split_options)


def _add_duplicate_codes(training: TrainingTable, options: DataOptions) -> TrainingTable:
    dataset = training.dataset
    codes = duplicates.find_duplicates(
        dataset.x, dataset.y, dataset.n_test, options.duplicates_by_class
    )
    return replace(training, dataset=replace(dataset, copies=codes))


def _build_loaded_dataset(split: _TableWithSplit) -> LoadedDataset:
    training, options = split.training, split.options
    if options.test is not None:
        with reading.prefix_errors(options.test):
            read_options = ReadOptions.for_schema(
                training.schema, options.sheet, options.header, options.encoding
            )
            frame, _ = reading.read_nonblank_rows(options.test, read_options)
            training = _add_duplicate_codes(append_test_rows(training, frame), options)
    dataset, schema = training.dataset, training.schema
    if dataset.weights is not None and (dataset.weights == 1).all():
        dataset = replace(dataset, weights=None)
    if options.prevalence:
        factors = compute_prevalence_weights(dataset, options.prevalence, training.positive)
        dataset = replace(dataset, prevalence_weights=factors)
    weights, training_rows = dataset.scoring_weights, slice(len(dataset.y) - dataset.n_test)
    total_weight = None if weights is None else float(weights[training_rows].sum())
    counts = np.bincount(dataset.y, minlength=len(dataset.classes))
    leak_notes = (
        *describe_split(options, split.unsettled_split),
        *leakage.describe_leakage(dataset, schema.source_columns),
    )
    prevalence_notes = describe_prevalence(dataset, options.prevalence, training.positive)
    description = {
        "name": dataset.name,
        "rows": len(dataset.y),
        "target": schema.target,
        "classes": dict(zip(dataset.classes, counts.tolist(), strict=True)),
        "positive": training.positive,
        "label_values": list(schema.labels or schema.classes),
        "n_test": dataset.n_test,
        "split": {"group": training.roles.group, "time": training.roles.time},
        "weight": schema.weight,
        "total_weight": total_weight,
        "folds": list(dataset.fold_names) or None,
        "numeric": [column.name for column in schema.inputs if column.kind == "numeric"],
        "categorical": [column.name for column in schema.inputs if column.kind == "categorical"],
        "dates": [column.name for column in schema.inputs if column.kind == "date"],
        "text": [column.name for column in schema.inputs if column.kind == "text"],
        "ignored": training.ignored,
        "unlabelled_rows": training.unlabelled_count,
        "notes": [*training.notes, *prevalence_notes, *leak_notes],
    }
    return LoadedDataset(
        dataset,
        schema,
        description,
        training.identities,
        options,
        training.whole_fingerprint,
        leak_notes,
        split.unsettled_split,
    )
