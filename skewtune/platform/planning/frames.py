"""Datasets that are given as DataFrames. A spec holds only their names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from skewtune.data.frames import convert_dataframe
from skewtune.data.loading import LoadedDataset
from skewtune.data.options import DataOptions

IN_MEMORY = "dataframe://"
InMemoryTable: TypeAlias = pd.DataFrame | LoadedDataset  # noqa: UP040 (used in isinstance)
Source: TypeAlias = str | Path | pd.DataFrame  # noqa: UP040 (used in isinstance)
type Datasets = Source | Mapping[str, Any] | Sequence[Source | Mapping[str, Any] | DataOptions]


def extract_tables(datasets: Datasets) -> tuple[list[Any], dict[str, InMemoryTable]]:
    """The entries for a spec, and the tables that some of them stand for, by name."""
    entries, tables = [], {}
    given = _to_list(datasets)
    for number, entry in enumerate(map(convert_dataframe, given), start=1):
        if isinstance(entry, str | Path | InMemoryTable):
            entry = {"source": entry}
        source = convert_dataframe(entry.get("source")) if isinstance(entry, Mapping) else None
        if isinstance(source, InMemoryTable):
            name = entry.get("name") or ("table" if len(given) == 1 else f"table {number}")
            tables[name] = source
            entry = {**entry, "name": name, "source": IN_MEMORY + name}
        elif isinstance(source, Path):
            entry = {**entry, "source": str(source)}
        entries.append(entry)
    return entries, tables


def _to_list(datasets: Datasets) -> list[Any]:
    if isinstance(datasets, Mapping) and "source" not in datasets:
        return [{"name": name, "source": source} for name, source in datasets.items()]
    return list(datasets) if isinstance(datasets, list | tuple) else [datasets]
