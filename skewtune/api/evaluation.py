"""Evaluates a saved model on new rows."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from skewtune.data.columns import names
from skewtune.data.frames import convert_table
from skewtune.data.readers.options import ReadOptions
from skewtune.data.readers.reading import prefix_errors, read_whole
from skewtune.errors import InputError
from skewtune.metrics import OBJECTIVES
from skewtune.models.inference.goal import Goal
from skewtune.models.inference.loading import find_model_file
from skewtune.models.saved import Model, Table, load_model
from skewtune.platform.planning.goals import resolve_goal
from skewtune.results.evaluation.conclusion import serialize_evaluation
from skewtune.results.evaluation.reference_metrics import (
    find_method_of_model,
    load_reference_metrics,
)
from skewtune.results.evaluation.result import Evaluation, ReferenceMetrics
from skewtune.results.evaluation.rows import NewRows
from skewtune.results.evaluation.summary import summarize_evaluation
from skewtune.storage.directory import StudyDirectory
from skewtune.storage.spec import StudySpec


def evaluate(
    model: str | Path | Model,
    table: str | Path | Table,
    labels: Any = None,
    *,
    by: str | None = None,
    sample_weight: Any = None,
    sheet: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    trusted: Sequence[str] | Literal[True] = (),
) -> dict[str, Any]:
    """Score a delivered model on new rows, and find the columns that have shifted since training.

    Parameters
    ----------
    model : str, Path or Model
        A study directory, a `.skewtune` file, or a loaded model. Only the directory, or a file
        in it, gives the study's held-out metrics and a metric of your own.
    table : str, Path, DataFrame or ndarray of shape (n_rows, n_columns)
        With no labels, only the shifts and the flagged share are given.
    labels : array-like of shape (n_rows,), default the table's target column
    by : str, optional
        A column to break the metrics down by. The model need not use it.
    sample_weight : array-like of shape (n_rows,), default the column that weighted the study
    sheet : str, optional
        Of a workbook.
    header : bool, optional
        Whether a file's first row holds column names.
    encoding : str, optional
        Of a text file. By default it is Unicode or the encoding of the training table.
    trusted : sequence of str, or True
        As for `load_model`.

    Returns
    -------
    dict
        What `skewtune evaluate --json` prints: `answer` in words, the metrics in `test` and
        `test_interval`, the study's in `study`, and `predicted`, `shifted` and `by`.

    Examples
    --------
    >>> report = evaluate("studies/customers", "march.csv", by="region")
    >>> abs(report["test"]["roc_auc"] - report["study"]["test"]["roc_auc"]) < 0.1
    True
    """
    return serialize_evaluation(
        compute_evaluation(
            model,
            table,
            labels,
            sample_weight,
            by=by,
            sheet=sheet,
            header=header,
            encoding=encoding,
            trusted=trusted,
        )
    )


def compute_evaluation(
    model: str | Path | Model,
    table: str | Path | Table,
    labels: Any = None,
    sample_weight: Any = None,
    *,
    by: str | None,
    sheet: str | None,
    header: bool | None,
    encoding: str | None,
    trusted: Sequence[str] | Literal[True],
) -> Evaluation:
    """The typed result of `evaluate`, which documents the parameters."""
    file = None
    if not isinstance(model, Model):
        file = find_model_file(model)
        model = load_model(file, trusted)
    context = _load_study_context(model, file)
    model, notes = (
        replace(model, schema=model.schema.model_copy(update=context.split)),
        context.notes,
    )
    with prefix_errors(str(table)) if isinstance(table, str | Path) else nullcontext():
        if isinstance(table, str | Path):
            options = ReadOptions.for_schema(model.schema, sheet, header, encoding)
            table, raw_table = read_whole(str(table), options)
            notes = [*notes, *raw_table.notes]
        schema, frame = model.schema, model.schema.align(convert_table(table))
        required = filter(None, (schema.target, schema.weight, schema.group, schema.time, by))
        names.check_unique_names(required, list(frame.columns), schema.columns)
        rows = NewRows.read(model, frame, labels, sample_weight)
        evaluation = summarize_evaluation(model, rows, context.goal, context.reference_metrics, by)
    return replace(evaluation, notes=[*evaluation.notes, *notes])


@dataclass
class _StudyContext:
    """The goal and held-out metrics of the study that saved a model."""

    goal: Goal
    reference_metrics: ReferenceMetrics | None = None
    # The study's group and time columns, which the model files of earlier formats do not name.
    split: dict[str, str | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _load_study_context(model: Model, file: Path | None) -> _StudyContext:
    decision = model.tuned.decision
    metric = (decision.goal or {}).get("metric")
    context = _StudyContext(
        Goal(metric if metric in OBJECTIVES else "roc_auc", positive=decision.positive)
    )
    if file is None:
        return context
    directory = StudyDirectory(file.absolute().parent.parent)
    if not directory.database_file.is_file():
        context.notes.append(
            "The study's held-out figures are in its folder, and not in this file."
        )
        return context
    with directory.read() as database:
        method = find_method_of_model(f"{file.absolute().parent.name}/{file.name}", database)
        if method is None:
            context.notes.append(f"The study in {directory.path} did not deliver this file.")
            return context
        context.reference_metrics = load_reference_metrics(method, database, model.schema.classes)
        spec, description = (
            database.get_spec(),
            database.get_datasets()[method.key.dataset]["description"],
        )
    context.split = _find_split_columns(spec, method.key.dataset, model)
    if context.reference_metrics is None:
        context.notes.append("The study has no held-out figures to compare with.")
    elif spec.refit and spec.refit.files:
        context.notes.append(
            "The study is a refit, and may have tested rows that its configs were chosen on."
        )
    try:
        context.goal = resolve_goal(spec, description)
    except InputError as error:
        context.notes.append(f"The study's own metric is left out: {error}.")
    return context


def _find_split_columns(spec: StudySpec, dataset: str, model: Model) -> dict[str, str | None]:
    """From the dataset's options, in the table's own spelling."""
    columns = list(model.schema.columns)
    return {
        role: names.resolve_name(name, columns, f"--{role}")
        for options in spec.datasets
        if dataset in (options.name, options.source)
        for role, name in (("group", options.group), ("time", options.time))
        if name
    }
