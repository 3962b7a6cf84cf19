"""Infers the classes of a target column, and encodes its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skewtune.data import limits
from skewtune.data.columns import cells
from skewtune.data.columns.schema import Label
from skewtune.data.columns.weights import parse_weights
from skewtune.errors import InputError, make_unknown_name_error

UNLABELLED = -1
_MAX_NUMERIC_CLASSES = 30
_TARGET_HINT = "name the column of classes with --target"


@dataclass(frozen=True)
class EncodedLabels:
    y: np.ndarray  # (n_rows,) index into `classes`, or UNLABELLED
    classes: tuple[str, ...]
    positive: str | None  # the name of the positive class


def infer_classes(
    column: pd.Series,
    positive: str | None,
    *,
    declared: bool,
    verbatim: bool,
    weights: pd.Series | None = None,
) -> EncodedLabels:
    """Encode `column`. The classes are sorted, except that the positive one of two is last.

    If `declared`, the values are classes however many there are. Unless `verbatim`, spellings that
    differ in whitespace or case are one class.
    """
    if verbatim:
        codes, values = pd.factorize(column)
        texts = [str(value) for value in np.asarray(values)]
    else:
        codes, texts = cells.factorize_texts(column)
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    keys = list(texts) if verbatim else cells.get_category_names(texts)
    name_by_key: dict[str, str] = {}
    for index in sorted(range(len(texts)), key=lambda index: (-counts[index], texts[index])):
        if (key := keys[index]) is not None and key not in name_by_key:
            name_by_key[key] = key if verbatim else _format_class_name(key, texts[index])
    _validate_classes(str(column.name), list(name_by_key.values()), int(counts.sum()), declared)

    order = sorted(name_by_key, key=_get_class_sort_key)
    y = _map_to_class_indices(keys, order, codes)
    classes = [name_by_key[key] for key in order]
    if positive is not None:
        positive = _resolve_class_name(classes, positive)
    elif len(classes) == 2:
        positive = classes[_find_minority_class(y, weights)]
    if len(classes) == 2 and positive == classes[0]:
        return EncodedLabels(
            np.where(y == UNLABELLED, y, 1 - y), tuple(reversed(classes)), positive
        )
    return EncodedLabels(y, tuple(classes), positive)


def restore_label_types(
    column: pd.Series, encoded: EncodedLabels, *, typed: bool
) -> tuple[Label, ...]:
    """Return `encoded.classes` with the type in `column`, or the type that pandas would infer."""
    if not typed:
        return _parse_label_types(encoded.classes)
    values = []
    for code in range(len(encoded.classes)):
        codes, spellings = cells.factorize_values(column[encoded.y == code])
        most_frequent = spellings.tolist()[np.bincount(codes).argmax()]
        values.append(
            most_frequent.item() if isinstance(most_frequent, np.generic) else most_frequent
        )
    all_text = all(isinstance(value, str) for value in values)
    all_numbers = all(isinstance(value, int | float) and np.isfinite(value) for value in values)
    return tuple(values) if all_text or all_numbers else encoded.classes


def _parse_label_types(classes: tuple[str, ...]) -> tuple[Label, ...]:
    if set(classes) == {"True", "False"}:
        return tuple(name == "True" for name in classes)
    # Longer numbers would overflow int64, and a float could merge them.
    if not all(cells.PLAIN_NUMBER.fullmatch(name) and len(name) < 19 for name in classes):
        return classes
    if all(name.lstrip("-").isdigit() for name in classes):
        return tuple(map(int, classes))
    return tuple(map(float, classes))


def encode_labels(column: pd.Series, classes: tuple[str, ...]) -> np.ndarray:
    """Return the labels of a test file as indices into the training `classes`."""
    codes, texts = cells.factorize_texts(column)
    class_keys = [cells.normalize_category(name) or name for name in classes]
    # UCI test files end each line with a period that their training files lack.
    keys_without_period = {
        cells.normalize_category(key.removesuffix(".")): key for key in class_keys
    }
    keys = []
    for text in texts:
        # `NA` can be a class.
        key = cells.normalize_category(text) or (text if text in classes else None)
        if key is not None and key not in class_keys:
            key = keys_without_period.get(cells.normalize_category(key.removesuffix(".")))
            if key is None:
                raise InputError(f"the class {text!r} is not among the training rows")
        keys.append(key)
    return _map_to_class_indices(keys, class_keys, codes)


def _map_to_class_indices(
    keys: Sequence[str | None], order: list[str], codes: np.ndarray
) -> np.ndarray:
    index: dict[str | None, int] = {key: position for position, key in enumerate(order)}
    return np.array([*(index.get(key, UNLABELLED) for key in keys), UNLABELLED], np.int64)[codes]


def _format_class_name(key: str, most_frequent: str) -> str:
    """Return a name that does not depend on how a file format writes numbers and booleans."""
    if key in ("true", "false"):
        return key.title()
    return key if cells.PLAIN_NUMBER.fullmatch(key) else cells.normalize_text(most_frequent)


def _get_class_sort_key(key: str) -> tuple[float, str]:
    return float(key) if cells.PLAIN_NUMBER.fullmatch(key) else np.inf, key


def _validate_classes(target: str, classes: list[str], row_count: int, declared: bool) -> None:
    if not classes:
        raise InputError(f"the target {target!r} is empty; {_TARGET_HINT}")
    if len(classes) == 1:
        raise InputError(f"the target {target!r} has one class, {classes[0]!r}; {_TARGET_HINT}")
    size_text = f"{len(classes):,} different values in {row_count:,} rows"
    is_mostly_unique = len(classes) > max(row_count / 2, 20 if declared else 5)
    numbers = [cells.parse_number(name) for name in classes[:1000]]
    values = [cell.value for cell in numbers if cell]
    if len(values) > 0.9 * len(numbers):
        has_fractions = not all(value.is_integer() for value in values)
        continuous_message = f"the target {target!r} looks continuous ({size_text}); {_TARGET_HINT}"
        if is_mostly_unique or (has_fractions and len(classes) > 10):
            raise InputError(continuous_message)
        if len(classes) > _MAX_NUMERIC_CLASSES and not declared:
            raise InputError(f"{continuous_message}, or list this one in --categorical")
    if is_mostly_unique:
        raise InputError(f"the target {target!r} has {size_text}; {_TARGET_HINT}")
    try:
        limits.check_limit("classes", len(classes))
    except InputError as error:
        raise InputError(f"the target {target!r} has {error}; {_TARGET_HINT}") from None


def _find_minority_class(y: np.ndarray, weights: pd.Series | None) -> int:
    """Use both row counts and weights, since either may have been balanced."""
    is_labelled = y != UNLABELLED
    sizes = np.bincount(y[is_labelled]).astype(float)
    if weights is not None:
        sizes = sizes * np.bincount(y[is_labelled], parse_weights(weights[is_labelled]))
    return int(sizes[1] <= sizes[0])


def _resolve_class_name(classes: list[str], positive: str) -> str:
    if positive in classes:
        return positive
    keys = [cells.normalize_category(name) for name in classes]
    if cells.normalize_category(positive) not in keys:
        raise InputError(f"--positive: {make_unknown_name_error('class', positive, classes)}")
    return classes[keys.index(cells.normalize_category(positive))]
