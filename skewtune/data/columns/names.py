"""Deduplicates column names, and matches them regardless of whitespace and case."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from skewtune.data.columns.cells import fold_text, normalize_text
from skewtune.errors import InputError, make_unknown_name_error


class MatchedHeader(NamedTuple):
    column_names: tuple[str, ...]  # with the training spelling of each column that training had
    input_positions: tuple[int, ...]


def normalize_name(name: str) -> str:
    return fold_text(name).replace(" ", "")


def make_positional_name(index: int) -> str:
    return f"column {index + 1}"


def deduplicate_names(header: Iterable[object]) -> list[str]:
    """Return normalized names, with a generated name for each blank or repeated cell."""
    names: dict[str, None] = {}
    for index, cell in enumerate(header):
        name = normalize_text(str(cell)) or make_positional_name(index)
        while name in names:
            name = f"{name} ({index + 1})"
        names[name] = None
    return list(names)


def are_positions(columns: pd.Index) -> bool:
    """Return whether `columns` are integer labels, as of an array or a file with no header."""
    return columns.inferred_type == "integer"


def match_names(expected: Iterable[str], column_names: Sequence[str]) -> dict[str, int]:
    """Return the index of each `expected` name. An exact match precedes a normalized one."""
    expected = list(expected)
    exact_indices = {name: index for index, name in enumerate(column_names)}
    indices = {name: exact_indices.pop(name) for name in expected if name in exact_indices}
    normalized_indices = {
        normalize_name(name): index for name, index in reversed(exact_indices.items())
    }
    for name in expected:
        if name not in indices and normalize_name(name) in normalized_indices:
            indices[name] = normalized_indices.pop(normalize_name(name))
    return indices


@lru_cache(maxsize=32)  # A service receives the same header with each request.
def match_header(
    header: tuple[str, ...], training_names: tuple[str, ...], input_names: tuple[str, ...]
) -> MatchedHeader:
    """Raise `InputError` unless `header` has each of `input_names` exactly once."""
    column_names = deduplicate_names(header)
    check_unique_names(input_names, column_names, training_names)
    for name, index in match_names(training_names, column_names).items():
        column_names[index] = name
    positions = {name: index for index, name in enumerate(column_names)}
    if missing_names := [repr(name) for name in input_names if name not in positions]:
        suffix = f" and {len(missing_names) - 5} more" if len(missing_names) > 5 else ""
        raise InputError(f"missing column: the model needs {', '.join(missing_names[:5])}{suffix}")
    return MatchedHeader(tuple(column_names), tuple(positions[name] for name in input_names))


def check_unique_names(
    required: Iterable[str], column_names: Sequence[str], training_names: Collection[str] = ()
) -> None:
    """Raise if a second column of `column_names`, from `deduplicate_names`, has a `required` name.

    `training_names` were separate columns in training, and are not duplicates.
    """
    required, training_names = list(required), set(training_names)
    for index, name in enumerate(column_names):
        original = name.removesuffix(f" ({index + 1})")
        is_duplicate = (
            original != name and name not in training_names and original in column_names[:index]
        )
        if is_duplicate and normalize_name(original) in map(normalize_name, required):
            raise InputError(
                f"duplicate column name: columns {column_names.index(original) + 1} and "
                f"{index + 1} are both named {original!r}; rename or remove one"
            )


def resolve_name(name: str, column_names: Sequence[str], option: str) -> str:
    """Return the column that `name` refers to. An unnamed column also matches its number."""
    for spelling in (name, f"column {name}"):
        if indices := match_names([spelling], column_names):
            check_unique_names([spelling], column_names)
            return column_names[indices[spelling]]
    raise InputError(f"{option}: {make_unknown_name_error('column', name, column_names)}")
