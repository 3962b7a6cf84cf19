"""Parses the data rows of a text file in chunks, and reports a malformed row by its line."""

import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO

import pandas as pd

from skewtune.data.columns import cells
from skewtune.data.readers.dialect import Dialect
from skewtune.data.readers.options import ColumnLabels
from skewtune.data.readers.table import compute_chunk_size
from skewtune.data.readers.text import TextFile
from skewtune.errors import InputError

_MISSING_TEXTS = sorted({*cells.MISSING, *map(str.upper, cells.MISSING), "NaN"})


@dataclass(frozen=True)
class RowParser:
    """A column stays text unless `numeric_indices` has its index."""

    file: TextFile
    dialect: Dialect
    skipped_line_count: int
    columns: ColumnLabels
    numeric_indices: Collection[int]
    # Columns that pandas will infer to be text, which takes half the time of a declared dtype.
    inferred_text_indices: Collection[int] = ()
    decimal_mark: str = "."
    comment_prefix: str | None = None
    skips_blank_lines: bool = False

    def parse_chunks(self) -> Iterator[pd.DataFrame]:
        try:
            yield from self._parse_with_pandas()
        except pd.errors.ParserError as error:
            if problem := self._describe_malformed_row():
                raise InputError(problem) from error
            raise

    def _parse_with_pandas(self) -> Iterator[pd.DataFrame]:
        # pandas can silently truncate a long row, so an extra column receives the excess field.
        width, separator = len(self.columns), self.dialect.separator
        indices = range(width + 1)
        text_indices = set(range(width)) - {*self.numeric_indices, *self.inferred_text_indices}
        with (
            self.file.open(self.skipped_line_count) as stream,
            pd.read_csv(
                _PrefixedStream(separator.join("x" * (width + 1)) + "\n", stream),
                header=0,  # pandas takes the width from the first row.
                names=indices,
                # Even an empty dict makes pandas rebuild each column.
                dtype=dict.fromkeys(text_indices, "str") or None,
                na_values={
                    index: _MISSING_TEXTS if index in self.numeric_indices else [""]
                    for index in indices
                },
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=compute_chunk_size(width),
                sep=r"\s+" if separator == " " else separator,
                quotechar=self.dialect.quote,
                escapechar=self.dialect.escape,
                decimal=self.decimal_mark,
                comment=self.comment_prefix,
                skip_blank_lines=self.skips_blank_lines,
            ) as reader,
        ):
            for chunk in reader:
                # pandas uses the excess fields of the first row as an index.
                if chunk.pop(width).notna().any() or not isinstance(chunk.index, pd.RangeIndex):
                    raise pd.errors.ParserError(f"a row has more than {width} fields")
                yield chunk.set_axis(self.columns, axis=1)

    def _describe_malformed_row(self) -> str | None:
        """Scan the file again for the first malformed row, whose line pandas does not expose."""
        width, line_number = len(self.columns), self.skipped_line_count + 1
        with self.file.open(self.skipped_line_count) as stream:
            lines = ("\n" if self._is_comment(line) else line for line in stream)
            # The appended blank line gives an empty last row, unless a quoted field consumes it.
            last_row, last_row_line_number = list[str](), line_number
            try:
                for row, line_count in self.dialect.parse_rows(chain(lines, ["\n"])):
                    if len(row) > width + 1 or any(row[width:]):
                        return (
                            f"line {line_number} has {len(row)} fields, but the table has {width} "
                            f"fields; quote each value that contains {self.dialect.separator!r}"
                        )
                    last_row, last_row_line_number = row, line_number
                    line_number = self.skipped_line_count + line_count + 1
            except csv.Error:  # An unterminated field in a large file exceeds the size limit.
                return self._describe_unterminated_field(line_number)
        return self._describe_unterminated_field(last_row_line_number) if last_row else None

    def _is_comment(self, line: str) -> bool:
        return self.comment_prefix is not None and line.startswith(self.comment_prefix)

    def _describe_unterminated_field(self, line_number: int) -> str:
        return (
            f"line {line_number}: unterminated quoted field; add the closing {self.dialect.quote}"
        )


class _PrefixedStream(io.TextIOBase):
    """A text stream that yields `prefix` before the content of `stream`."""

    def __init__(self, prefix: str, stream: IO[str]) -> None:
        self._prefix = prefix
        self._stream = stream

    def read(self, size: int | None = -1, /) -> str:
        prefix, self._prefix = self._prefix, ""
        return prefix + self._stream.read(-1 if size is None else size)
