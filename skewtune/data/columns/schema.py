"""Converts the columns of a table to a feature matrix, for training rows and for new rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from skewtune.data.columns import names
from skewtune.data.columns.input_warnings import InputWarnings
from skewtune.data.columns.inputs import InputColumn, ParsedColumn
from skewtune.data.columns.usual_cells import read_usual_cells
from skewtune.data.frames import convert_table
from skewtune.data.records import MAX_SHORT_ROWS, Records, convert_records, convert_short_frame
from skewtune.errors import InputError

type Label = bool | int | float | str


@dataclass(frozen=True)
class ParsedRows:
    """The result of `Schema.read`."""

    x: np.ndarray  # (n_rows, n_features) float64; NaN is missing, and -1 an unseen category
    blank: np.ndarray  # (n_rows,) whether every cell of the row is missing
    problems: dict[int, str]  # error messages for unparsed cells, by ascending row index
    # By index in the schema's inputs. A column that is absent has no unusual cell.
    parsed_columns: Mapping[int, ParsedColumn]
    get_table: Callable[[], pd.DataFrame]  # with the training columns' names
    identifier_names: tuple[str, ...]

    @property
    def identifiers(self) -> dict[str, pd.Series]:
        table = self.get_table()
        return {name: table[name] for name in self.identifier_names if name in table}


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: tuple[str, ...]  # of the training table, for matching by position
    inputs: tuple[InputColumn, ...]
    identifiers: tuple[str, ...] = ()
    target: str
    classes: tuple[str, ...]  # with two, the positive one is last
    labels: tuple[Label, ...] | None = None  # `classes` with their own type; not in format 1
    weight: str | None = None  # the column of row weights, which new rows need not have
    # The columns by which training rows were split. `evaluate` resamples their groups or periods.
    group: str | None = None
    time: str | None = None
    legacy_encodings: tuple[str, ...] = ("cp1252",)  # for new text files that are not in Unicode
    # Whether a blank row is scored as a row of missing values. Formats 1 and 2 have None: their
    # `predict` and `predict_proba` score it, and their tables of predictions leave it blank.
    scores_blank_rows: bool | None = None

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.inputs for name in column.feature_names]

    @property
    def source_columns(self) -> list[str]:
        """For each column of the feature matrix, the name of the input that it comes from."""
        return [column.name for column in self.inputs for _ in range(column.width)]

    def read(self, table: Any, input_warnings: InputWarnings | None = None) -> ParsedRows:
        """Parse every row, including invalid ones. `input_warnings` counts the unusual cells."""
        source = convert_records(table) or convert_table(table)
        get_table = cache(lambda: self.align(convert_table(source)))
        values, parsed_columns = self._read_columns(source, get_table)
        x = self.build_matrix(values)
        problems = join_by_row(
            problem for parsed in parsed_columns.values() for problem in parsed.problems.items()
        )

        is_missing = np.isnan(x)
        is_blank = is_missing.all(axis=1) & (not self.scores_blank_rows)
        if is_blank.any():
            is_blank[list(problems)] = False
            other_columns = get_table().drop(columns=[column.name for column in self.inputs])
            is_blank &= (other_columns.isna() | other_columns.isin([""])).all(axis=1).to_numpy()
        if input_warnings is not None:
            has_value = ~is_missing.all(axis=0)
            if x.shape[1] > len(self.inputs):  # An input is missing if its first feature is.
                widths = [column.width for column in self.inputs]
                has_value = has_value[np.cumsum(widths) - widths]
            input_warnings.add(parsed_columns, is_blank, has_value)
        return ParsedRows(x, is_blank, problems, parsed_columns, get_table, self.identifiers)

    def _read_columns(
        self, source: Records | pd.DataFrame, get_table: Callable[[], pd.DataFrame]
    ) -> tuple[list[Any], dict[int, ParsedColumn]]:
        """Return each input's values, and by index the inputs that may have unusual cells."""
        values: list[Any] = [None] * len(self.inputs)
        records = source if isinstance(source, Records) else convert_short_frame(source)
        if records and records.row_count <= MAX_SHORT_ROWS and _are_texts(records.labels):
            positions = self._match_names(records.labels).input_positions
            for index, (column, position) in enumerate(zip(self.inputs, positions, strict=True)):
                values[index] = read_usual_cells(column, records.columns[position])
            if isinstance(source, Records):
                return self._read_rest(values, lambda index: source.build_series(positions[index]))
        return self._read_rest(values, lambda index: get_table()[self.inputs[index].name])

    def _read_rest(
        self, values: list[Any], get_series: Callable[[int], pd.Series]
    ) -> tuple[list[Any], dict[int, ParsedColumn]]:
        parsed_columns = {}
        for index, column in enumerate(self.inputs):
            if values[index] is None:
                parsed_columns[index] = column.read(get_series(index))
                values[index] = parsed_columns[index].feature_source
        return values, parsed_columns

    def read_strictly(self, table: Any, input_warnings: InputWarnings | None = None) -> ParsedRows:
        """Like `read`, but raise for an unparsed cell or an unexpectedly empty column."""
        input_warnings = input_warnings or InputWarnings(self.inputs)
        rows = self.read(table, input_warnings)
        if rows.problems:
            index, problem = next(iter(rows.problems.items()))
            other_count = len(rows.problems) - 1
            suffix = f" ({other_count:,} more row(s) cannot be read)" if other_count else ""
            raise InputError(f"row {rows.get_table().index[index]}, {problem}{suffix}")
        input_warnings.check_empty_columns()
        return rows

    def encode(self, table: pd.DataFrame | np.ndarray) -> np.ndarray:
        return self.read_strictly(table).x

    def build_matrix(self, values: Sequence[Any]) -> np.ndarray:
        """Return the (n_rows, n_features) matrix from the values of each of `inputs`."""
        features = []
        for column, column_values in zip(self.inputs, values, strict=True):
            features += column.extract_features(column_values)
        x = np.empty((len(features[0]), len(features)))
        step = max(256, 2**17 // len(features))  # A block of rows fits the CPU cache.
        for start in range(0, len(x), step):
            x[start : start + step].T[:] = [part[start : start + step] for part in features]
        return x

    def align(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame` with its columns renamed to the matching training columns."""
        if self._is_unnamed(frame.columns):
            while not self.get_names_by_position(frame.shape[1]) and _is_last_column_empty(frame):
                frame = frame.iloc[:, :-1]
        return frame.set_axis(self.match_column_names(frame.columns), axis=1)

    def match_column_names(self, columns: pd.Index) -> list[str]:
        if self._is_unnamed(columns):
            if matched_names := self.get_names_by_position(len(columns)):
                return list(matched_names)
            raise InputError(
                f"the table has {len(columns)} columns and no names, but the model's has "
                f"{len(self._non_target_columns)} besides the target; give it a header (--header)"
            )
        return list(self._match_names(tuple(map(str, columns))).column_names)

    def _match_names(self, labels: tuple[Any, ...]) -> names.MatchedHeader:
        input_names = tuple([column.name for column in self.inputs])
        return names.match_header(labels, self.columns, input_names)

    def get_names_by_position(self, width: int) -> Sequence[str]:
        """Return the `width` names of all columns, of all but the target, or of the inputs."""
        layouts = (self.columns, self._non_target_columns, [column.name for column in self.inputs])
        return next((layout for layout in layouts if len(layout) == width), ())

    def _is_unnamed(self, columns: pd.Index) -> bool:
        """Integer labels other than 0, 1, ... in order are names, if training had those names."""
        if not names.are_positions(columns):
            return False
        if columns.equals(pd.RangeIndex(len(columns))):
            return True
        return not {column.name for column in self.inputs} <= set(map(str, columns))

    @property
    def _non_target_columns(self) -> list[str]:
        return [name for name in self.columns if name != self.target]


def join_by_row(messages: Iterable[tuple[int, str]]) -> dict[int, str]:
    """Join the messages of each row index, and sort the rows."""
    joined: dict[int, str] = {}
    for row, message in messages:
        joined[row] = f"{joined[row]}; {message}" if row in joined else message
    return dict(sorted(joined.items()))


def _are_texts(labels: Iterable[Any]) -> bool:
    return set(map(type, labels)) == {str}


def _is_last_column_empty(frame: pd.DataFrame) -> bool:
    return frame.shape[1] > 1 and bool(frame.iloc[:, -1].isna().all())
