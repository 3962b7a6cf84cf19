"""Writes CSV that is safe to open in a spreadsheet, and that reads back unchanged."""

import re
from collections.abc import Iterable
from typing import TextIO

import pandas as pd

from skewtune.data.columns.cells import PLAIN_NUMBER

# Leading apostrophes match too, so that text which starts with one survives the round trip.
_FORMULA = re.compile(r"['\s]*[-=+@\t\r\uff1d\uff0b\uff0d\uff20]")
# A spreadsheet with another separator would start a new cell at `;` or at a tab. A trailing
# apostrophe could be parsed as a closing quote.
_NEEDS_QUOTES = re.compile(r"""[",;|\t\r\n\\]|^\s|\s$|'$|.' """)


def write_csv(frames: Iterable[pd.DataFrame], file: TextIO) -> None:
    """Write the rows of `frames` under the first one's header. Open `file` with `newline=""`."""
    for index, frame in enumerate(frames):
        if index == 0:
            file.write(",".join(_format_field(name) for name in frame.columns) + "\n")
        columns = [_format_column(column) for _, column in frame.items()]
        file.writelines((",".join(row) or '""') + "\n" for row in zip(*columns, strict=True))


def unescape_formula(text: str) -> str:
    """Return `text` without the apostrophe that `write_csv` prepends to a possible formula."""
    return text[1:] if text.startswith("'") and _could_be_formula(text[1:]) else text


def _could_be_formula(text: str) -> bool:
    return _FORMULA.match(text) is not None and not PLAIN_NUMBER.fullmatch(text)


def _format_field(value: object) -> str:
    text = str(value)
    if not isinstance(value, float) and _could_be_formula(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _format_column(column: pd.Series) -> list[str]:
    format_value = str if column.dtype.kind in "iufb" else _format_field
    rows = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if is_missing else format_value(value) for value, is_missing in rows]
