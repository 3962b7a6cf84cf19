"""Table lookups, which an exported graph records as single operations."""

from functools import singledispatch
from typing import Any

import numpy as np


@singledispatch
def look_up_rows(indices: Any, table: np.ndarray) -> np.ndarray:
    """Return `table[indices]`, with the last row for an index that is too large."""
    return table.take(indices, axis=0, mode="clip")
