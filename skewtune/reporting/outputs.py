"""Writes a study's files from its database, whether or not it has finished."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from skewtune.data.writing import write_csv
from skewtune.reporting.files import CURVES, FOLD_SCORES
from skewtune.results.conclusion import format_answer
from skewtune.results.curve_frames import CURVE_TABLES, build_curve_frame
from skewtune.results.frames import build_fold_scores_frame, build_inner_fold_scores_frame
from skewtune.results.held_out import write_predictions
from skewtune.results.study_results import StudyResults
from skewtune.results.summary import build_summary
from skewtune.results.trials import iterate_trial_frames
from skewtune.storage.directory import StudyDirectory


def write_outputs(directory: StudyDirectory) -> dict[str, Any]:
    """Load the study's results and write its files. Return the summary."""
    with directory.read() as database:
        return write_results(StudyResults(database), directory)


def write_results(study_results: StudyResults, directory: StudyDirectory) -> dict[str, Any]:
    """Write `summary.json`, the CSV files and the report. Return the summary."""
    # Matplotlib is slow to import, and not every command that imports this module writes.
    from skewtune.reporting.page import write_report

    summary = {"answer": format_answer(study_results)} | build_summary(study_results)
    summary["searchers"] = {name: asdict(entry) for name, entry in study_results.searchers.items()}
    predictions_file = summary["predictions_file"] = write_predictions(study_results, directory)
    directory.replace("summary.json", json.dumps(summary, indent=2).encode())
    for name, frames in _iterate_tables(study_results):
        path = directory.path / name
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            write_csv(frames, file)
    write_report(study_results, directory, predictions_file)
    return summary


def _iterate_tables(study_results: StudyResults) -> Iterator[tuple[str, Iterable[pd.DataFrame]]]:
    """Each CSV file's name, and its rows in blocks."""
    yield "trials.csv", iterate_trial_frames(study_results.database)
    yield FOLD_SCORES, [build_fold_scores_frame(study_results.database)]
    yield "inner-fold-scores.csv", [build_inner_fold_scores_frame(study_results.database)]
    for kind in CURVE_TABLES:
        yield f"{CURVES}/{kind}.csv", [build_curve_frame(study_results, kind)]
