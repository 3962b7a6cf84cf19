"""The result of a reader: chunks of rows, and what the file declares about them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pandas as pd

from skewtune.data.columns.inputs import ColumnKind, InputColumn

_CHUNK_CELLS = 2_000_000


@dataclass(frozen=True)
class TableMetadata:
    is_typed: bool = False  # whether the format has column types, so that text is meant as text
    decimal_comma: bool = False  # whether the reader converted decimal commas to points
    encoding: str | None = None  # of a text file
    kinds: dict[str, ColumnKind] = field(default_factory=dict)
    target: str | None = None
    unused_columns: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)  # complete after the last chunk


@dataclass(frozen=True)
class RawTable:
    chunks: Iterator[pd.DataFrame]  # without a header, the column labels are 0, 1, ...
    metadata: TableMetadata
    inputs: Mapping[int, InputColumn] = field(default_factory=dict)  # a model's, by column index


def compute_chunk_size(column_count: int) -> int:
    return min(100_000, _CHUNK_CELLS // max(column_count, 1) + 1)
