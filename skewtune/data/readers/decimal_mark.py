"""Helpers to detect a file's decimal mark, which disambiguates `1.234` and `1,234`."""

from collections.abc import Mapping, Sequence

from skewtune.data.columns import cells
from skewtune.errors import InputError

_MIN_NUMERIC_SHARE = 0.9


def select_numeric_columns(columns: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Return the non-missing cells of each numeric column, which excludes codes such as `250.1`."""
    numeric_columns = {}
    for name, texts in columns.items():
        present = [text.strip() for text in texts if not cells.is_missing(text)]
        if sum(map(cells.could_be_number, present)) >= _MIN_NUMERIC_SHARE * len(present):
            numeric_columns[name] = present
    return numeric_columns


def check_decimal_marks(columns: Mapping[str, Sequence[str]]) -> None:
    """Raise if numeric columns show both decimal marks about equally, and another shows neither."""
    ambiguous, comma_names, point_names = [], list[str](), list[str]()
    for name, texts in columns.items():
        texts_with_mark = [text for text in texts if "." in text or "," in text]
        if texts_with_mark and all(map(cells.has_ambiguous_separator, texts_with_mark)):
            ambiguous.append((name, texts_with_mark[0]))
        elif texts_with_mark:
            (comma_names if cells.has_decimal_commas(texts_with_mark) else point_names).append(name)
    minority_count, majority_count = sorted([len(comma_names), len(point_names)])
    if ambiguous and majority_count < 2 * minority_count:
        name, example = ambiguous[0]
        raise InputError(
            f"column {name!r}: {example!r} could have a decimal or a thousands mark, since "
            f"{comma_names[0]!r} has decimal commas and {point_names[0]!r} decimal points; "
            "use one decimal mark throughout the file"
        )
