"""Values that mean "missing": those declared with `--missing`, and sentinels such as -999."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from skewtune.data.columns import cells

_NINES = [10.0**digit_count - 1 for digit_count in range(2, 11)]
_FRACTIONAL = np.array([999.9, 9999.9, 99999.9, -99.9, -999.9, -9999.9, -99.99, -999.99, -999.25])
SENTINELS = np.unique(
    np.concatenate([_NINES, np.negative(_NINES), _FRACTIONAL, _FRACTIONAL.astype(np.float32)])
)
# A sentinel's minimum distance from the other values, in multiples of their range.
_REPEATED_DISTANCE, _SINGLE_DISTANCE = 2, 5
_MIN_REPEAT_COUNT = 3
# A negative sentinel inside the range must be this many times as frequent as any other value.
_MIN_SPIKE_RATIO = 10
# 99 is too often a real value to be a sentinel unless the training rows repeat it.
_MIN_SINGLE_SENTINEL = 100


def mask_values(column: pd.Series, declared: Collection[str]) -> pd.Series:
    """Return `column` with a missing value in each cell that matches a text in `declared`."""
    if not declared:
        return column
    keys = set(map(_get_match_key, declared))
    codes, texts = cells.factorize_texts(column)
    is_declared = np.array([_get_match_key(text) in keys for text in texts] + [False])[codes]
    if not is_declared.any():
        return column
    if column.dtype.kind in "iu":  # NaN would convert long codes to rounded floats.
        column = column.convert_dtypes()
    return column.mask(is_declared)


def is_declared(cell: object, declared: Collection[str]) -> bool:
    """Like `mask_values`, for one cell."""
    return _get_match_key(cells.as_text(cell)) in map(_get_match_key, declared)


def mask_columns(frame: pd.DataFrame, declared: Mapping[str, Collection[str]]) -> pd.DataFrame:
    """Apply `mask_values` to each column of `frame` that is a key of `declared`."""
    frame = frame.copy(deep=False)
    for name in declared.keys() & set(frame.columns):
        frame[name] = mask_values(frame[name], declared[name])
    return frame


def find_sentinels(values: np.ndarray) -> tuple[float, ...]:
    """Return the members of `SENTINELS` that mean "missing" in a training column."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not (low <= -99 or high in SENTINELS or high == math.inf):
        return ()
    is_candidate = np.isin(values, SENTINELS)
    if not is_candidate.any():
        return ()
    other_value_counts = pd.Series(values[~is_candidate & np.isfinite(values)]).value_counts()
    if len(other_value_counts) < 2 or _are_prices(other_value_counts.index.to_numpy()):
        return ()
    span = other_value_counts.index.min(), other_value_counts.index.max()
    sentinels = []
    for value, count in zip(*np.unique(values[is_candidate], return_counts=True), strict=True):
        is_repeated = bool(count >= _MIN_REPEAT_COUNT)
        lower, upper = get_sentinel_limits(span, is_repeated)
        is_spike = (
            value <= -999
            and count >= _MIN_SPIKE_RATIO * other_value_counts[other_value_counts.index != 0].max()
        )
        if is_spike or not lower <= value <= upper:
            sentinels.append(float(value))
    return tuple(sentinels)


def get_sentinel_limits(
    span: tuple[float, float], is_repeated: bool = False
) -> tuple[float, float]:
    """Return the interval outside which a member of `SENTINELS` is not a measurement."""
    low, high = map(float, span)
    distance = (_REPEATED_DISTANCE if is_repeated else _SINGLE_DISTANCE) * (high - low)
    upper = high + distance if is_repeated else max(high + distance, _MIN_SINGLE_SENTINEL)
    largest = float(np.finfo(np.float64).max)  # JSON has no infinity.
    return 0.0 if low >= 0 else max(low - distance, -largest), min(upper, largest)


def _are_prices(distinct_values: np.ndarray) -> bool:
    """Return whether most values end in 9, as in 199, 299 and 999."""
    return bool(np.mean(distinct_values % 10 == 9) > 0.5)


def _get_match_key(text: str) -> str | None:
    """Return one key for `-999`, `-999.0` and `-999,0`, and for a date and its midnight."""
    return cells.normalize_category(cells.with_decimal_point(text.removesuffix(" 00:00:00")))
