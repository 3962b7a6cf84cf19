"""Size limits of a training table. Prediction streams its rows, so it has no row limit."""

from skewtune.errors import InputError

LIMITS = {
    "rows": 10_000_000,
    "columns": 10_000,
    "cells": 300_000_000,
    "classes": 100,
    "unpacked bytes": 4 * 2**30,
}


def check_limit(limit_name: str, count: int) -> None:
    if count > LIMITS[limit_name]:
        raise InputError(
            f"too many {limit_name}: at least {count:,}, and the limit is {LIMITS[limit_name]:,}"
        )


def check_shape(row_count: int, column_count: int) -> None:
    check_limit("rows", row_count)
    check_limit("columns", column_count)
    check_limit("cells", row_count * column_count)
