"""Parses one input column of new rows, cell by cell, with the format inferred in training."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from skewtune.data.columns import cells, dates, missing, words
from skewtune.data.columns.codes import normalize_long_code

ColumnKind = Literal["numeric", "categorical", "date", "text"]
DecimalMark = Literal[".", ","]

UNSEEN = -1
_BOOLEAN_TO_NUMBER = {"true": "1", "false": "0"}
_NUMBER_TO_BOOLEAN = {number: word for word, number in _BOOLEAN_TO_NUMBER.items()}


class ParseError(Exception):
    """Its message is a predicate that follows the cell's text, such as "is not a number"."""


@dataclass(frozen=True)
class ParsedColumn:
    """The result of parsing a column."""

    values: np.ndarray  # (n_rows,) numbers, seconds or category codes; NaN if missing or unparsed
    problems: dict[int, str]  # error messages, by row index
    unusual: dict[str, np.ndarray] = field(default_factory=dict)  # row masks, by description
    word_values: np.ndarray | None = None  # for text, whose `values` are only the word counts

    @property
    def feature_source(self) -> np.ndarray:
        """What `InputColumn.extract_features` takes."""
        return self.values if self.word_values is None else self.word_values


class InputColumn(BaseModel):
    """A column that the model uses. Format 1 stored only the fields up to `day_first`.

    Format 2 stored those up to `median`. The default of each later field disables its rule.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    kind: ColumnKind
    categories: tuple[str, ...] = ()  # normalized and sorted; a category's code is its index
    parts: tuple[Literal["days", "month", "weekday", "hour"], ...] = ()
    day_first: bool | None = None  # None where training had no date like 01/02/2024
    decimal_mark: DecimalMark | None = None  # None where training had only whole numbers
    units: tuple[str, ...] = ()  # words, currency signs and %
    gaps: tuple[str, ...] = ()  # additional words that meant "missing" in training
    gap_share: float | None = None  # of missing values in training
    span: tuple[float, float] | None = None  # the lowest and highest value
    median: float | None = None  # replaces `decimal_mark` and `span` in format 1
    missing_values: tuple[str, ...] = ()  # declared with --missing
    sentinels: tuple[float, ...] = ()  # numbers that meant "missing" in training
    # Outside this interval, each of `missing.SENTINELS` is missing too.
    sentinel_limits: tuple[float, float] | None = None
    infinity_values: tuple[float, float] | None = None  # replace -inf and inf, which are else NaN
    reads_censored: bool = False  # whether `<0.6` is a number
    verbatim_categories: bool = False  # whether `categories` has codes such as `250.10` or `NA`
    local_time: bool = False  # whether a time keeps its wall-clock hour, or is converted to UTC
    expects_offset: bool = False  # whether training had UTC offsets, and no time in UTC
    word_slots: int = 0  # for text, how many words are read; `categories` is the vocabulary

    @property
    def width(self) -> int:
        """The count of its columns in the feature matrix."""
        return len(self.feature_names) + self.word_slots

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} ({part})" for part in self.parts] or [self.name]

    @property
    def usual_range(self) -> tuple[float, float]:
        """The training range, extended by its width on each side."""
        if self.span is None:
            return -math.inf, math.inf
        low, high = self.span
        return low - (high - low), high + (high - low)

    @property
    def may_have_thousands_points(self) -> bool:
        """Whether `parse_number` reads any text such as 8.000 as thousands."""
        if self.span is None or self.decimal_mark is not None:
            return self.decimal_mark == ","
        # Where the range has both readings, the point is a decimal mark.
        low, high = self.span
        return (low > 1 and high >= 1000) or (high < -1 and low <= -1000)

    def extract_features(self, values: np.ndarray) -> list[np.ndarray]:
        """Return `width` arrays. Text that is given by its word counts has no known word."""
        if self.kind == "text":
            if np.ndim(values) == 2:
                return list(np.transpose(values))
            return [values, *np.full((self.word_slots, len(values)), np.nan)]
        if not self.parts:
            return [values]
        return [dates.extract_part(part, np.asarray(values)) for part in self.parts]

    def read(self, column: pd.Series) -> ParsedColumn:
        column = missing.mask_values(column, self.missing_values)
        if self.kind == "categorical":
            codes, texts = cells.factorize_texts(column)
            return ParsedColumn(cells.expand_to_rows(map(self.encode_category, texts), codes), {})
        if self.kind == "text":
            codes, texts = cells.factorize_texts(column)
            word_values = self.encode_words([*map(words.split_words, texts), []])[codes]
            return ParsedColumn(word_values[:, 0], {}, word_values=word_values)
        return self._parse_dates(column) if self.kind == "date" else self._parse_numbers(column)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.categories)}

    @cached_property
    def _missing_words(self) -> frozenset[str]:
        return frozenset(self.gaps)

    def encode_words(self, texts: list[list[str]]) -> np.ndarray:
        return words.encode_words(texts, self._codes, UNSEEN, self.word_slots)

    def encode_category(self, text: str) -> float:
        if self.verbatim_categories:
            text = normalize_long_code(text)
            is_comma_number = self.decimal_mark == "," and "," in text
            spelling = cells.fold_text(cells.with_decimal_point(text) if is_comma_number else text)
            if spelling in self._codes:
                return self._codes[spelling]
        name = cells.normalize_category(text)
        if name is None:
            return math.nan
        if self.decimal_mark != "," and name in self._codes:
            return self._codes[name]
        spellings = (
            cells.normalize_category(cells.with_decimal_point(text)),
            name,
            _BOOLEAN_TO_NUMBER.get(name),
            _NUMBER_TO_BOOLEAN.get(name),
            f"'{name}'",  # Single quotes are part of the text in some files, and not in others.
            name.strip("'"),
        )
        return next(
            (self._codes[spelling] for spelling in spellings if spelling in self._codes), UNSEEN
        )

    def _parse_dates(self, column: pd.Series) -> ParsedColumn:
        unusual = {}
        if self.local_time:
            values, unparsed, is_utc, _ = dates.parse_local_times(column, self.day_first)
            if self.expects_offset:
                unusual["in UTC, where training had local times"] = is_utc
        else:
            values, unparsed = dates.parse_seconds(column, self.day_first)
        problems = {}
        for row, cell in zip(np.flatnonzero(unparsed).tolist(), column[unparsed], strict=True):
            text = cells.as_text(cell)
            if cells.fold_text(text) not in self._missing_words:
                problems[row] = self._format_problem(
                    text, dates.explain_parse_failure(text, self.day_first)
                )
        return ParsedColumn(values, problems, unusual)

    def _parse_numbers(self, column: pd.Series) -> ParsedColumn:
        if cells.is_numeric(column) or column.dtype.kind == "b":
            return self._replace_and_report(
                ParsedColumn(cells.parse_measurements(column).values, {})
            )
        codes, distinct = cells.factorize_values(column)
        values, has_unit = np.full(len(distinct), np.nan), np.zeros(len(distinct))
        reasons = {}
        for code, cell in enumerate(distinct.tolist()):
            try:
                values[code], units = self.parse_number(cell)
                has_unit[code] = bool(units)
            except ParseError as error:
                reasons[code] = self._format_problem(str(cell), str(error))
        unparsed = np.flatnonzero(np.isin(codes, list(reasons))).tolist()
        problems = {row: reasons[codes[row]] for row in unparsed}
        unusual = {}
        if self.span is not None and not self.units:
            unusual["with a unit, where training had none"] = (
                cells.expand_to_rows(has_unit, codes) == 1
            )
        parsed = ParsedColumn(cells.expand_to_rows(values, codes) + 0.0, problems, unusual)
        return self._replace_and_report(parsed)

    def _replace_and_report(self, parsed: ParsedColumn) -> ParsedColumn:
        original = parsed.values.copy()
        values = self.replace_special_values(parsed.values)
        is_replaced = np.isfinite(original) & np.isnan(values)
        for value in np.setdiff1d(original[is_replaced], self.sentinels):
            parsed.unusual[f"with {value:.10g}, read as missing"] = original == value
        if self.span is not None and (is_infinite := np.isinf(original)).any():
            is_new = is_infinite & ((values < self.span[0]) | (values > self.span[1]))
            parsed.unusual["infinite, where training had no such value"] = is_new
        return parsed

    def replace_special_values(self, values: np.ndarray) -> np.ndarray:
        """Replace the sentinels and the infinities in `values`, in place."""
        if self.sentinels:
            values[np.isin(values, self.sentinels)] = np.nan
        if self.sentinel_limits is not None:
            is_outside = (values < self.sentinel_limits[0]) | (values > self.sentinel_limits[1])
            if is_outside.any():
                values[is_outside & np.isin(values, missing.SENTINELS)] = np.nan
        if (is_infinite := np.isinf(values)).any():
            low, high = self.infinity_values or (np.nan, np.nan)
            np.copyto(values, np.where(values < 0, low, high), where=is_infinite)
        return values

    def parse_number(self, cell: object) -> cells.ParsedNumber:
        if isinstance(cell, float | np.floating):  # A float has no decimal mark to resolve.
            return cells.ParsedNumber(float(cell))
        text = str(cell)
        if self.gaps and cells.fold_text(text) in self._missing_words:
            return cells.ParsedNumber(math.nan)
        text = _BOOLEAN_TO_NUMBER.get(text.strip().lower(), text)
        parse = cells.parse_measurement if self.reads_censored else cells.parse_number
        point_number = parse(text)
        if "," in text or point_number is None or cells.has_ambiguous_separator(text):
            number = self._resolve_decimal_mark(
                text, point_number, parse(cells.with_decimal_point(text))
            )
        else:
            number = point_number
        if self.units and not set(number.units) <= set(self.units):
            raise ParseError(f"is not in {' or '.join(self.units)}, as training was")
        return number

    def _resolve_decimal_mark(
        self,
        text: str,
        point_number: cells.ParsedNumber | None,
        comma_number: cells.ParsedNumber | None,
    ) -> cells.ParsedNumber:
        """Select between the values of `text` with a decimal point and with a decimal comma."""
        if comma_number is None:
            raise ParseError("is not a number")
        if (
            point_number is None
            or point_number == comma_number
            or not cells.has_ambiguous_separator(text)
        ):
            return comma_number
        expected, alternative = (
            (comma_number, point_number)
            if self.decimal_mark == ","
            else (point_number, comma_number)
        )
        if self.decimal_mark and self.decimal_mark in text:
            return expected
        # The training column did not use this mark for decimals, so its range decides.
        if self.is_in_training_range(expected.value) or not self.is_in_training_range(
            alternative.value
        ):
            return expected
        if self.span is None:
            raise ParseError(f"could be {expected.value:g} or {alternative.value:g}")
        return alternative

    def is_in_training_range(self, value: float) -> bool:
        if self.span is not None:
            return self.span[0] <= value <= self.span[1]
        return bool(self.median and 0.1 <= value / self.median <= 10)

    def _format_problem(self, text: str, reason: str) -> str:
        return f"column {self.name!r}: {text.strip()[:40]!r} {reason}"
