"""Detects the format of a source from its content, and reads it whole or in chunks."""

import csv
import io
import lzma
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from skewtune.data import limits
from skewtune.data.columns.schema import Schema
from skewtune.data.readers import arff, delimited, layout, sources, text
from skewtune.data.readers.options import ReadOptions
from skewtune.data.readers.table import RawTable, TableMetadata
from skewtune.errors import InputError

_CORRUPT_FILE_ERRORS = (
    *(OSError, EOFError, NotImplementedError, csv.Error, pd.errors.ParserError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException),
)


def read_chunks(
    source: str,
    schema: Schema,
    *,
    sheet: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    notes: list[str] | None = None,
) -> Iterator[pd.DataFrame]:
    """Yield new rows for `schema.read`, in order and in bounded memory.

    Columns that `schema` has get its spelling of their names. Identifiers keep their text, and
    blank rows are kept. The reader's notes are appended to `notes` after the last chunk.
    """
    options = ReadOptions.for_schema(schema, sheet, header, encoding)
    with prefix_errors(source), _open_table(source, options) as table:
        for chunk in table.chunks:
            yield schema.align(chunk)
        if notes is not None:
            notes += table.metadata.notes


def read_whole(source: str, options: ReadOptions) -> tuple[pd.DataFrame, TableMetadata]:
    """Return all rows, including blank ones between them. Raise if they exceed a size limit."""
    limits.check_limit("unpacked bytes", sources.get_file_size(source))
    chunks, row_count = [], 0
    with _open_table(source, options) as table:
        for chunk in table.chunks:
            row_count += len(chunk)
            limits.check_shape(row_count, chunk.shape[1])
            chunks.append(chunk)
    return pd.concat(chunks, ignore_index=True), table.metadata


def read_nonblank_rows(source: str, options: ReadOptions) -> tuple[pd.DataFrame, TableMetadata]:
    """Like `read_whole`, without blank rows. The index counts them, as `predict` does."""
    frame, metadata = read_whole(source, options)
    may_have_blank_rows = frame.iloc[:, 0].isna().any()
    return frame.dropna(how="all") if may_have_blank_rows else frame, metadata


@contextmanager
def prefix_errors(source: str) -> Iterator[None]:
    """Convert each error of reading `source` to a one-line `InputError` that starts with it."""
    try:
        yield
    except InputError as error:
        raise InputError(" ".join(f"{source}: {error}".split())) from error
    except UnicodeError as error:
        problem = f"the file is not valid {getattr(error, 'encoding', 'Unicode')} text"
        raise InputError(f"{source}: {problem}; give --encoding, or save it as UTF-8") from error
    except _CORRUPT_FILE_ERRORS as error:
        raise InputError(" ".join(f"{source}: cannot read the file: {error}".split())) from error


@contextmanager
def _open_table(source: str, options: ReadOptions) -> Iterator[RawTable]:
    with ExitStack() as stack:
        table = _read_by_format(source, options, stack)
        yield replace(table, chunks=stack.enter_context(closing(_trim_trailing_rows(table))))


def _read_by_format(source: str, options: ReadOptions, stack: ExitStack) -> RawTable:
    with sources.open_decompressed(source) as file:
        head = text.read_head(file)
    if head.startswith(b"PAR1") and b"\0" in head:
        from skewtune.data.readers import parquet

        return parquet.read_parquet(stack.enter_context(sources.open_decompressed(source)), options)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from skewtune.data.readers import workbook

        with _open_with_size_limit(source) as file:
            return workbook.read_workbook(file.read(), options)
    # Prediction streams its rows, so it needs no size limit.
    open_source = sources.open_decompressed if options.schema else _open_with_size_limit
    text_file = text.decode_file(head, partial(open_source, source), options)
    if arff.is_arff(text_file.head):
        return arff.read_arff(text_file, options)
    return delimited.read_delimited(text_file, options)


def _trim_trailing_rows(table: RawTable) -> Generator[pd.DataFrame, None, None]:
    """Yield the chunks without a footer row, and without blank rows at the end."""
    pending: list[pd.DataFrame] = []  # the last chunk that has data, and the blank ones after it
    for chunk in table.chunks:
        if _find_nonblank_rows(chunk).any():
            yield from pending
            pending = []
        if not chunk.empty:
            pending.append(chunk.reset_index(drop=True))
    if not pending or not _find_nonblank_rows(pending[0]).any():
        raise InputError("the table has no rows of data")
    if table.metadata.is_typed:
        yield from pending
        return
    last_chunk = _drop_trailing_blank_rows(pending[0])
    if layout.has_footer(last_chunk, table.inputs):
        table.metadata.notes.append("Skipped a footer below the table.")
        last_chunk = _drop_trailing_blank_rows(last_chunk.iloc[:-1])
    yield last_chunk


def _find_nonblank_rows(chunk: pd.DataFrame) -> np.ndarray:
    """Return a row mask. For most tables, the first column suffices."""
    has_value = chunk.iloc[:, :1].notna().to_numpy().any(axis=1)
    return has_value if has_value.all() else chunk.notna().to_numpy().any(axis=1)


def _drop_trailing_blank_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    return chunk.iloc[: np.flatnonzero(_find_nonblank_rows(chunk)).max(initial=-1) + 1]


@contextmanager
def _open_with_size_limit(source: str) -> Iterator[IO[bytes]]:
    with sources.open_decompressed(source) as file:
        yield io.BufferedReader(_SizeLimitedReader(file))


class _SizeLimitedReader(io.RawIOBase):
    """Raises when the decompressed bytes exceed their limit, as a decompression bomb does."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._byte_count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(len(buffer))
        self._byte_count += len(block)
        limits.check_limit("unpacked bytes", self._byte_count)
        buffer[: len(block)] = block
        return len(block)
