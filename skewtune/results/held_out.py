"""Writes each held-out row's prediction as CSV that can be joined to the input file."""

import io
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from skewtune.data.writing import write_csv
from skewtune.results.file_names import FileNames
from skewtune.results.methods import SelectionRecord
from skewtune.results.study_results import StudyResults
from skewtune.storage.database import StudyDatabase
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.migrations import format_1

STEM = "held-out-predictions"
# A key gets a column only if it varies among a dataset's predictions.
KEYS = ("model", "searcher", "protocol", "seed")


def write_predictions(study_results: StudyResults, directory: StudyDirectory) -> str | None:
    """Write one file, or a directory with one for each dataset. Return its name, or None."""
    if study_results.is_replayed:
        return None
    datasets, names, written_name = study_results.datasets, FileNames(), None
    if len(datasets) > 1:
        (directory.path / f"{STEM}.csv").unlink(
            missing_ok=True
        )  # written before the study was extended
    for dataset in datasets:
        name = f"{names.allocate_stem(STEM, dataset) if len(datasets) > 1 else STEM}.csv"
        text = io.StringIO()
        write_csv(_iterate_frames(dataset, study_results), text)
        if text.tell():
            directory.replace(name, text.getvalue().encode(errors="replace"))
            written_name = name.partition("/")[0]
    return written_name


def _iterate_frames(dataset: str, study_results: StudyResults) -> Iterator[pd.DataFrame]:
    """One frame for each method and seed, in the input file's row order."""
    entries = [
        entry
        for protocol_results in study_results.protocols
        for (name, _), result in protocol_results.by_method.items()
        if name == dataset and not protocol_results.on_test and not result.method.is_baseline
        for entry in result.method.tested
    ]
    differing = [
        name for name in KEYS if len({getattr(result.key, name) for result in entries}) > 1
    ]
    groups: dict[tuple[Any, ...], list[SelectionRecord]] = defaultdict(list)
    for entry in entries:
        if entry.result and entry.result.test:
            groups[tuple(getattr(entry.key, name) for name in differing)].append(entry)
    if not groups:
        return
    description = study_results.datasets[dataset]
    numbers, identifiers = _load_row_identifiers(dataset, study_results)
    for values, folds in groups.items():
        predictions = pd.concat(
            [_load_fold_predictions(fold, description, study_results.database) for fold in folds]
        ).sort_index()
        origin = dict(zip(differing, values, strict=True)) | {
            "row": numbers.reindex(predictions.index)
        }
        renames = {name: f"{name} (input)" for name in (*origin, *predictions.columns)}
        input_columns = identifiers.reindex(predictions.index).rename(columns=renames)
        yield pd.concat([pd.DataFrame(origin), input_columns, predictions], axis=1)


def _load_row_identifiers(
    dataset: str, study_results: StudyResults
) -> tuple[pd.Series, pd.DataFrame]:
    """Each row's number in the input file, and its identifier columns."""
    identifiers = study_results.database.get_row_identifiers(dataset)
    if identifiers is None:
        options = next(
            options_entry
            for options_entry in study_results.spec.datasets
            if dataset in (options_entry.name, options_entry.source)
        )
        identifiers = format_1.infer_row_identifiers(study_results.datasets[dataset], options)
    return pd.Series(identifiers.numbers), pd.DataFrame(identifiers.columns, dtype=object)


def _load_fold_predictions(
    fold: SelectionRecord, description: dict[str, Any], database: StudyDatabase
) -> pd.DataFrame:
    """Indexed by the row's index in the dataset, with the same columns as `predict`."""
    arrays, labels = database.get_arrays(fold.id), np.array(description["labels"], dtype=object)
    fold_names = description.get("folds") if fold.key.protocol == "nested" else None
    columns = {"fold": fold_names[int(fold.key.fold)] if fold_names else fold.key.fold}
    if "weights" in arrays:
        columns["weight"] = arrays["weights"]
    columns["label"] = labels[arrays["y"]]
    columns["prediction"] = labels[arrays["predicted"]]
    for label, probabilities in zip(labels, arrays["probabilities"].T, strict=True):
        columns[f"probability_{label}"] = probabilities
    return pd.DataFrame(columns, index=arrays["rows"])
