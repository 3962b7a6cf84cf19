"""`skewtune predict`. It has few imports, since they dominate the time of a small job."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from skewtune.atomic import write_atomically
from skewtune.data.columns.input_warnings import InputWarnings
from skewtune.data.readers.reading import prefix_errors, read_chunks
from skewtune.data.writing import write_csv
from skewtune.errors import InputError
from skewtune.models.inference.compiled import select_runtime
from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.predictions import Predictions
from skewtune.models.saved import Model, load_model
from skewtune.storage.output_paths import check_output_path

EXIT_UNREADABLE_ROWS = 1
# Explaining a row costs about as much as predicting this many.
EXPLAINED_ROW_COST = 20
NO_PROFILE_WARNING = (
    "this model's file has no summary of its training columns, so the reasons compare each row "
    "with training's medians, and with every category alike"
)


def predict(options: Namespace) -> int:
    output_path = Path(options.out).expanduser() if options.out else None
    if output_path:
        check_output_path(output_path)
    if output_path and output_path.exists():
        raise InputError(f"{output_path} exists; remove it, or change --out")
    job = _PredictionJob(load_model(options.model, options.trust), options)
    if output_path is None:
        write_csv(job.iterate_predictions(), sys.stdout)
    else:
        _write_predictions(job.iterate_predictions(), output_path)
    for line in job.list_warnings():
        print(f"skewtune: {line}", file=sys.stderr)
    return EXIT_UNREADABLE_ROWS if job.unreadable_count else 0


class _PredictionJob:
    """One pass over a file of new rows, which collects warnings."""

    def __init__(self, model: Model, options: Namespace) -> None:
        self._model, self._options = model, options
        self._input_warnings = InputWarnings(model.schema.inputs)
        self._notes: list[str] = []
        self._first_problem = ""
        self._n_rows = self.unreadable_count = 0
        self._explains = options.explain or options.explain_class is not None
        self._set_runtime(model.tuned)

    def iterate_predictions(self) -> Iterator[pd.DataFrame]:
        schema, options = self._model.schema, self._options
        buffered = []  # until every column is known to have a value
        for chunk in read_chunks(
            options.data,
            schema,
            sheet=options.sheet,
            header=options.header,
            encoding=options.encoding,
            notes=self._notes,
        ):
            buffered.append(self._predict_chunk(chunk))
            if not self._input_warnings.empty_columns:
                yield from buffered
                buffered = []
        with prefix_errors(options.data):
            self._input_warnings.check_empty_columns()
        yield from buffered

    def list_warnings(self) -> list[str]:
        lines = [*self._notes, *self._input_warnings.format_lines()]
        if self._reasons and self._model.profile is None:
            lines.append(NO_PROFILE_WARNING)
        if self.unreadable_count:
            lines.append(
                f"{self.unreadable_count:,} of {self._n_rows:,} rows have no prediction, and the "
                f"column `problem` says why. The first is {self._first_problem}"
            )
        return lines

    def _set_runtime(self, runtime: TunedModel) -> None:
        self._runtime, self._reasons = runtime, None
        if self._explains:
            from skewtune.models.reasons import Reasons

            reasons = Reasons.from_model(runtime, self._model.schema, self._model.profile)
            self._reasons = reasons.for_class(self._options.explain_class)

    def _predict_chunk(self, chunk: pd.DataFrame) -> pd.DataFrame:
        schema = self._model.schema
        rows = schema.read(chunk, self._input_warnings)
        if rows.problems and not self.unreadable_count:
            index, problem = next(iter(rows.problems.items()))
            self._first_problem = f"row {self._n_rows + index + 1:,}, {problem}"
        self.unreadable_count += len(rows.problems)
        self._n_rows += len(chunk)
        if self._runtime is self._model.tuned:
            row_count = self._n_rows * (EXPLAINED_ROW_COST if self._explains else 1)
            self._set_runtime(select_runtime(self._runtime, row_count))
        predictions = Predictions.from_rows(self._runtime, schema, rows)
        reasons = self._reasons.build_columns(predictions) if self._reasons else {}
        return predictions.to_frame(**reasons, problem=predictions.problems)


def _write_predictions(predictions: Iterator[pd.DataFrame], output_path: Path) -> None:
    """An error late in the input leaves no file."""
    try:
        with (
            write_atomically(output_path, overwrite=False) as temporary_path,
            temporary_path.open("w", newline="", encoding="utf-8") as file,
        ):
            write_csv(predictions, file)
    except FileNotFoundError:
        raise InputError(f"cannot write {output_path}: its directory does not exist") from None
    except FileExistsError:
        raise InputError(f"another process has written {output_path}; change --out") from None
