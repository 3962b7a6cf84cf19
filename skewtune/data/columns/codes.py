"""Codes that look like numbers or like missing values: `250.10`, `038.9`, 19 digits, `NA`."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from skewtune.data.columns import cells

_MIN_LONG_CODE = 10**15  # float64 cannot hold every integer of 16 digits
_ZERO_PADDED = re.compile(r"0[0-9]{2,}\.[0-9]+")
_DECIMAL = re.compile(r"[0-9]+(?:\.([0-9]+))?")
_INTEGER = re.compile(r"[-+]?[0-9]+")
_LONG_CODE = re.compile(r"(-?[0-9]{16,}|-?[0-9]{1,3}(?:[ ,.'][0-9]{3}){5,})(?:[.,]0)?")


def normalize_long_code(text: str) -> str:
    """Return a code of 16 digits or more without thousands separators or a final `.0`."""
    match = _LONG_CODE.fullmatch(cells.fold_text(text)) if len(text) > 15 else None
    return re.sub("[ ,.']", "", match[1]) if match else text


def has_verbatim_codes(categories: Sequence[str]) -> bool:
    """Return whether `cells.normalize_category` cannot match a new cell to `categories`."""
    return any(
        cells.normalize_category(name) != name or _LONG_CODE.fullmatch(name) for name in categories
    )


def encode_categories(codes: np.ndarray, texts: list[str]) -> tuple[np.ndarray, list[str]]:
    """Like `cells.encode_factorized_categories`, but colliding spellings stay distinct."""
    texts = list(map(normalize_long_code, texts))
    names = cells.get_category_names(texts)
    if _has_collisions(texts, names):
        names = [name and cells.fold_text(text) for text, name in zip(texts, names, strict=True)]
    return cells.index_categories(codes, names)


def has_colliding_spellings(texts: Sequence[str]) -> bool:
    """Return whether `texts` has one number in two spellings, other than `7` and `7.0`."""
    return _has_collisions(texts, cells.get_category_names(texts))


def are_numeric_codes(column: pd.Series, numbers: np.ndarray) -> bool:
    """Return whether `column`, which parses as `numbers`, holds codes and no quantities."""
    if column.dtype.kind not in "iuO":
        return False
    is_long = np.fmax.reduce(np.abs(numbers)) >= _MIN_LONG_CODE
    if not is_long and column.dtype.kind != "O":
        return False
    present_count = np.count_nonzero(~np.isnan(numbers))
    _, values = cells.factorize_values(column)
    if len(values) > present_count / 2:
        # Timestamps in nanoseconds are long too, but stay distinct as floats.
        return bool(is_long and len(pd.unique(numbers)) < 0.9 * len(values))
    texts = [text.strip() for text in cells.as_texts(values) if not cells.is_missing(text)]
    if is_long:
        texts = list(map(normalize_long_code, texts))
        is_rounded = all(text.endswith("000") for text in texts)
        return all(map(_INTEGER.fullmatch, texts)) and not is_rounded
    if not any(map(_ZERO_PADDED.fullmatch, texts)):
        return False
    # A zero-padded measurement has a fixed number of decimal places.
    return len({len(match[1] or "") for match in map(_DECIMAL.fullmatch, texts) if match}) > 1


def _has_collisions(texts: Sequence[str], names: Sequence[str | None]) -> bool:
    if len(set(names)) == len(names):
        return False
    spellings = defaultdict(set)
    for text, name in zip(texts, names, strict=True):
        if name is not None:
            spellings[name].add(cells.fold_text(text).removesuffix(".0"))
    return any(len(group) > 1 for group in spellings.values())
