"""Reads the groups or times of new rows, from the column by which the study split its rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skewtune.data.clusters import Clusters, assign_clusters, select_rows
from skewtune.data.columns import ordering
from skewtune.data.columns.schema import Schema
from skewtune.errors import InputError
from skewtune.results.evaluation.result import Dependence


@dataclass(frozen=True)
class RowDependence:
    description: Dependence | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, schema: Schema, table: pd.DataFrame) -> "RowDependence":
        if not (column := schema.time or schema.group):
            return cls()
        description = Dependence(column, "period" if schema.time else "group", is_resampled=True)
        try:
            if column not in table or table[column].isna().all():
                raise InputError("this table has no values for it")
            if schema.time:
                return cls(description, times=ordering.parse_times(table[column]))
            return cls(description, groups=ordering.encode_groups(table[column]))
        except InputError as error:
            reason = str(error).removeprefix("--time: ")
            note = (
                f"The study split its rows by {column!r}, but {reason}. "
                "The intervals assume independent rows and may be too narrow, so the difference "
                "from the study is not tested."
            )
            return cls(replace(description, is_resampled=False), notes=(note,))

    def assign_clusters(self, mask: np.ndarray) -> Clusters:
        """For the rows in `mask`. Periods divide those rows, and not the whole table."""
        return assign_clusters(select_rows(self.groups, mask), select_rows(self.times, mask))
