"""Stacks several tables into one, with the columns and classes of an earlier study."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from skewtune.data import limits, loading
from skewtune.data.columns import cells, codes, dates, labels, missing, names, type_inference
from skewtune.data.formatting import format_count
from skewtune.data.loading import LoadedDataset
from skewtune.data.options import DataOptions, TableLayout
from skewtune.data.overlap import find_overlap
from skewtune.data.readers import reading, sources
from skewtune.data.readers.options import ReadOptions
from skewtune.data.readers.table import TableMetadata
from skewtune.data.training_table import InputTable
from skewtune.errors import InputError

type TableSource = str | pd.DataFrame


def load_stacked(
    parts: Sequence[TableSource], options: DataOptions, layout: TableLayout
) -> LoadedDataset:
    """`options` name the target. Columns are matched by name, and any new one is left out."""
    titles = [_get_title(part, number) for number, part in enumerate(parts, start=1)]
    read_options = ReadOptions.for_refit(options, layout)
    frames, metadata_list, notes, row_count = [], [], [], 0
    for part, title in zip(parts, titles, strict=True):
        with reading.prefix_errors(part if isinstance(part, str) else title):
            frame, metadata = _read_part(part, read_options)
            frame = missing.mask_columns(_align_columns(frame, options, layout), options.missing)
            frame[options.target] = _map_to_study_classes(frame[options.target], layout)
        notes += [f"{title}: {note}" for note in metadata.notes]
        if extra_names := [repr(name) for name in frame if name not in layout.columns]:
            notes.append(
                f"Left out of {title}, since the study lacked them: {', '.join(extra_names)}."
            )
        frames.append(frame.set_axis(frame.index + row_count))
        metadata_list.append(metadata)
        row_count += frame.index[-1] + 1
    limits.check_shape(row_count, len(layout.columns))
    _check_dates(frames, titles, layout)
    _unify_decimal_marks(frames, layout)
    notes += _describe_empty_columns(frames, titles, layout)
    if len(frames) > 1:
        spans = [
            f"{title} (rows {frame.index[0] + 1:,} to {frame.index[-1] + 1:,})"
            for title, frame in zip(titles, frames, strict=True)
        ]
        notes.insert(0, f"Stacked: {', '.join(spans)}.")
    if options.fold_column and not all(options.fold_column in frame for frame in frames):
        notes.append(f"Not every table has {options.fold_column!r}, so the folds are random.")
        options = options.model_copy(update={"fold_column": None})
    stacked = pd.concat(frames).reindex(columns=list(layout.columns))
    _merge_spellings(stacked, frames, layout)
    context = type_inference.InferenceContext(
        layout=layout,
        is_typed=all(metadata.is_typed for metadata in metadata_list),
        decimal_comma=any(metadata.decimal_comma for metadata in metadata_list),
    )
    metadata = TableMetadata(
        kinds=dict(layout.inputs), encoding=metadata_list[-1].encoding, notes=notes
    )
    loaded = loading.load_with_layout(InputTable(stacked, metadata, context), options, layout)
    table_ends = [frame.index[-1] + 1 for frame in frames]
    if len(overlapping_rows := find_overlap(_get_row_values(loaded), table_ends)):
        notes.append(
            f"Counted once: {format_count(len(overlapping_rows), 'row')} "
            "that an earlier table has too."
        )
        table = InputTable(stacked.drop(index=overlapping_rows), metadata, context)
        loaded = loading.load_with_layout(table, options, layout)
    return _restore_study_labels(layout, loaded)


def _get_row_values(loaded: LoadedDataset) -> pd.DataFrame:
    """Return the parsed values of each row, since two formats can spell one value differently."""
    dataset = loaded.dataset
    parts = [dataset.x, dataset.y, dataset.times, dataset.weights]
    parts += [cells.encode_categories(column)[0] for _, column in loaded.identities.items()]
    values = np.column_stack([part for part in parts if part is not None])
    return pd.DataFrame(values, loaded.identities.index)


def _get_title(part: TableSource, number: int) -> str:
    return sources.get_stem(part) if isinstance(part, str) else f"table {number}"


def _read_part(part: TableSource, options: ReadOptions) -> tuple[pd.DataFrame, TableMetadata]:
    if isinstance(part, str):
        return reading.read_nonblank_rows(part, options)
    if part.empty:
        raise InputError("the table has no rows of data")
    return part.reset_index(drop=True), TableMetadata(is_typed=True)


def _align_columns(frame: pd.DataFrame, options: DataOptions, layout: TableLayout) -> pd.DataFrame:
    """Rename the columns to the study's spelling. Raise if a required column is missing."""
    if names.are_positions(frame.columns):
        frame = (
            frame.iloc[:, : len(layout.columns)]
            if _has_empty_trailing_columns(frame, layout)
            else frame
        )
        if frame.shape[1] != len(layout.columns):
            raise InputError(
                f"the table has {frame.shape[1]} columns and no names, but the study's table had "
                f"{len(layout.columns)}; give it a header"
            )
        return frame.set_axis(layout.columns, axis=1)
    column_names = names.deduplicate_names(frame.columns)
    for name, index in names.match_names(layout.columns, column_names).items():
        column_names[index] = name
    roles = list(filter(None, (options.target, options.group, options.time, options.weight)))
    names.check_unique_names((*roles, *layout.inputs), column_names, layout.columns)
    if missing_names := [
        repr(name) for name in (*roles, *layout.inputs) if name not in column_names
    ]:
        suffix = f" and {len(missing_names) - 5} more" if len(missing_names) > 5 else ""
        raise InputError(f"missing column: the study needs {', '.join(missing_names[:5])}{suffix}")
    return frame.set_axis(column_names, axis=1)


def _has_empty_trailing_columns(frame: pd.DataFrame, layout: TableLayout) -> bool:
    """A separator at the end of each line adds such a column."""
    return bool(frame.iloc[:, len(layout.columns) :].isna().all(axis=None))


def _map_to_study_classes(column: pd.Series, layout: TableLayout) -> pd.Series:
    """Map the labels to the study's classes. Raise for a label that the study did not have."""
    try:
        y = labels.encode_labels(column, tuple(layout.labels))
    except InputError as error:
        raise InputError(f"{error} of the study: {', '.join(layout.labels)}") from None
    if (y == labels.UNLABELLED).all():
        raise InputError(f"the table has no label in the column {column.name!r}")
    return pd.Series(np.array([*layout.labels, None], object)[y], column.index)


def _merge_spellings(
    stacked: pd.DataFrame, frames: list[pd.DataFrame], layout: TableLayout
) -> None:
    """`07` in one table and `7` in another are one category, unless a single table has both."""
    for name in layout.list_inputs("categorical"):
        indices, texts = cells.factorize_texts(stacked[name])
        if codes.has_colliding_spellings(texts) and not any(
            codes.has_colliding_spellings(cells.factorize_texts(frame[name])[1]) for frame in frames
        ):
            stacked[name] = np.array([*cells.get_category_names(texts), None], object)[indices]


def _unify_decimal_marks(frames: list[pd.DataFrame], layout: TableLayout) -> None:
    """Where only some tables have decimal commas in a column, convert those to points, in place."""
    for name in layout.list_inputs("numeric"):
        comma_frames = [
            frame
            for frame in frames
            if not cells.is_numeric(frame[name])
            and cells.has_decimal_commas(cells.factorize_texts(frame[name])[1][:1000])
        ]
        for frame in comma_frames if len(comma_frames) < len(frames) else ():
            indices, texts = cells.factorize_texts(frame[name])
            frame[name] = np.array([*map(cells.with_decimal_point, texts), None], object)[indices]


def _describe_empty_columns(
    frames: list[pd.DataFrame], titles: list[str], layout: TableLayout
) -> list[str]:
    return [
        f"{title} has no value in {', '.join(empty_names)}."
        for frame, title in zip(frames, titles, strict=True)
        if (empty_names := [repr(name) for name in layout.inputs if frame[name].isna().all()])
    ]


def _check_dates(frames: list[pd.DataFrame], titles: list[str], layout: TableLayout) -> None:
    for name in layout.list_inputs("date"):
        orders = [dates.infer_day_first(cells.factorize_texts(frame[name])[1]) for frame in frames]
        if True in orders and False in orders:
            raise InputError(
                f"the dates in {name!r} start with the day in {titles[orders.index(True)]}, and "
                f"with the month in {titles[orders.index(False)]}; write them as 2024-01-31"
            )


def _restore_study_labels(layout: TableLayout, loaded: LoadedDataset) -> LoadedDataset:
    """Give the labels the types that they had in the study, whatever the files' formats."""
    by_category = {cells.normalize_category(name): label for name, label in layout.labels.items()}
    typed_labels = tuple(
        by_category[cells.normalize_category(name)] for name in loaded.schema.classes
    )
    return replace(
        loaded,
        schema=loaded.schema.model_copy(update={"labels": typed_labels}),
        description=loaded.description | {"label_values": list(typed_labels)},
    )
