"""Reads Parquet files."""

from collections.abc import Iterator
from typing import IO

import pandas as pd
import pyarrow.parquet as pq

from skewtune.data import limits
from skewtune.data.columns import names
from skewtune.data.frames import get_nullable_dtype
from skewtune.data.readers.options import ReadOptions
from skewtune.data.readers.table import RawTable, TableMetadata, compute_chunk_size


def read_parquet(file: IO[bytes], options: ReadOptions) -> RawTable:
    parquet = pq.ParquetFile(file)
    file_metadata = parquet.metadata
    limits.check_limit("columns", file_metadata.num_columns)
    if options.schema is None:
        limits.check_shape(file_metadata.num_rows, file_metadata.num_columns)
        row_groups = map(file_metadata.row_group, range(file_metadata.num_row_groups))
        limits.check_limit("unpacked bytes", sum(group.total_byte_size for group in row_groups))
    return RawTable(_iterate_chunks(parquet), TableMetadata(is_typed=True))


def _iterate_chunks(parquet: pq.ParquetFile) -> Iterator[pd.DataFrame]:
    # pandas stores its index after the columns, where it would become the default target.
    arrow_schema = parquet.schema_arrow
    index_names = (arrow_schema.pandas_metadata or {}).get("index_columns", [])
    explicit_index_names = [
        name
        for name in arrow_schema.names
        if name in index_names and not name.startswith("__index")
    ]
    columns = explicit_index_names + [
        name for name in arrow_schema.names if name not in index_names
    ]
    for batch in parquet.iter_batches(compute_chunk_size(len(columns))):
        batch = batch.select(columns) if index_names and columns != arrow_schema.names else batch
        frame = batch.to_pandas(ignore_metadata=True, types_mapper=get_nullable_dtype)
        yield frame.set_axis(names.deduplicate_names(frame.columns), axis=1)
