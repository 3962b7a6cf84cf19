"""The inputs of an exported graph: one for each raw column, read as `InputColumn` reads it."""

import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skewtune.data.columns import cells, dates, words
from skewtune.data.columns.inputs import UNSEEN, InputColumn
from skewtune.models.inference.graph.builder import ML_DOMAIN, GraphBuilder

# The schema has no leading zeros, so a code such as 00501 is matched up to this length.
_MAX_PADDED_DIGITS = 10
_PUNCTUATED_WORDS = ("{}", "{}.", "{},", "{}!", "{}?", "{}:", "{};", "({}", "{})", "({})")


def add_column_input(builder: GraphBuilder, column: InputColumn, name: str) -> str:
    """Add the input `name`, and return its (n_values, n_rows) numbers, seconds or codes."""
    if column.kind == "text":
        return _add_word_codes(builder, column, builder.add_input(name, object, ["rows"]))
    if column.kind == "categorical":
        values = _add_category_codes(builder, column, builder.add_input(name, object, ["rows"]))
    else:
        values = builder.add_input(name, np.float64, ["rows"])
    return builder.add_node("Flatten", values, axis=0)


def count_values(column: InputColumn) -> int:
    """Return `n_values` of `add_column_input`."""
    return column.word_slots or 1


def trace_features(column: InputColumn, values: Any) -> list[Any]:
    """Return the traced features of the traced (1, n_values) result of `add_column_input`."""
    if column.kind == "text":
        word_counts = (~np.isnan(values)).sum(axis=1)
        return [np.where(word_counts > 0, word_counts, np.nan), values]
    values = values[:, 0]
    if column.kind == "categorical":
        return [values]
    if declared := _parse_declared_missing_values(column):
        values[np.isin(values, declared)] = np.nan
    if column.kind == "date":
        return [dates.compute_part(part, values) for part in column.parts]
    return [column.replace_special_values(values)]


def describe_input(column: InputColumn) -> str | None:
    """Return how the caller must convert the column's cells, if training had to parse them."""
    if column.kind == "date":
        clock = "by the local clock" if column.local_time else "in UTC"
        return f"give dates as seconds since 1970-01-01, {clock}"
    if column.kind == "categorical":
        return None
    if column.kind == "text":
        return (
            "separate words by spaces, and give a missing value as an empty text; a word that has "
            "unusual punctuation around it is read as unknown"
        )
    formats = [f"units ({', '.join(column.units)})"] if column.units else []
    formats += ["decimal commas"] if column.decimal_mark == "," else []
    formats += [f"words for missing values ({', '.join(column.gaps)})"] if column.gaps else []
    return f"give plain numbers, where training had {' and '.join(formats)}" if formats else None


def _parse_declared_missing_values(column: InputColumn) -> list[float]:
    undeclared = column.model_copy(update={"missing_values": ()})
    values = undeclared.read(pd.Series(column.missing_values, dtype=str)).values
    return values[~np.isnan(values)].tolist()


def _add_category_codes(builder: GraphBuilder, column: InputColumn, texts: str) -> str:
    """ONNX can only convert text to lower case, so other spellings are keys of their own."""
    spellings = sorted(set(_iterate_spellings(column)))
    codes = column.read(pd.Series(spellings, dtype=object)).values
    pairs = zip(spellings, codes.tolist(), strict=True)
    known = {text: code for text, code in pairs if code != UNSEEN}
    return _add_lookup(builder, _add_lower_case(builder, texts, spellings), known)


def _add_word_codes(builder: GraphBuilder, column: InputColumn, texts: str) -> str:
    """ONNX cannot strip punctuation, so a word with its usual punctuation is a key of its own."""
    known = {"": math.nan} | {
        spelling: code
        for code, word in enumerate(column.categories)
        for pattern in _PUNCTUATED_WORDS
        if words.split_words(spelling := pattern.format(word)) == [word] or spelling == word
    }
    lowered = _add_lower_case(builder, texts, column.categories)
    tokens, _ = builder.add_node_with_outputs("StringSplit", [lowered], 2)
    constant = builder.add_constant
    padding = constant([0, 0, 0, column.word_slots]), constant(math.nan)
    padded = builder.add_node("Pad", _add_lookup(builder, tokens, known), *padding)
    slots = builder.add_node("Gather", padded, constant(np.arange(column.word_slots)), axis=1)
    return builder.add_node("Transpose", slots)


def _add_lower_case(builder: GraphBuilder, texts: str, spellings: Sequence[str]) -> str:
    has_unicode_case = any(
        not letter.isascii() and letter.upper() != letter for letter in set("".join(spellings))
    )
    return builder.add_node(
        "StringNormalizer",
        texts,
        case_change_action="LOWER",
        is_case_sensitive=1,
        locale="C.UTF-8" if has_unicode_case else "C",
    )


def _add_lookup(builder: GraphBuilder, texts: str, codes: Mapping[str, float]) -> str:
    return builder.add_node(
        "LabelEncoder",
        texts,
        domain=ML_DOMAIN,
        keys_strings=list(codes),
        values_tensor=np.array(list(codes.values()), np.float64),
        default_tensor=np.array([UNSEEN], np.float64),
    )


def _iterate_spellings(column: InputColumn) -> Iterator[str]:
    """Yield lower-case texts that may mean a category or a missing value."""
    words = (*cells.MISSING, *map(str.lower, column.missing_values), "true", "false", "0", "1")
    for name in (*column.categories, *words):
        forms = {name, name.strip("'"), unicodedata.normalize("NFD", name)}
        # Case folding, unlike lower case, also replaces these letters.
        forms |= {name.replace("ss", "ß"), name.upper().lower()}
        if name.isdecimal():
            forms |= {name.zfill(width) for width in range(_MAX_PADDED_DIGITS + 1)}
        if cells.PLAIN_NUMBER.fullmatch(name) and math.isfinite(number := float(name)):
            numbers = {name, str(number), f"{number:.2f}"}
            forms |= numbers | {text.replace(".", ",") for text in numbers}
        yield from forms
        yield from (f" {name}", f"{name} ")
