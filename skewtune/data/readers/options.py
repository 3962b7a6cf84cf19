"""The options of a reader. One constructor builds them for each use, and readers only read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from skewtune.data.columns import names
from skewtune.data.columns.inputs import InputColumn
from skewtune.data.columns.schema import Schema
from skewtune.data.options import DataOptions, TableLayout
from skewtune.data.readers.encodings import DETECTED_ENCODINGS

type ColumnLabels = list[str] | list[int]  # 0, 1, ... for a file without a header


@dataclass(frozen=True)
class KnownColumns:
    """The columns of a file that the options refer to, by index."""

    inputs: Mapping[int, InputColumn]
    identifiers: frozenset[int]
    categorical: frozenset[int]


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    header: bool | None = None  # None detects it
    encoding: str | None = None  # None detects it
    legacy_encodings: tuple[str, ...] = DETECTED_ENCODINGS  # the non-Unicode candidates
    expected_names: tuple[str, ...] = ()  # select one of two header rows
    categorical_names: tuple[str, ...] = ()  # stay text, so that `250.10` differs from `250.1`
    schema: Schema | None = None  # of the model that the rows are for; None for a training table

    @classmethod
    def for_training(cls, options: DataOptions) -> Self:
        roles = (options.target, options.group, options.time, options.weight, options.fold_column)
        verbatim_names = (*options.categorical, *options.text)
        return cls(
            options.sheet,
            options.header,
            options.encoding,
            expected_names=(*filter(None, roles), *options.ignore, *verbatim_names),
            categorical_names=verbatim_names,
        )

    @classmethod
    def for_refit(cls, options: DataOptions, layout: TableLayout) -> Self:
        return cls(
            options.sheet,
            options.header,
            options.encoding,
            layout.legacy_encodings,
            expected_names=(str(options.target), *layout.inputs),
            categorical_names=layout.list_inputs("categorical"),
        )

    @classmethod
    def for_schema(
        cls, schema: Schema, sheet: str | None, header: bool | None, encoding: str | None
    ) -> Self:
        return cls(sheet, header, encoding, schema.legacy_encodings, schema=schema)

    def resolve_columns(self, columns: ColumnLabels) -> KnownColumns:
        """Match the names in these options to the `columns` of a file."""
        if self.schema is None:
            return KnownColumns({}, frozenset(), _find_indices(self.categorical_names, columns))
        schema_names = list(enumerate(_get_schema_names(self.schema, columns)))
        inputs = {column.name: column for column in self.schema.inputs}
        return KnownColumns(
            {index: inputs[name] for index, name in schema_names if name in inputs},
            frozenset(index for index, name in schema_names if name in self.schema.identifiers),
            categorical=frozenset(),
        )


def _get_schema_names(schema: Schema, columns: ColumnLabels) -> list[str]:
    if names.are_positions(pd.Index(columns)):
        schema_names = schema.get_names_by_position(len(columns)) or schema.columns
        return list(schema_names[: len(columns)])
    return schema.match_column_names(pd.Index(columns))


def _find_indices(expected_names: tuple[str, ...], columns: ColumnLabels) -> frozenset[int]:
    column_names = [
        name if isinstance(name, str) else names.make_positional_name(name) for name in columns
    ]
    spellings = [*expected_names, *(f"column {name}" for name in expected_names)]
    return frozenset(names.match_names(spellings, column_names).values())
