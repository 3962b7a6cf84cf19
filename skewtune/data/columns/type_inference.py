"""Infers whether a column is numeric, categorical, a date, free text, or not a feature."""

import re
import shlex
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skewtune.data.columns import cells, dates, missing, words
from skewtune.data.columns.codes import are_numeric_codes, encode_categories, has_verbatim_codes
from skewtune.data.columns.inputs import ColumnKind, DecimalMark, InputColumn
from skewtune.data.formatting import format_count
from skewtune.data.options import TableLayout

IDENTIFIER, TEXT, CONSTANT, EMPTY = "identifier", "free text", "constant", "empty"

_SAMPLE_SIZE = 200
_MAX_MISSING_WORDS = 1000
_MAX_ORDINAL_LEVELS = 10
# An infinity is read as this fraction of the finite values' range beyond them.
_INFINITY_MARGIN = 0.1
_WORD = re.compile(r"[^\W\d_]{2,}")
# Thai, Japanese and Chinese put no spaces between words.
_UNSPACED_CHARACTER = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^unnamed: 0$|^(index|row_?number)$"
    r"|(customer|user|patient|client|account|order|transaction|passenger|record|row)id$)"
    r"|[a-z](ID|Id)$"
)
_SERIAL_NAME = re.compile(r"(?i:(^|[\W_])(number|no|nr|code|key)\.?$)|[a-z](Number|No|Code|Key)$")


@dataclass(frozen=True)
class InferenceContext:
    """What is known about a column besides its values."""

    declared: ColumnKind | None = None
    is_typed: bool = False  # the source has column types, so text is meant as text
    from_array: bool = False  # every column of an array is meant as a feature
    is_first_unnamed: bool = False  # the first column of a file with no header
    decimal_comma: bool = False  # whether the reader converted decimal commas to points
    missing_values: tuple[str, ...] | None = None  # from --missing; () turns sentinels off
    detects_text: bool = False  # Without it, free text is ignored unless it is declared.
    layout: TableLayout | None = None  # of the study that is being refitted


@dataclass(frozen=True)
class InferredColumnType:
    input: InputColumn | None = None
    values: np.ndarray | None = None  # as `input` reads them
    ignored: str | None = None
    note: str | None = None
    error: str | None = None  # why the column cannot be a feature, although it can be ignored


def infer_column_type(column: pd.Series, context: InferenceContext) -> InferredColumnType:
    """`context.missing_values` are already masked in `column`."""
    inferred = _infer_kind(column, context)
    if inferred.input is None or not context.missing_values:
        return inferred
    declared = {"missing_values": context.missing_values}
    return replace(inferred, input=inferred.input.model_copy(update=declared))


def _infer_kind(column: pd.Series, context: InferenceContext) -> InferredColumnType:
    if context.declared == "text":
        return _build_text(str(column.name), *cells.factorize_values(column))
    if context.declared == "categorical" or isinstance(column.dtype, pd.CategoricalDtype):
        return _build_categorical(column, context)
    if context.declared == "date" and column.dtype.kind != "M":
        return _build_date(column, context, cells.factorize_texts(column)[1])
    if cells.is_numeric(column) or context.declared == "numeric":
        return _infer_from_numbers(column, context, cells.parse_measurements(column))
    if column.dtype.kind == "M":
        return _build_date(column, context, texts=[])
    # Only a sample is converted to text at first, since an identifier has a value for each row.
    codes, values = cells.factorize_values(column)
    sample = cells.as_texts(values[:: len(values) // _SAMPLE_SIZE + 1])
    present_texts = [text for text in sample if not cells.is_missing(text)]
    if present_texts and sum(map(dates.is_date, present_texts)) >= 0.8 * len(present_texts):
        return _build_date(column, context, cells.as_texts(values))
    if sum(map(cells.could_be_number, present_texts)) > len(present_texts) / 2:
        if (
            context.is_typed
            and isinstance(column.dtype, pd.StringDtype)
            and len(present_texts) <= 20
        ):
            return _build_categorical(column, context)  # codes stored as text
        # Among few values, a word is a category (`5more`). Among many, it is a typing error.
        numbers = cells.parse_measurements(column)
        if len(present_texts) > _MAX_ORDINAL_LEVELS:
            is_numeric = numbers.is_unparsed.mean() <= 0.1
        else:
            is_numeric = not (numbers.is_unparsed.any() or numbers.censored_count)
        if is_numeric:
            return _infer_from_numbers(column, context, numbers)
    return _infer_from_texts(str(column.name), context, codes, values)


def _infer_from_numbers(
    column: pd.Series, context: InferenceContext, numbers: cells.ParsedNumberColumn
) -> InferredColumnType:
    if context.declared is None and are_numeric_codes(column, numbers.values):
        return _infer_from_texts(str(column.name), context, *cells.factorize_values(column))
    return _build_numeric(column, context, numbers)


def _infer_from_texts(
    name: str, context: InferenceContext, codes: np.ndarray, values: pd.Index
) -> InferredColumnType:
    sample = cells.as_texts(values[:: len(values) // _SAMPLE_SIZE + 1])
    sample = [text for text in sample if not cells.is_missing(text)]
    if len(sample) > 2:
        distinct_count, present_count = _count_texts(codes, values)
        share = distinct_count / present_count
        if share >= 0.5 and present_count >= 10 and _are_sentences(sample):
            has_spaces = sum(map(len, map(str.split, sample))) >= 2 * len(sample)
            if context.detects_text and has_spaces:
                return _build_text(name, codes, values)
            return InferredColumnType(ignored=TEXT)
        if share >= 0.5 if _ID_NAME.search(name) else share >= 0.9 and present_count >= 10:
            return InferredColumnType(ignored=IDENTIFIER)
    return _build_from_categories(name, context, *encode_categories(codes, cells.as_texts(values)))


def _are_sentences(texts: list[str]) -> bool:
    """Names and titles are shorter than free text, and capitalize their words."""
    words = [word for text in texts for word in text.split() if _WORD.fullmatch(word.strip(".,!?"))]
    lower_case_count = sum(map(str.islower, words))
    unspaced_count = sum(len(_UNSPACED_CHARACTER.findall(text)) for text in texts)
    return max(len(words) / 6, lower_case_count / 2.5, unspaced_count / 10) >= len(texts)


def _find_ignore_reason(values: np.ndarray) -> str | None:
    if np.isnan(values).all():
        return EMPTY
    # One value with missing values, as of a checkbox, is not constant: NaN equals nothing.
    return CONSTANT if (values == values[0]).all() else None


def _compute_missing_share(values: np.ndarray) -> float:
    return np.count_nonzero(np.isnan(values)) / len(values)


def _compute_span(values: np.ndarray) -> tuple[float, float]:
    return np.fmin.reduce(values), np.fmax.reduce(values)


def _build_categorical(column: pd.Series, context: InferenceContext) -> InferredColumnType:
    return _build_from_categories(
        str(column.name), context, *encode_categories(*cells.factorize_texts(column))
    )


def _build_from_categories(
    name: str, context: InferenceContext, codes: np.ndarray, categories: list[str]
) -> InferredColumnType:
    if reason := _find_ignore_reason(codes):
        return InferredColumnType(ignored=reason)
    input_column = InputColumn(
        name=name,
        kind="categorical",
        categories=tuple(categories),
        verbatim_categories=has_verbatim_codes(categories),
        decimal_mark="," if context.decimal_comma else None,
        gap_share=_compute_missing_share(codes),
    )
    return InferredColumnType(input_column, codes)


def _build_text(name: str, codes: np.ndarray, values: pd.Index) -> InferredColumnType:
    texts = list(map(words.split_words, cells.as_texts(values)))
    row_counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    if not (vocabulary := words.build_vocabulary(texts, row_counts)):
        return InferredColumnType(ignored=TEXT)
    input_column = InputColumn(
        name=name, kind="text", categories=vocabulary, word_slots=max(map(len, texts))
    )
    word_values = input_column.encode_words([*texts, []])[codes]
    missing_share = _compute_missing_share(word_values[:, 0])
    return InferredColumnType(
        input_column.model_copy(update={"gap_share": missing_share}), word_values
    )


def _build_numeric(
    column: pd.Series, context: InferenceContext, numbers: cells.ParsedNumberColumn
) -> InferredColumnType:
    name, values = str(column.name), numbers.values
    detects_sentinels = context.missing_values != ()
    sentinels = missing.find_sentinels(values) if detects_sentinels else ()
    if context.layout is not None:
        sentinels = tuple(sorted({*sentinels, *context.layout.sentinels.get(name, ())}))
    notes = [_describe_unparsed_cells(column, numbers.is_unparsed, "numbers")]
    if sentinels:
        is_sentinel = np.isin(values, sentinels)
        notes.append(_describe_sentinels(name, values[is_sentinel]))
        values = np.where(is_sentinel, np.nan, values)
    values, infinity_values = _replace_infinities(values)
    if reason := _find_ignore_reason(values):
        return InferredColumnType(ignored=reason)
    if not context.from_array and _is_numeric_identifier(name, values, context):
        return InferredColumnType(ignored=IDENTIFIER)
    span = _compute_span(values)
    input_column = InputColumn(
        name=name,
        kind="numeric",
        decimal_mark=_infer_decimal_mark(numbers, context),
        units=numbers.units,
        gaps=_select_missing_words(column, numbers.is_unparsed),
        gap_share=_compute_missing_share(values),
        span=span,
        sentinels=sentinels,
        sentinel_limits=missing.get_sentinel_limits(span) if detects_sentinels else None,
        infinity_values=infinity_values,
        reads_censored=True,
    )
    return InferredColumnType(input_column, values, note=" ".join(filter(None, notes)) or None)


def _describe_sentinels(name: str, values: np.ndarray) -> str | None:
    if not len(values):
        return None
    value_list = " or ".join(f"{value:.10g}" for value in np.unique(values))
    return (
        f"In {name!r}, {value_list} counts as missing ({format_count(len(values), 'row')}); "
        f"--missing {shlex.quote(f'{name}=')} keeps it as a number."
    )


def _replace_infinities(values: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    """Return finite values, and the two numbers that replace -inf and inf."""
    is_infinite = np.isinf(values)
    finite_values = np.where(is_infinite, np.nan, values) if is_infinite.any() else values
    low, high = np.nan_to_num(_compute_span(finite_values)).tolist()
    margin = _INFINITY_MARGIN * ((high - low) or abs(high) or 1)
    low, high = np.nan_to_num([low - margin, high + margin]).tolist()
    return values.clip(low, high) if is_infinite.any() else values, (low, high)


def _infer_decimal_mark(
    numbers: cells.ParsedNumberColumn, context: InferenceContext
) -> DecimalMark | None:
    if numbers.decimal_comma or context.decimal_comma:
        return ","
    values = numbers.values
    return "." if _has_fractions(values[:_SAMPLE_SIZE]) or _has_fractions(values) else None


def _has_fractions(values: np.ndarray) -> bool:
    return bool((np.floor(values) < values).any())


def _select_missing_words(column: pd.Series, is_unparsed: np.ndarray) -> tuple[str, ...]:
    """Return the most frequent unparsed words, which are missing values in new rows too."""
    if not is_unparsed.any():
        return ()
    codes, texts = cells.factorize_texts(column[is_unparsed])
    most_frequent = np.argsort(-np.bincount(codes), kind="stable")[:_MAX_MISSING_WORDS]
    return tuple(sorted({cells.fold_text(texts[code]) for code in most_frequent}))


def _count_texts(codes: np.ndarray, values: pd.Index) -> tuple[int, int]:
    """Return the counts of distinct texts and of rows, both without repeated missing values."""
    counts = np.bincount(codes + 1)[1:]
    repeated = np.flatnonzero(counts > 1)
    missing_codes = repeated[list(map(cells.is_missing, cells.as_texts(values[repeated])))]
    return len(values) - len(missing_codes), int(counts.sum() - counts[missing_codes].sum())


def _is_numeric_identifier(name: str, values: np.ndarray, context: InferenceContext) -> bool:
    """Require evidence besides distinct values, since measurements are often distinct too."""
    if _has_fractions(values[:_SAMPLE_SIZE]):
        return False
    has_id_name, has_serial_name = _ID_NAME.search(name), _SERIAL_NAME.search(name)
    values = values[~np.isnan(values)]
    row_count = len(values)
    range_size = np.ptp(values) + 1
    may_be_dense = row_count >= 20 and row_count / 2 < range_size <= 1.1 * row_count
    if not (
        has_id_name or has_serial_name or may_be_dense or context.is_first_unnamed
    ) or _has_fractions(values):
        return False
    distinct_values = pd.unique(values)  # in the order of their first rows
    distinct_count = len(distinct_values)
    share = distinct_count / row_count
    if has_id_name:
        return share >= 0.5
    # Duplicated rows repeat a row number. Random integers that fill their range repeat far more.
    is_long = distinct_count >= 200
    is_dense = may_be_dense and range_size <= 1.1 * distinct_count
    if is_dense and share > (0.5 if is_long else 0.9) and context.declared is None:
        # A row number starts at 0 or 1, increases, and has many values. Two of these suffice.
        is_rising = bool((np.diff(distinct_values) > 0).all())
        return sum([values.min() in (0, 1), is_rising, is_long]) >= 2
    rising_share = (np.diff(values) > 0).mean() if row_count > 1 else 0
    is_large_and_unique = share >= 0.9 and row_count >= 20 and np.median(values) >= 1e5
    return bool(
        is_large_and_unique
        and (has_serial_name or (context.is_first_unnamed and rising_share > 0.7))
    )


def _build_date(
    column: pd.Series, context: InferenceContext, texts: list[str]
) -> InferredColumnType:
    name = str(column.name)
    year_last = dates.select_year_last_dates(texts)
    day_first = dates.infer_day_first(year_last)
    problem = dates.describe_order_problem(year_last)
    if day_first is None and context.layout and name in context.layout.day_first:
        day_first, problem = context.layout.day_first[name], None
    timestamps, is_unparsed, is_utc, has_offset = dates.parse_local_times(
        column, bool(day_first) if problem else day_first
    )
    if is_unparsed.sum() > np.isfinite(timestamps).sum():
        return _build_categorical(column, context)
    if reason := _find_ignore_reason(timestamps):
        return InferredColumnType(ignored=reason)
    has_time_of_day = (dates.extract_part("hour", timestamps) > 0).any()
    input_column = InputColumn(
        name=name,
        kind="date",
        parts=("days", "month", "weekday", "hour")
        if has_time_of_day
        else ("days", "month", "weekday"),
        day_first=day_first,
        gaps=_select_missing_words(column, is_unparsed),
        gap_share=_compute_missing_share(timestamps),
        span=_compute_span(timestamps),
        # A model that learned hours in UTC needs new rows in UTC.
        local_time=bool(has_offset.any() or not is_utc.any()),
        expects_offset=bool(has_offset.any() and not is_utc.any()),
    )
    if problem:
        remedy = "write the dates as 2024-01-31, or name the column in --ignore or --categorical"
        return InferredColumnType(
            input_column, timestamps, error=f"column {name!r}: {problem}; {remedy}"
        )
    return InferredColumnType(
        input_column, timestamps, note=_describe_unparsed_cells(column, is_unparsed, "dates")
    )


def _describe_unparsed_cells(column: pd.Series, is_unparsed: np.ndarray, kind: str) -> str | None:
    if not is_unparsed.any():
        return None
    example = str(column.iloc[is_unparsed.argmax()])[:40]
    if is_unparsed.sum() == 1:
        return f"Among the {kind} in {column.name!r}, {example!r} counts as missing."
    return (
        f"{is_unparsed.sum():,} values in {column.name!r}, such as {example!r}, "
        f"are not {kind} and count as missing."
    )
